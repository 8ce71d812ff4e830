"""The Rust engine, which takes and gives JSON."""

import dataclasses
import enum
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

from stoptest_guard import _native

Intent = Literal[
    "stop", "replace", "change", "request", "another", "agree", "neutral", "unsure", "unplaced", "foreign"
]
Classifier = Callable[[str, str], Intent | Awaitable[Intent]]


def english(utterance: str, subject: str) -> Intent:
    """The default classifier: what `utterance` means for the request that `subject` describes."""
    intent: Intent = json.loads(_native.english(utterance, subject))
    return intent


def _plain(value: object) -> object:
    """What JSON has no form for, as something that it has."""
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        raise TypeError("the guard takes text, not bytes")
    return str(value)


_encode = json.JSONEncoder(default=_plain, allow_nan=False, check_circular=True).encode


class Engine:
    """The guard with no clock and no I/O. `Guard` runs one for you."""

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self._native = _native.Engine(_encode(settings or {}))
        #: When to send `{"type": "tick"}` if nothing else happens.
        self.deadline: float | None = None
        self.is_idle = True

    def handle(self, now: float, event: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Takes an event and the seconds since any fixed moment, and returns what to do."""
        answer = json.loads(self._native.handle(now, _encode(event)))
        self.deadline = answer["deadline"]
        self.is_idle = answer["idle"]
        actions: list[dict[str, Any]] = answer["actions"]
        return actions
