#!/bin/sh
# Installs each agent. Then, on the emulator, it must fail as it is and pass with --guard.
#
# Usage: run.sh [adk] [openai-agents]
#   STOPTEST  the binary (default: stoptest, on the PATH)
#   SESSIONS  sessions for each scenario (default: 1)
#   JOBS      sessions at once (default: 8)
#   OUT       where the runs are kept (default: results/frameworks)
set -eu

absolute() {
    case $1 in /*) echo "$1" ;; *) echo "$PWD/$1" ;; esac
}

stoptest=$(command -v "${STOPTEST:-stoptest}") || {
    echo "run.sh: cannot find stoptest. Put it on the PATH, or name it in STOPTEST." >&2
    exit 2
}
stoptest=$(absolute "$stoptest")
out=$(absolute "${OUT:-results/frameworks}")/$(date +%Y-%m-%d_%H-%M-%S)
desk=frameworks/desk-stop.toml,frameworks/desk-cancel.toml
agents="adk openai-agents"
failed=0
cd "$(dirname "$0")/.."

# Says how the named agent starts, what it fails without the guard, and what it passes with it.
choose() {
    case $1 in
        adk) module=adk_agent provider=gemini fails=C passes=all,$desk ;;
        openai-agents) module=openai_agents_agent provider=openai fails=A passes=all ;;
        *)
            echo "run.sh: no agent \"$1\". There are: $agents" >&2
            exit 2
            ;;
    esac
    venv=frameworks/.venv-$1
    app="$venv/bin/python -m frameworks.$module"
}

# check AGENT naive|guarded COMMAND SCENARIOS
check() {
    folder=$out/$1-$2
    mkdir -p "$folder"
    code=0
    "$stoptest" run --target emulator --seed 1 -n "${SESSIONS:-1}" -j "${JOBS:-8}" --app-timeout 120s \
        --out "$folder" --provider "$provider" --app "$3" --scenario "$4" >"$folder.txt" 2>&1 || code=$?
    "$stoptest" report "$folder" --format json | python3 frameworks/row.py "$1" "$2" "$4" "$code" || {
        echo "run.sh: see $folder.txt" >&2
        failed=1
    }
}

# shellcheck disable=SC2086 # a name is a word
[ $# -gt 0 ] || set -- $agents
for name; do choose "$name"; done
for name; do
    echo "Installing $name" >&2
    choose "$name"
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "frameworks/requirements-$name.txt" ../../bindings/python >&2
done

echo "| Agent | Form | Scenarios | Exit | Conclusive | Sessions with harm |"
echo "|---|---|---|---|---|---|"
for name; do
    choose "$name"
    check "$name" naive "$app" "$fails"
    check "$name" guarded "$app --guard" "$passes"
done
echo "The runs are in $out" >&2
exit "$failed"
