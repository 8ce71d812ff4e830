#!/usr/bin/env bash
# The study's typed scenarios. N sets the runs of each; flags are passed on.
# STOPTEST names a binary to use in place of a release build.
set -euo pipefail
cd "$(dirname "$0")"
stoptest=(cargo run --release --)
[ -z "${STOPTEST:-}" ] || stoptest=("$STOPTEST")
exec "${stoptest[@]}" run --scenario A,B,C,D,E,F --input text --n "${N:-3}" "$@"
