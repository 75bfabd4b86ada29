name: Nitless
description: Reviews the pull request of this job's event, or publishes a review that another job has made.

inputs:
  sha256:
    description: The SHA-256 of the release's archive for this runner. Nothing is run unless it matches.
    required: true
  version:
    description: The release to run.
    default: "0.1.0"
  releases:
    description: The address under which the releases lie, each in a folder named after its tag.
    default: ""
  token:
    description: The token that reads the pull request, and posts on it.
    default: ${{ github.token }}
  pull-request:
    description: The address of the pull request, for an event that has none.
    default: ""
  name:
    description: A name that sets this reviewer apart from others with the same token.
    default: ""
  dry-run:
    description: Whether to post nothing. The report, the SARIF file and the job's summary are still written.
    default: "false"
  publish:
    description: A report to check and post, in place of making a review. That takes no model.
    default: ""
  fail-on:
    description: "The least finding that fails the step: blocking, critical, high, medium, low or never."
    default: blocking

outputs:
  outcome:
    description: reviewed, partial, declined, failed or cancelled.
    value: ${{ steps.review.outputs.outcome }}
  verdict:
    description: approve, comment or request_changes, whatever was posted.
    value: ${{ steps.review.outputs.verdict }}
  findings:
    description: How many findings are open.
    value: ${{ steps.review.outputs.findings }}
  blocking:
    description: How many of them block.
    value: ${{ steps.review.outputs.blocking }}
  broken-stage:
    description: setup, read, model, review or post, if the run broke.
    value: ${{ steps.review.outputs.broken-stage }}
  summary-url:
    description: The summary comment, if one was posted.
    value: ${{ steps.review.outputs.summary-url }}
  report:
    description: The path of the report, as JSON, if the review began.
    value: ${{ steps.review.outputs.report }}
  sarif:
    description: The path of the findings, as SARIF.
    value: ${{ steps.review.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_RELEASES: ${{ inputs.releases }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
    - id: review
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/review.sh"
      env:
        NITLESS: ${{ steps.install.outputs.binary }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
