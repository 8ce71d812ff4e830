#!/usr/bin/env bash
# The study's typed scenarios. N sets the runs of each; flags are passed on.
set -euo pipefail
cd "$(dirname "$0")"
exec cargo run --release -- run --scenario A,B,C,D,E,F --input text --n "${N:-3}" "$@"
