"""Python's values as JSON, for the engine. The app itself always gets its own objects."""

import contextlib
import dataclasses
import datetime
import decimal
import enum
import math
import pathlib
import uuid
from collections.abc import Callable, Mapping
from typing import Any

# Two of these are equal if their text is.
SPELLED = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, pathlib.PurePath)
DEEPEST = 64


def comparable(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` whose JSON tells them from any other."""
    known = {}
    for name, value in values.items():
        with contextlib.suppress(Exception):
            known[name] = _plain(value, _refuse)
    return known


def told(result: object) -> Any:
    """A tool's result, as the model can be told it."""
    try:
        return _plain(result, str)
    except Exception:  # noqa: BLE001, since the tool has taken effect all the same
        return type(result).__name__


def _refuse(value: object) -> str:
    raise TypeError


def _plain(value: Any, otherwise: Callable[[object], str], depth: int = 0) -> Any:
    def inner(part: object) -> Any:
        return _plain(part, otherwise, depth + 1)

    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, enum.Enum):
        return inner(value.value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, (*SPELLED, bytes)):
        return inner(str(value))
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=str)
    if isinstance(value, Mapping):
        return {inner(str(name)): inner(field) for name, field in value.items()}
    if hasattr(type(value), "model_dump"):
        return inner(value.model_dump())
    if dataclasses.is_dataclass(type(value)):
        return {field.name: inner(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return None if value is None else inner(otherwise(value))
