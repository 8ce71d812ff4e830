#!/usr/bin/env bash
# The linters and type checkers for Rust, Python and the shell. `.ci/run` installs them.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
cargo clippy --locked --no-default-features -- -D warnings
cargo fmt --check --manifest-path bench/server/Cargo.toml
cargo clippy --locked --all-targets --manifest-path bench/server/Cargo.toml --target-dir target -- -D warnings
cargo fmt --check --manifest-path bindings/native/Cargo.toml
cargo clippy --locked --all-targets --features python --manifest-path bindings/native/Cargo.toml -- -D warnings
rustfmt --check --edition 2024 .fuzz/readers.rs
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
ruff check .
ruff format --check --exclude '*.md' .
mypy --strict examples/agents/*.py tests/agents/{check,habits,audit,floor,sleeper,deployed,realtime,planted*}.py
mypy --strict tests/protocol/realtime*.py
MYPYPATH=bindings/python mypy --strict -m stoptest_guard -m stoptest_guard.genai -m stoptest_guard.openai \
  -m stoptest_guard.frames
MYPYPATH=python mypy --strict python/stoptest tests/packages
mypy --strict examples/agents/openai/*.py
mypy --strict examples/phone/{backend,bridge,bridge_guarded}.py
MYPYPATH=tests mypy --strict tests/phone/check.py
mypy --strict bench/*.py
mypy --strict src/agent/sandbox/inject/*.py
# Piper is not installed here. .ci/frameworks.sh checks the frameworks' adapters.
mypy --ignore-missing-imports audio/make_clips.py
