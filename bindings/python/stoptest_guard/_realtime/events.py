"""Reads and makes the wire's events."""

import json
import uuid
from typing import Any

Event = dict[str, Any]

AUDIO = "response.output_audio.delta"
WORDS = ("response.output_audio_transcript.delta", "response.output_text.delta")
SPEECH_STARTED = "input_audio_buffer.speech_started"
SPEECH_STOPPED = "input_audio_buffer.speech_stopped"
# Begins each id that we make up. An error echoes the id of its event.
OWN_ID = "stoptest_"
# As many as the engine remembers.
MOST_CALLS = 1024


def parse(frame: str | bytes) -> Event | None:
    try:
        event = json.loads(frame)
    except ValueError:
        return None
    return event if isinstance(event, dict) and isinstance(event.get("type"), str) else None


def field(value: Any, *path: str) -> Any:
    """What lies at `path`, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def new_id() -> str:
    # An item's id has 32 characters at most.
    return OWN_ID + uuid.uuid4().hex[:20]


def is_own(event_id: object) -> bool:
    return isinstance(event_id, str) and event_id.startswith(OWN_ID)


def make(kind: str, **fields: Any) -> Event:
    return {"type": kind, "event_id": new_id(), **fields}


def is_speech(event: Event) -> bool:
    return bool(event["type"] == AUDIO or event["type"] in WORDS)


def is_call(item: Any) -> bool:
    return bool(field(item, "type") == "function_call")


def text_of(item: Any) -> str:
    parts = field(item, "content") or []
    return " ".join(
        part["text"] for part in parts if field(part, "type") == "input_text" and part.get("text")
    )


def output(call_id: str, response: Any) -> Event:
    # An empty output would tell the model nothing.
    body = {"result": "done"} if response in (None, "", {}) else response
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    item = {"id": new_id(), "type": "function_call_output", "call_id": call_id, "output": text}
    return make("conversation.item.create", item=item)


def note(text: str) -> Event:
    content = [{"type": "input_text", "text": text}]
    item = {"id": new_id(), "type": "message", "role": "system", "content": content}
    return make("conversation.item.create", item=item)
