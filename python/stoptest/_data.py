"""A tool's arguments and results, as JSON would hold them."""

import dataclasses
import datetime
import decimal
import enum
import math
import uuid
from collections.abc import Mapping
from typing import Any

# Deeper than any model's arguments. It ends the walk through a value that holds itself.
DEEPEST = 8
PLAIN = (str, int, float, type(None))
LISTS = (list, tuple, set, frozenset)
PARSED = (enum.Enum, datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID)


def is_data(value: object) -> bool:
    """Whether a framework could have made `value` from a model's JSON."""
    return isinstance(value, (*PLAIN, *LISTS, *PARSED, Mapping)) or fields_of(value) is not None


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a Pydantic model."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_fields"):
        return dict(value)
    return None


def to_json(value: Any, depth: int = 0) -> Any:
    if depth > DEEPEST:
        return None
    if isinstance(value, enum.Enum):
        return to_json(value.value, depth + 1)
    if isinstance(value, float | decimal.Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, PLAIN):
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, LISTS):
        return [to_json(each, depth + 1) for each in value]
    fields = fields_of(value)
    if fields is None:
        return str(value)
    # A Pydantic model knows which of its fields were given, and which are defaults.
    given = getattr(value, "model_fields_set", fields)
    return {str(name): to_json(each, depth + 1) for name, each in fields.items() if name in given}


def class_names(value: object) -> list[str]:
    return [kind.__name__ for kind in type(value).__mro__]
