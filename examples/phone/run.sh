#!/bin/sh
# Installs and type-checks the Pipecat bot, and calls it on the emulator, plain and guarded.
# Every frame of the caller's goes through Pipecat's own Twilio serializer.
#
#   STOPTEST  the binary (default: stoptest, on the PATH)
set -eu

stoptest=$(command -v "${STOPTEST:-stoptest}") || {
    echo "run.sh: cannot find stoptest. Put it on the PATH, or name it in STOPTEST." >&2
    exit 2
}
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
venv=$here/.venv-pipecat

[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install -q --disable-pip-version-check \
    -r "$here/requirements-pipecat.txt" "$root/bindings/python" -c "$root/.ci/requirements.txt" mypy
"$venv/bin/mypy" --strict --cache-dir "$venv/mypy" "$here/bot.py" "$here/bot_guarded.py"

# ONNX Runtime, which Pipecat loads, otherwise sends telemetry.
export ORT_DISABLE_TELEMETRY=1 OTEL_SDK_DISABLED=true
exec "$venv/bin/python" "$root/tests/phone/check.py" "$stoptest" bot
