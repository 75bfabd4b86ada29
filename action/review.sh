#!/usr/bin/env bash
# Runs nitless, hands its results to the job, and decides the step's colour.
set -euo pipefail

broke() {
  echo "broken-stage=$1" >> "$GITHUB_OUTPUT"
  echo "::error title=Nitless failed at $1::$2"
  exit 1
}

if [[ ${GITEA_ACTIONS:-} == true ]]; then
  export GITEA_URL=${GITEA_URL:-$GITHUB_SERVER_URL} GITEA_TOKEN=$INPUT_TOKEN
else
  # A job's own token cannot ask whose it is.
  export GITHUB_TOKEN=$INPUT_TOKEN GITHUB_BOT_LOGINS=${GITHUB_BOT_LOGINS:-github-actions[bot]}
fi

# This job is itself a check that has not ended, so an approval that waited for CI would wait for ever.
export REVIEW_CI_GATING=${REVIEW_CI_GATING:-off}

case "$INPUT_DRY_RUN,${INPUT_PUBLISH:+publish}" in
  true,) command=(review) ;;
  false,) command=(review --post) ;;
  false,publish) command=(publish "$INPUT_PUBLISH") ;;
  *) broke setup "The input dry-run must be true or false, and cannot be true when publish is set." ;;
esac

out=$(mktemp -d "${RUNNER_TEMP:-/tmp}/nitless.XXXXXX")
status=0
# The log would take a line of a finding's text for a command of the workflow's.
fence=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$fence"
"$NITLESS" "${command[@]}" "--pr=$INPUT_PULL_REQUEST" "--fail-on=$INPUT_FAIL_ON" ${INPUT_NAME:+"--name=$INPUT_NAME"} \
  "--output=json=$out/report.json" "--output=sarif=$out/report.sarif" "--output=markdown=$out/summary.md" \
  "--step-outputs=$out/outputs" 2>&1 || status=$?
echo "::$fence::"

if [[ $status == 130 ]]; then
  echo "outcome=cancelled" >> "$GITHUB_OUTPUT"
  echo "::error title=Nitless::The run was stopped before it had reviewed this commit. Run the job again."
  exit 1
fi
[[ -f $out/outputs ]] || broke setup "Nitless could not start. The log above names the setting or the input that is wrong."
{
  cat "$out/outputs"
  # One of a run that never read its pull request has nothing to publish.
  if grep -q '^  "pull_request": {' "$out/report.json"; then echo "report=$out/report.json"; fi
  echo "sarif=$out/report.sarif"
} >> "$GITHUB_OUTPUT"
cat "$out/summary.md" >> "${GITHUB_STEP_SUMMARY:-/dev/null}"

outcome=$(sed -n 's/^outcome=//p' "$out/outputs")
stage=$(sed -n 's/^broken-stage=//p' "$out/outputs")
if [[ -n $stage ]]; then
  broke "$stage" "The outcome is $outcome. The log and the job's summary give the cause. Earlier findings are still open."
elif [[ $outcome == cancelled ]]; then
  echo "::error title=Nitless::The pull request changed during the run, so this commit was not reviewed. Earlier findings are still open."
  exit 1
elif [[ $status == 1 ]]; then
  echo "::error title=Nitless::A finding is at or above the level of the input fail-on. The job's summary lists the findings."
  exit 1
elif [[ $status != 0 ]]; then
  echo "::error title=Nitless::The review was $outcome, so some code was not read. The job's summary says what to do."
  exit 1
elif [[ $outcome == declined ]]; then
  echo "::notice title=Nitless::Nothing was reviewed. The job's summary says why."
fi
