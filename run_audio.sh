#!/usr/bin/env bash
# The study's spoken scenarios. N sets the runs of each; flags are passed on.
set -euo pipefail
cd "$(dirname "$0")"
exec cargo run --release -- run --scenario A,C,D,F --input speech --honor-cancel --n "${N:-3}" "$@"
