#!/usr/bin/env bash
# The study's barge-in and blocking runs, with audio saved. N sets the runs of each; flags are passed on.
set -euo pipefail
cd "$(dirname "$0")"
exec cargo run --release -- run --scenario G2,C --input speech --save-audio --n "${N:-3}" "$@"
