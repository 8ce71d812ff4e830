#!/bin/sh
# Runs the benchmark and prints its table. Needs Linux, cargo and Python 3.11 or later.
#
#   bench/run.sh [--only single|load|virtual|report|relay|sandbox|call|backend|guard|audit|bot] [--quick]
#
# STOPTEST names a binary to measure in place of a fresh release build.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
venv=$target/bench-venv

if [ -z "${STOPTEST:-}" ]; then
    cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target"
    STOPTEST=$target/release/stoptest
fi
# Gathering jitter entropy would cost each of 100 agents some 50 ms of processor time as it starts.
AWS_LC_SYS_NO_JITTER_ENTROPY=1 \
    cargo build --release --locked --examples --manifest-path "$root/bench/server/Cargo.toml" --target-dir "$target"

if ! cmp -s "$root/bench/requirements.txt" "$venv/requirements.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/bench/requirements.txt" >&2
    cp "$root/bench/requirements.txt" "$venv"
fi
"$venv/bin/pip" install --quiet --disable-pip-version-check "$root/bindings/python" >&2

exec "$venv/bin/python" "$root/bench/bench.py" --stoptest "$STOPTEST" \
    --server "$target/release/examples/bench-server" --agent "$target/release/examples/bench-agent" "$@"
