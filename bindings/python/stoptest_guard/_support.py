"""An adapter works on a framework's version, or refuses it at once and names those that it supports."""

import re
import sys
from importlib import metadata
from typing import Any

# The oldest release of each that the adapters have run on, and the first that they are not made for.
SUPPORTED = {
    "google-genai": ("2.0", "4"),
    "openai": ("2.32", "4"),
    "openai-agents": ("0.20", "1"),
    "google-adk": ("2.17", "3"),
    "livekit-agents": ("1.8.3", "2"),
    "pipecat-ai": ("1.13", "2"),
}


def require(package: str, owner: object = None, *hooks: str) -> None:
    """Checks the version of `package`, and that `owner` has the private `hooks`."""
    oldest, too_new = SUPPORTED[package]
    installed = metadata.version(package)
    missing = [hook for hook in hooks if not hasattr(owner, hook)]
    if missing or not _numbers(oldest) <= _numbers(installed) < _numbers(too_new):
        lacks = f", which lacks {missing[0]}" if missing else ""
        raise RuntimeError(f"the guard supports {package}>={oldest},<{too_new}. This is {installed}{lacks}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a provider's SDK that the app does not use."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
