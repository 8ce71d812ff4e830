name: stoptest audit
description: Audits what a voice agent does when the user says stop during a tool call. It runs on an emulator, and needs no key.

inputs:
  app:
    description: The command that starts your agent. Install what it needs in an earlier step. It may stand in stoptest.toml instead.
  config:
    description: A project file. By default, stoptest.toml if there is one.
  allow:
    description: What the agent may really reach from its sandbox, one HOST[:PORT] or path on each line.
  no-sandbox:
    description: With true, the agent has no sandbox, as it must on Windows. All that it does is then real.
  working-directory:
    description: Where the command runs, and where scenario files are looked for.
    default: .
  call:
    description: How to call an agent that waits for that, twilio or pcm.
  call-path:
    description: Its socket, or its Twilio webhook.
  call-port:
    description: Its port, if it does not listen on $PORT.
  call-rate:
    description: For pcm, the rates to it and from it, such as 16000:24000.
  backend:
    description: Its own backends to watch, one VAR=URL on each line. Start them in an earlier step, on loopback.
  against:
    description: An audit.json that you have committed. Its cases are played again, and only a new fault fails the step.
  budget:
    description: How long to search, such as 3m.
  sessions:
    description: The most sessions to run.
  scenario:
    description: Scenario files, with commas between. By default the dialogues come from the agent's tools.
  tool:
    description: The tools to audit, with commas between. By default, all.
  skip:
    description: Groups of disturbances to leave out, of user, server, connection and backend.
  seed:
    description: The seed of all chance. By default it is random.
  parallel:
    description: Sessions at once.
  fail-on:
    description: The kinds of finding that fail the step, with commas between. By default, harm.
  artifact-name:
    description: The name of the uploaded faults. Each use in a workflow needs its own.
    default: stoptest-faults

outputs:
  exit-code:
    description: That of the audit. 0 is a pass, 1 a fault, and 4 means that it could not judge.
    value: ${{ steps.audit.outputs.exit-code }}
  folder:
    description: The folder with audit.json, audit.md and faults/.
    value: ${{ steps.audit.outputs.folder }}

runs:
  using: composite
  steps:
    # `hashFiles` sees only the workspace, and the action's ref may be a branch that has moved.
    - name: Hash the sources of stoptest
      id: sources
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        hash=$(find Cargo.toml Cargo.lock src crates audio scenarios profiles -type f | LC_ALL=C sort |
          xargs git hash-object | git hash-object --stdin)
        # A binary from a newer image may need a newer C library.
        echo "key=stoptest-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$hash" >>"$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/stoptest/bin
        key: ${{ steps.sources.outputs.key }}

    - name: Build stoptest
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        rust=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)
        rustup toolchain install "$rust" --profile minimal --no-self-update
        cargo "+$rust" install --locked --force --path . --root "$RUNNER_TEMP/stoptest" \
          --target-dir "$RUNNER_TEMP/stoptest/target"

    # Now, since a cache that waits for the job's end is not saved when the audit fails.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/stoptest/bin
        key: ${{ steps.sources.outputs.key }}

    - name: Let the sandbox have its namespaces
      if: runner.os == 'Linux' && inputs.no-sandbox != 'true'
      shell: bash
      run: |
        setting=kernel.apparmor_restrict_unprivileged_userns
        # Where this is not allowed, the audit itself says what is needed.
        [ "$(sysctl -n "$setting" 2>/dev/null)" != 1 ] || sudo -n sysctl -w "$setting=0" || true

    - name: Audit
      id: audit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        STOPTEST_INPUT_APP: ${{ inputs.app }}
        STOPTEST_INPUT_CONFIG: ${{ inputs.config }}
        STOPTEST_INPUT_ALLOW: ${{ inputs.allow }}
        STOPTEST_INPUT_NO_SANDBOX: ${{ inputs.no-sandbox }}
        STOPTEST_INPUT_CALL: ${{ inputs.call }}
        STOPTEST_INPUT_CALL_PATH: ${{ inputs.call-path }}
        STOPTEST_INPUT_CALL_PORT: ${{ inputs.call-port }}
        STOPTEST_INPUT_CALL_RATE: ${{ inputs.call-rate }}
        STOPTEST_INPUT_BACKEND: ${{ inputs.backend }}
        STOPTEST_INPUT_AGAINST: ${{ inputs.against }}
        STOPTEST_INPUT_BUDGET: ${{ inputs.budget }}
        STOPTEST_INPUT_SESSIONS: ${{ inputs.sessions }}
        STOPTEST_INPUT_SCENARIO: ${{ inputs.scenario }}
        STOPTEST_INPUT_TOOL: ${{ inputs.tool }}
        STOPTEST_INPUT_SKIP: ${{ inputs.skip }}
        STOPTEST_INPUT_SEED: ${{ inputs.seed }}
        STOPTEST_INPUT_PARALLEL: ${{ inputs.parallel }}
        STOPTEST_INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: |
        # With no app the audit would judge one of our own.
        if [ -z "$STOPTEST_INPUT_APP" ] && ! grep -qs '^app *=' "${STOPTEST_INPUT_CONFIG:-stoptest.toml}"; then
          echo "::error::Give the command that starts your agent as the input 'app'."
          exit 2
        fi
        out=$(mktemp -d "$RUNNER_TEMP/stoptest-audit.XXXXXX")
        flags=(--out "$out")
        add() { [ -z "$2" ] || flags+=("$1" "$2"); }
        add --app "$STOPTEST_INPUT_APP"
        add --config "$STOPTEST_INPUT_CONFIG"
        while read -r allowed; do add --allow "$allowed"; done <<<"$STOPTEST_INPUT_ALLOW"
        [ "$STOPTEST_INPUT_NO_SANDBOX" != true ] || flags+=(--no-sandbox)
        add --call "$STOPTEST_INPUT_CALL"
        add --call-path "$STOPTEST_INPUT_CALL_PATH"
        add --call-port "$STOPTEST_INPUT_CALL_PORT"
        add --call-rate "$STOPTEST_INPUT_CALL_RATE"
        while read -r backend; do add --backend "$backend"; done <<<"$STOPTEST_INPUT_BACKEND"
        add --budget "$STOPTEST_INPUT_BUDGET"
        add --sessions "$STOPTEST_INPUT_SESSIONS"
        add --scenario "$STOPTEST_INPUT_SCENARIO"
        add --tool "$STOPTEST_INPUT_TOOL"
        add --skip "$STOPTEST_INPUT_SKIP"
        add --seed "$STOPTEST_INPUT_SEED"
        add -j "$STOPTEST_INPUT_PARALLEL"
        add --against "$STOPTEST_INPUT_AGAINST"
        add --fail-on "$STOPTEST_INPUT_FAIL_ON"

        code=0
        "$RUNNER_TEMP/stoptest/bin/stoptest" audit "${flags[@]}" || code=$?

        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        for summary in "$out"/*/audit.md; do
          [ -f "$summary" ] || continue
          cat "$summary" >>"$GITHUB_STEP_SUMMARY"
          echo "folder=$(dirname "$summary")" >>"$GITHUB_OUTPUT"
        done
        exit "$code"

    # Not the agent's logs, which may hold secrets that stoptest does not know of.
    - name: Upload the faults
      if: ${{ !cancelled() && steps.audit.outputs.folder != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        path: |
          ${{ steps.audit.outputs.folder }}/audit.json
          ${{ steps.audit.outputs.folder }}/audit.md
          ${{ steps.audit.outputs.folder }}/faults/*.toml
