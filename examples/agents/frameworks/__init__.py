"""Minimal agents on three frameworks. run.sh installs and measures them."""

import os

# Pipecat loads ONNX Runtime, which otherwise sends telemetry. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
