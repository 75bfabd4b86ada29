# One job, for pull requests from this repository's own branches. A fork's get no secrets here, and fail.
name: Review

on:
  pull_request:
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
      pull-requests: write
    steps:
      - uses: your-org/nitless@0123456789abcdef0123456789abcdef01234567 # the commit of a release
        with:
          sha256: ${{ vars.NITLESS_SHA256 }}
        env:
          AI_PROVIDER: ${{ vars.AI_PROVIDER }}
          AI_MODEL: ${{ vars.AI_MODEL }}
          AI_API_KEY: ${{ secrets.AI_API_KEY }}
