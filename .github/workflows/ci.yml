name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          cache-on-failure: true
      - run: CHROMIUM=$(command -v google-chrome) bash .ci/run

  # A job's `if` cannot read secrets, so this one tells the next whether there is a key.
  key:
    runs-on: ubuntu-latest
    outputs:
      present: ${{ steps.look.outputs.present }}
    steps:
      - id: look
        env:
          PRESENT: ${{ secrets.GEMINI_API_KEY != '' }}
        run: |
          echo "present=$PRESENT" >> "$GITHUB_OUTPUT"
          [ "$PRESENT" = true ] || echo "::notice::No GEMINI_API_KEY secret, so the live smoke test is skipped."

  live-smoke:
    needs: key
    if: needs.key.outputs.present == 'true'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --locked
      - run: target/debug/stoptest run --scenario C --n 1 --target live
        env:
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
      # A session in which the model never calls the tool ends well, and has tested nothing.
      - name: The model made a call
        run: |
          target/debug/stoptest report results/*/ --format json > report.json
          jq --exit-status '[.sessions[] | select(.target == "live") | .calls_ms[]] | length > 0' report.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: live-smoke
          path: results
