# Step two of two. Copy to .github/workflows/devfix-post.yml on the default branch.
# It may write, so it checks nothing out and treats the report as data.
name: devfix suggestions

on:
  workflow_run:
    workflows: [devfix]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency:
  group: devfix-post-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  post:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          name: devfix-report
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/devfix@REF
        with:
          report: ${{ runner.temp }}/untrusted/report.json
