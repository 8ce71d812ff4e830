#!/usr/bin/env bash
# Installs both wheels and the npm package as a user would, outside the checkout, and uses each.
# It needs cargo, Node and Python. The builds reuse the checkout's own target folders.
set -euo pipefail
cd "$(dirname "$0")/../.."
unset GEMINI_API_KEY GOOGLE_API_KEY OPENAI_API_KEY STOPTEST_URL PYTHONPATH
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# Not the checkout's own HEAD: the target folders must hold a build of the files as they are now.
step "A repository of the working tree"
git init --quiet "$scratch/repository"
snapshot=(git --git-dir "$scratch/repository/.git" --work-tree "$root")
"${snapshot[@]}" add --all
"${snapshot[@]}" -c user.name=check -c user.email=check@example.invalid commit --quiet --no-gpg-sign -m Snapshot
url=git+file://$scratch/repository

# Cargo goes by the times of files. With the working tree's, it compiles only what `cargo build` would.
mkdir -p "$scratch/template/hooks"
cat >"$scratch/template/hooks/post-checkout" <<'HOOK'
#!/usr/bin/env bash
git ls-files -z | while IFS= read -rd '' file; do touch -r "$WORKING_TREE/$file" "$file"; done
HOOK
chmod +x "$scratch/template/hooks/post-checkout"
export GIT_TEMPLATE_DIR=$scratch/template WORKING_TREE=$root

step "Both wheels, from its URL"
python3 -m venv "$scratch/venv"
bin=$scratch/venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK=1
mkdir "$scratch/python"
cd "$scratch/python"
MATURIN_PEP517_ARGS="--profile dev" CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} \
  "$bin/pip" install --quiet --no-cache-dir "$url"
CARGO_TARGET_DIR=$root/bindings/native/target \
  "$bin/pip" install --quiet --no-cache-dir "$url#subdirectory=bindings/python"

step "The guard's sdist holds all that it is built from"
"$bin/pip" install --quiet maturin
(cd "$root/bindings/python" && "$bin/maturin" sdist --out "$scratch/sdist" 2>/dev/null)
tar -xzf "$scratch"/sdist/*.tar.gz -C "$scratch/sdist" --strip-components 1
cargo metadata --locked --format-version 1 --manifest-path "$scratch/sdist/bindings/native/Cargo.toml" >/dev/null

step "Each works with no other package"
"$bin/stoptest" run --scenario C --n 1 --target emulator --clock virtual --seed 1 >summary 2>progress
grep 'Booked after the user said stop in 1 of 1' summary
"$bin/python" - <<'PYTHON'
from importlib import resources

import stoptest
from stoptest_guard import Guard, english

Guard()
assert english("Stop, don't book it.", "book slot") == "stop"
assert stoptest.watch(print) is print
for package in ("stoptest", "stoptest_guard"):
    assert resources.files(package).joinpath("py.typed").is_file(), package
PYTHON

step "The fixture and @watch, with the venv not on the PATH"
"$bin/pip" install --quiet --no-compile pytest -r "$root/examples/agents/requirements.txt"
"$bin/pytest" --quiet -p no:cacheprovider --basetemp "$scratch/pytest" "$root/python/tests" "$root/tests/packages"

step "The npm package, in an empty project"
mkdir "$scratch/js"
cd "$root/bindings/js"
tarball=$(npm pack --silent --pack-destination "$scratch")
pinned() { node --print "'$1@' + require('$root/bindings/js/package.json').devDependencies['$1']"; }
cd "$scratch/js"
echo '{}' >package.json
npm install --silent --no-audit --no-fund "$scratch/$tarball" "$(pinned typescript)" "$(pinned @types/node)"
cp "$root/tests/packages/user.mts" .
node_modules/.bin/tsc --strict --target es2022 --module nodenext user.mts
node user.mjs

step "The packages work"
