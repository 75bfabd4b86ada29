# For .gitea/workflows. It takes pull requests from this repository's own branches. A fork's get no secrets, and fail.
name: Review

on:
  pull_request:
    # `edited` is for a new base or title: Gitea marks a draft by its title. The label types also end a skip.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Give this job no `if`: a job that is left out passes a required check.
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: your-org/nitless@0123456789abcdef0123456789abcdef01234567 # the commit of a release
        with:
          sha256: ${{ vars.NITLESS_SHA256 }}
          releases: https://github.com/your-org/nitless/releases/download
          token: ${{ secrets.NITLESS_BOT_TOKEN }}
        env:
          AI_PROVIDER: ${{ vars.AI_PROVIDER }}
          AI_MODEL: ${{ vars.AI_MODEL }}
          AI_API_KEY: ${{ secrets.AI_API_KEY }}
