"""Gemini Live's messages as the guard's events, for every adapter that can see them."""

from typing import Any

from google.genai import types

from stoptest_guard._call import Behavior
from stoptest_guard._guard import Guard

BEHAVIORS: dict[types.Behavior | None, Behavior] = {
    types.Behavior.BLOCKING: "blocking",
    types.Behavior.NON_BLOCKING: "non-blocking",
}


def behaviors_of(tools: Any) -> dict[str, Behavior]:
    """How each function of a setup's `tools` is declared."""
    behaviors: dict[str, Behavior] = {}
    for each in tools or []:
        if callable(each):
            behaviors[each.__name__] = "unset"
        for declared in _field(each, "function_declarations") or []:
            behaviors[_field(declared, "name")] = BEHAVIORS.get(_field(declared, "behavior"), "unset")
    return behaviors


def _field(value: Any, name: str) -> Any:
    """The SDK takes a dict for any of its types."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def report(guard: Guard, message: types.LiveServerMessage) -> None:
    """Tells the guard all that `message` says, other than its calls."""
    content = message.server_content or types.LiveServerContent()
    activity = message.voice_activity.voice_activity_type if message.voice_activity else None
    if activity == types.VoiceActivityType.ACTIVITY_START:
        guard.speech_started()
    if message.tool_call_cancellation:
        for call_id in message.tool_call_cancellation.ids or []:
            guard.cancelled(call_id)
    if content.interrupted:
        guard.interrupted()
    if content.input_transcription and content.input_transcription.text:
        guard.transcript(content.input_transcription.text)
    if activity == types.VoiceActivityType.ACTIVITY_END:
        guard.speech_ended()
    words = content.output_transcription.text if content.output_transcription else None
    parts = (content.model_turn.parts if content.model_turn else None) or []
    if words or any(part.inline_data or (part.text and not part.thought) for part in parts):
        guard.model_spoke(words)
    if content.generation_complete:
        guard.generation_complete()
    if content.turn_complete:
        guard.turn_complete()


def texts_of(turns: Any) -> list[str]:
    """The user's text in the last of the `turns` that an app sends. Those before are history."""
    last = turns[-1] if isinstance(turns, list) and turns else turns
    if isinstance(last, str):
        return [last]
    if not last:
        return []
    turn = types.Content.model_validate(last)
    return [part.text for part in turn.parts or [] if part.text and turn.role != "model"]
