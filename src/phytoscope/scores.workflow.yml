# Shows what a pull request does to the scores. They are in git, so this needs no photos and trains nothing.
name: Scores
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  scores:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: pipx install dvc
      - name: Compare
        run: |
          { echo "## Scores"; dvc metrics diff --md "$BASE" HEAD; echo "## Settings"; dvc params diff --md "$BASE" HEAD; } > scores.md
          cat scores.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh pr comment "$NUMBER" --body-file scores.md
