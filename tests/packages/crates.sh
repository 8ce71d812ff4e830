#!/usr/bin/env bash
# Packages both crates, and uses each as a user would. The build reuses the checkout's target folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
unset GEMINI_API_KEY GOOGLE_API_KEY OPENAI_API_KEY
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
step() { printf '\n== %s\n' "$*"; }

step "The packaged crates"
cargo package --workspace --locked --allow-dirty --no-verify --quiet
for package in stoptest stoptest-guard; do
  version=$(cargo pkgid --package "$package" | sed 's/.*[#@]//')
  mkdir "$scratch/$package"
  tar -xzf "target/package/$package-$version.crate" -C "$scratch/$package" --strip-components 1
  cmp LICENSE "$scratch/$package/LICENSE"
done
# The packaged stoptest looks for the guard in a registry, and it is in none.
local_guard=(--config "patch.crates-io.stoptest-guard.path='$scratch/stoptest-guard'")

# Cargo looks at every manifest in a repository, and refuses to choose between two with binaries.
step "One package with a binary, for cargo install --git"
binaries=$(git ls-files 'Cargo.toml' '*/Cargo.toml' ':!.*' | while read -r manifest; do
  cargo metadata --no-deps --format-version 1 --manifest-path "$manifest"
done | grep -o '"kind":\["bin"\],[^}]*"src_path":"[^"]*"' | sort -u)
[ "$(wc -l <<<"$binaries")" -eq 1 ] || { echo "$binaries"; exit 1; }

step "A crate that takes only the guard"
mkdir -p "$scratch/user/src"
cat >"$scratch/user/Cargo.toml" <<'TOML'
[package]
name = "guard-user"
edition = "2024"

[dependencies]
stoptest = { path = "../stoptest", default-features = false }
TOML
cat >"$scratch/user/src/main.rs" <<'RUST'
use stoptest::guard::{Config, Event, Guard};

fn main() {
    let mut guard: Guard<()> = Guard::new(Config::default());
    assert!(guard.handle(Default::default(), Event::TurnComplete).is_empty());
}
RUST
cargo run --quiet --manifest-path "$scratch/user/Cargo.toml" "${local_guard[@]}"

step "An install from the package, run from an empty folder"
# This changes the guard's entry in the packaged lock file, and keeps the rest.
cargo update --workspace --quiet --manifest-path "$scratch/stoptest/Cargo.toml" "${local_guard[@]}"
cargo install --debug --locked --quiet --path "$scratch/stoptest" --root "$scratch" --target-dir target "${local_guard[@]}"
mkdir "$scratch/empty"
(cd "$scratch/empty" && "$scratch/bin/stoptest" run --scenario G2 --n 1 --target emulator) | tee "$scratch/summary"
grep -q 'Booked after the user said stop in 1 of 1' "$scratch/summary"
