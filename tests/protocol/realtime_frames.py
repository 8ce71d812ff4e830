"""Reads the frames of OpenAI Realtime with the official SDK's types."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter, ValidationError

Json = dict[str, Any]

TYPES: dict[str, TypeAdapter[Any]] = {
    "client": TypeAdapter(RealtimeClientEvent),
    "server": TypeAdapter(RealtimeServerEvent),
}
# What recordings of OpenAI's server hold and the types lack. A client may send none of these.
RECORDED = {
    "ConversationItemInputAudioTranscriptionDeltaEvent.obfuscation",
    "RealtimeConversationItemAssistantMessage.phase",
    "RealtimeResponseUsageOutputTokenDetails.reasoning_tokens",
    "RealtimeSessionCreateRequest.expires_at",
    "RealtimeSessionCreateRequest.id",
    "RealtimeSessionCreateRequest.object",
    "ResponseAudioTranscriptDeltaEvent.obfuscation",
    "ResponseFunctionCallArgumentsDeltaEvent.obfuscation",
    "ResponseTextDeltaEvent.obfuscation",
}
AUDIO_FIELDS = {"input_audio_buffer.append": "audio", "response.output_audio.delta": "delta"}


def unknown_fields(value: object) -> Iterator[str]:
    """The types accept any field, and so would miss an optional one that is misspelt."""
    if isinstance(value, list):
        for each in value:
            yield from unknown_fields(each)
    elif isinstance(value, BaseModel):
        yield from (f"{type(value).__name__}.{name}" for name in value.model_extra or {})
        for name in type(value).model_fields:
            yield from unknown_fields(getattr(value, name))


def faults(sender: str, frame: str | bytes) -> Iterator[str]:
    """All that is wrong with a frame of the client's or the server's."""
    if isinstance(frame, bytes):
        yield "a binary frame"
        return
    event = json.loads(frame)
    try:
        parsed = TYPES[sender].validate_json(frame, strict=True)
    except ValidationError as error:
        yield f"an invalid {event.get('type')}: {complaints(error)}"
        return
    allowed = RECORDED if sender == "server" else set()
    yield from (f"the unknown field {name}" for name in unknown_fields(parsed) if name not in allowed)
    if field := AUDIO_FIELDS.get(event["type"]):
        try:
            base64.b64decode(event[field], validate=True)
        except ValueError:
            yield "audio that is not standard base64"


def complaints(error: ValidationError) -> str:
    """Those of the union's member whose `type` the frame has. Every other member complains too."""
    errors = error.errors()
    others = {each["loc"][0] for each in errors if each["loc"][1:] == ("type",)}
    own = [each for each in errors if others.isdisjoint(each["loc"][:1])] or errors
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in own[:4])


def label(event: Json) -> str:
    """An event's type, with what tells it from others of that type: `response.done cancelled`."""
    item, response = event.get("item", {}), event.get("response", {})
    details = [
        item.get("role") or item.get("type"),
        response.get("status") if event["type"] == "response.done" else None,
        (response.get("status_details") or {}).get("reason"),
        event.get("error", {}).get("code"),
    ]
    return " ".join([event["type"], *filter(None, details)])
