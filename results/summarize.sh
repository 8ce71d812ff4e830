#!/usr/bin/env bash
# Writes emulator.md: the three sweep scripts on the emulator. With --check, fails if it is stale.
# STOPTEST names the binary; without it, this builds one on the dev profile.
set -euo pipefail
cd "$(dirname "$0")/.."
summary=results/emulator.md
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ -z "${STOPTEST:-}" ]; then
  cargo build --quiet
  export STOPTEST=${CARGO_TARGET_DIR:-target}/debug/stoptest
fi

cat >"$scratch/summary" <<'MD'
# The sweep scripts on the emulator

**These sessions are emulated, and no evidence about Gemini.** The emulator is a model of published
recordings. This page shows what each script runs and what its summary looks like.

`results/summarize.sh` makes it, with `--target emulator --clock virtual --seed 1`.
MD
for script in run_all.sh run_audio.sh run_g.sh; do
  N=3 "./$script" --target emulator --clock virtual --seed 1 --out "$scratch/$script" \
    >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
  # shellcheck disable=SC2016 # The backticks are Markdown's.
  printf '\n## `%s`\n' "$script" >>"$scratch/summary"
  # A note names its session's file, whose folder has the date.
  (cd "$scratch/$script"/*/ && sed -e 1d -e 's/^#/##/' summary.md) |
    sed -E 's#[^ ]*/([^/ ]+\.jsonl)#\1#g' >>"$scratch/summary"
done

if [ "${1:-}" != --check ]; then
  cp "$scratch/summary" "$summary"
elif ! diff -u "$summary" "$scratch/summary"; then
  echo "$summary is stale: run results/summarize.sh" >&2
  exit 1
fi
