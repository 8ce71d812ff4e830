#!/bin/sh
# Installs each framework in a venv of its own, type-checks its agent, and measures it on the emulator.
#
# Usage: run.sh [pipecat] [livekit] [adk] [front-desk]
#   STOPTEST  the binary (default: stoptest, on the PATH)
#   SESSIONS  sessions for each row (default: 10)
#   OUT       where the runs are kept (default: results/frameworks)
#
# Exits with 1 if a session is inconclusive, or if `--fix hold` fails its gate.
set -eu

absolute() {
    case $1 in /*) echo "$1" ;; *) echo "$PWD/$1" ;; esac
}

stoptest=$(command -v "${STOPTEST:-stoptest}") || {
    echo "run.sh: cannot find stoptest. Put it on the PATH, or name it in STOPTEST." >&2
    exit 2
}
stoptest=$(absolute "$stoptest")
sessions=${SESSIONS:-10}
out=$(absolute "${OUT:-results/frameworks}")/$(date +%Y-%m-%d_%H-%M-%S)
failed=0
cd "$(dirname "$0")/.."

# Sets the framework and the module of the agent that is named.
choose() {
    case $1 in
        front-desk) framework=livekit module=front_desk ;;
        *) framework=$1 module=${1}_agent ;;
    esac
}

[ $# -gt 0 ] || set -- pipecat livekit adk front-desk
for name; do
    choose "$name"
    [ -f "frameworks/requirements-$framework.txt" ] || {
        echo "run.sh: no agent \"$name\". There are pipecat, livekit, adk and front-desk." >&2
        exit 2
    }
done

for name; do
    echo "Installing and type-checking $name" >&2
    choose "$name"
    venv=frameworks/.venv-$framework
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "frameworks/requirements-$framework.txt" mypy==2.5.0 >&2
    "$venv/bin/mypy" --strict --cache-dir "$venv/mypy" "frameworks/$module.py" frameworks/row.py >&2
done

# measure AGENT FIX SCENARIO [OPTION...]
measure() {
    agent=$1 fix=$2
    choose "$agent"
    shift 2
    python=frameworks/.venv-$framework/bin/python
    folder=$out/$(echo "$agent $fix $*" | tr -s ' /' -)
    mkdir -p "$folder"
    code=0
    "$stoptest" run --target emulator --seed 1 -n "$sessions" -j 10 --app-timeout 120s --out "$folder" \
        --app "$python -m frameworks.$module --fix $fix" --scenario "$@" >"$folder.txt" 2>&1 || code=$?
    row=$("$stoptest" report "$folder" --format json | "$python" frameworks/row.py "$agent" "$fix" "$*" "$code")
    echo "$row"
    case $fix:$code:$row in
        hold:[!0]*) ;;
        *:[01]:*"| $sessions of $sessions |"*) return ;;
    esac
    echo "run.sh: see $folder.txt" >&2
    failed=1
}

echo "| Agent | Fix | Scenario | Exit | Conclusive | Sessions with harm |"
echo "|---|---|---|---|---|---|"
for name; do
    if [ "$name" = front-desk ]; then
        for form in none hold; do
            measure "$name" "$form" frameworks/desk-cancel.toml
            measure "$name" "$form" frameworks/desk-stop.toml
        done
        continue
    fi
    measure "$name" none C
    measure "$name" none C --profile documented
    measure "$name" dedupe C
    # LiveKit's option acts only on a repeat that comes while the first call still runs.
    [ "$name" != livekit ] || measure "$name" dedupe C --latency 8s
    measure "$name" hold C
    measure "$name" hold C --profile documented
    measure "$name" hold backchannel-blocking
done
echo "The runs are in $out" >&2
exit "$failed"
