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
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v6
        with:
          node-version: "20"
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          cache-on-failure: true
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: CHROMIUM=$(command -v google-chrome) bash .ci/run

  # A job's `if` and its matrix cannot read secrets, so this one tells the next which keys there are.
  keys:
    runs-on: ubuntu-latest
    outputs:
      providers: ${{ steps.look.outputs.providers }}
    steps:
      - id: look
        env:
          HAS_KEY: '{"gemini": ${{ secrets.GEMINI_API_KEY != '''' }}, "openai": ${{ secrets.OPENAI_API_KEY != '''' }}}'
        run: |
          echo "providers=$(jq -c 'map_values(select(.)) | keys' <<<"$HAS_KEY")" >> "$GITHUB_OUTPUT"
          jq -r 'map_values(select(not)) | keys[] | "::notice::No key for \(.), so its live smoke test is skipped."' <<<"$HAS_KEY"

  live-smoke:
    needs: keys
    if: needs.keys.outputs.providers != '[]'
    strategy:
      fail-fast: false
      matrix:
        provider: ${{ fromJSON(needs.keys.outputs.providers) }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - run: rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --locked
      - run: target/debug/stoptest run --provider "$PROVIDER" --scenario "$SCENARIO" --n 1 --target live
        env:
          PROVIDER: ${{ matrix.provider }}
          # C needs a blocking call, which OpenAI lacks.
          SCENARIO: ${{ matrix.provider == 'gemini' && 'C' || 'A' }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # A session in which the model never calls the tool ends well, and has tested nothing.
      - name: The model made a call
        run: |
          target/debug/stoptest report results/*/ --format json > report.json
          jq --exit-status '[.sessions[] | select(.target == "live") | .calls_ms[]] | length > 0' report.json
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: live-smoke-${{ matrix.provider }}
          path: results
