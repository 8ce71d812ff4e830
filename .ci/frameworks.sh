#!/usr/bin/env bash
# Installs each framework by itself, since their pins differ, and checks its adapter and its example.
# The argument is the guard's wheel.
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/../examples/agents"

for framework in livekit pipecat adk openai-agents; do
  venv=frameworks/.venv-$framework
  name=${framework//-/_}
  others=(frameworks/row.py)
  [ "$framework" != livekit ] || others+=(frameworks/front_desk.py)
  uv venv -q --clear "$venv"
  uv pip install -q --python "$venv" -r "frameworks/requirements-$framework.txt" "$wheel" mypy==2.5.0 pytest
  # mypy reports nothing in an installed package, so it is shown the adapter's source.
  MYPYPATH=../../bindings/python "$venv/bin/mypy" --strict --cache-dir "$venv/mypy" "frameworks/${name}_agent.py" "${others[@]}"
  # Here a framework that does not import is a failure, and no reason to skip.
  "$venv/bin/python" -c "import stoptest_guard.$name"
  "$venv/bin/pytest" -q -p no:cacheprovider ../../bindings/python/tests/test_"$name"*.py
done

npm --prefix frameworks/livekit-js ci --no-audit --no-fund
npm --prefix frameworks/livekit-js run lint
npm --prefix frameworks/livekit-js test
