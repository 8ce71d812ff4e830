#!/usr/bin/env bash
# Installs each framework by itself, since their pins differ, and checks its adapter and its example.
# The argument is the guard's wheel.
set -euo pipefail
wheel=$(realpath "$1")
root=$(realpath "$(dirname "$0")/..")

# check FRAMEWORK VENV REQUIREMENTS SOURCE…
check() {
  local name=$1 venv=$2 requirements=$3
  shift 3
  uv venv -q --clear "$venv"
  uv pip install -q --python "$venv" -r "$requirements" "$wheel" mypy==2.5.0 pytest
  # mypy reports nothing in an installed package, so it is shown the adapter's source.
  MYPYPATH=$root/bindings/python "$venv/bin/mypy" --strict --cache-dir "$venv/mypy" "$@"
  # Here a framework that does not import is a failure, and no reason to skip.
  "$venv/bin/python" -c "import stoptest_guard.$name"
  "$venv/bin/pytest" -q -p no:cacheprovider "$root"/bindings/python/tests/test_"$name"*.py
}

cd "$root/examples/livekit"
check livekit .venv "$root/tests/rooms/requirements.txt" ./*.py
cd "$root/examples/pipecat"
check pipecat .venv requirements.txt ./*.py
cd "$root/examples/agents"
for framework in adk openai-agents; do
  name=${framework//-/_}
  check "$name" "frameworks/.venv-$framework" "frameworks/requirements-$framework.txt" "frameworks/${name}_agent.py" frameworks/row.py
done

cd "$root/examples/livekit/js"
npm ci --no-audit --no-fund
npm run lint
npm test
