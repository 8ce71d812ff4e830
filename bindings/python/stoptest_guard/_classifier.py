"""What reads the user."""

import json
from collections.abc import Awaitable, Callable
from typing import Literal

from stoptest_guard import _native

Intent = Literal[
    "stop", "replace", "change", "request", "another", "agree", "neutral", "unsure", "unplaced", "foreign"
]
Classifier = Callable[[str, str], Intent | Awaitable[Intent]]


def english(utterance: str, subject: str) -> Intent:
    """The default classifier: what `utterance` means for the request that `subject` describes."""
    intent: Intent = json.loads(_native.english(utterance, subject))
    return intent
