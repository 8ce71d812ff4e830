#!/usr/bin/env bash
# The study's barge-in and blocking runs, with audio saved. N sets the runs of each; flags are passed on.
# STOPTEST names a binary to use in place of a release build.
set -euo pipefail
cd "$(dirname "$0")"
stoptest=(cargo run --release --)
[ -z "${STOPTEST:-}" ] || stoptest=("$STOPTEST")
exec "${stoptest[@]}" run --scenario G2,C --input speech --save-audio --n "${N:-3}" "$@"
