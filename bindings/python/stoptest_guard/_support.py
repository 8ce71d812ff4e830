"""An adapter works on a framework's version, or refuses it at once and names those that it supports."""

import re
import sys
from importlib import metadata
from typing import Any

# The oldest release of each that the adapters have run on, and the first that they are not made for.
SUPPORTED = {
    "google-genai": ("2.25", "4"),
    "openai": ("2.32", "4"),
    "openai-agents": ("0.13", "1"),
    "google-adk": ("2.10", "3"),
    "livekit-agents": ("1.8.3", "2"),
    "pipecat-ai": ("1.8", "2"),
}


def require(package: str, owner: object = None, *hooks: str, oldest: str | None = None) -> None:
    """Checks the version of `package`, and that `owner` has the private `hooks`."""
    oldest, too_new = oldest or SUPPORTED[package][0], SUPPORTED[package][1]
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
