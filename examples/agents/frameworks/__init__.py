"""Agents on two frameworks, each with and without the guard. run.sh installs and checks them."""

import os

os.environ.setdefault("OTEL_SDK_DISABLED", "true")
