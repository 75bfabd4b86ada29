# Two jobs, for pull requests from anywhere. One has the model's key, and the other can write.
# A public repository does not start this workflow until a policy allows its trigger: see forks-policy.json.
name: Review

on: # zizmor: ignore[dangerous-triggers]
  # This trigger is safe only while no step checks out or runs the pull request's code. Add none.
  pull_request_target:
    # `edited` is for a new base or title. The types after it end a skip, such as that of a draft.
    types: [opened, synchronize, reopened, edited, ready_for_review, labeled, unlabeled]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Give this job no `if`: a job that is left out passes a required check.
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
      issues: read
      checks: read
      statuses: read
      pull-requests: read
    outputs:
      report: ${{ steps.nitless.outputs.report }}
    steps:
      - id: nitless
        uses: your-org/nitless@0123456789abcdef0123456789abcdef01234567 # the commit of a release
        with:
          sha256: ${{ vars.NITLESS_SHA256 }}
          dry-run: true
          fail-on: never
        env:
          AI_PROVIDER: ${{ vars.AI_PROVIDER }}
          AI_MODEL: ${{ vars.AI_MODEL }}
          AI_API_KEY: ${{ secrets.AI_API_KEY }}
          # Anybody can open a pull request, and so spend this much.
          REVIEW_MAX_TOKENS_PER_REVIEW: 200000
      - if: ${{ !cancelled() && steps.nitless.outputs.report }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: nitless
          path: ${{ steps.nitless.outputs.report }}
          overwrite: true
          retention-days: 1

  publish:
    needs: review
    if: ${{ !cancelled() && needs.review.outputs.report }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: nitless
          path: ${{ runner.temp }}/untrusted
      - uses: your-org/nitless@0123456789abcdef0123456789abcdef01234567 # the commit of a release
        with:
          sha256: ${{ vars.NITLESS_SHA256 }}
          publish: ${{ runner.temp }}/untrusted/report.json
