"""Reads a frame by Google's own definitions, and lists what it holds."""

import json
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from google.ai import generativelanguage_v1beta as google
from google.genai import _live_converters, types
from google.protobuf import json_format

Json = dict[str, Any]
Client = google.BidiGenerateContentClientMessage
Message = google.BidiGenerateContentServerMessage


def parse(kind: Any, frame: str | bytes) -> Json:
    """The frame as Google's definition understood it. Raises on any unknown field or enum name."""
    message = json_format.Parse(frame, kind.pb()(), ignore_unknown_fields=False)
    return dict(json_format.MessageToDict(message))


def parse_as_sdk(frame: str | bytes, vertex: bool) -> None:
    """Raises on any field or enum name of a client's frame that the SDK lacks, or bars on Vertex."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        message = types.LiveClientMessage.model_validate_json(frame)
    if vertex:
        client = SimpleNamespace(vertexai=True)
        _live_converters._LiveClientMessage_to_vertex(client, message.model_dump(exclude_none=True))


def features(value: Any, path: str = "") -> Iterator[str]:
    """Each path in a message, such as `a.b`, and each short leaf, such as `a.b=true`."""
    if isinstance(value, list):
        if len(value) > 1:
            yield f"{path}[several]"
        for item in value:
            yield from features(item, path)
    elif isinstance(value, dict):
        yield path if value else f"{path}={{}}"
        for name, item in value.items():
            yield from features(item, f"{path}.{name}" if path else name)
    else:
        yield path
        if len(text := value if isinstance(value, str) else json.dumps(value)) < 100:
            yield f"{path}={text}"
