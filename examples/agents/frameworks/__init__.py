"""Agents on four frameworks, each with and without the guard. run.sh installs and checks them."""

import os

# ONNX Runtime, which the frameworks load, otherwise sends telemetry. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OTEL_SDK_DISABLED", "true")
