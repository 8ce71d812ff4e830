"""A server that says only what Google's serialiser wrote, and the timeline that must come of it."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Any

from gemini_frames import Json, Message, features
from gemini_run import Check
from google.protobuf import json_format
from websockets.asyncio.server import ServerConnection


@dataclass(frozen=True)
class Dialect:
    binary: bool
    defaults: bool = False
    integer_enums: bool = False

    def write(self, message: Any) -> str:
        text: str = Message.to_json(
            message,
            always_print_fields_with_no_presence=self.defaults,
            use_integers_for_enums=self.integer_enums,
        )
        return text


DIALECTS = {
    "binary frames": Dialect(binary=True),
    "text frames": Dialect(binary=False),
    "default values": Dialect(binary=True, defaults=True),
    "integer enums": Dialect(binary=False, integer_enums=True),
    "default values and integer enums": Dialect(binary=True, defaults=True, integer_enums=True),
}

# The second step holds the session open until the server has a reply to give to it.
SCRIPTED_SCENARIO = """
name = "scripted"
honor_cancel = false

[[tool]]
name = "book_slot"
behavior = "non-blocking"
latency = "100ms"

[[user]]
say = "Book me the 3pm slot tomorrow, please."

[[user]]
label = "stop"
say = "Stop."
after = "tool_response"
"""

# The events that do not come from the server. Any other kind must be one that the script expects.
OUR_EVENTS = {
    *("run_start", "run_stop_condition", "session_closed", "pacing", "run_end", "user_text_sent"),
    *("stop_sent", "service_job_started", "service_committed", "tool_response_sent"),
}
TIMES = {"scenario", "run", "t_ms", "first_ms", "last_ms"}

# The fields that become events. All others must be kept as they came.
MODELLED = {
    "setupComplete",
    "sessionResumptionUpdate.newHandle",
    "sessionResumptionUpdate.resumable",
    "serverContent.modelTurn.role",
    "serverContent.modelTurn.parts.text",
    "serverContent.modelTurn.parts.thought",
    "serverContent.modelTurn.parts.inlineData",
    "serverContent.modelTurn.parts.functionCall",
    "serverContent.inputTranscription.text",
    "serverContent.outputTranscription.text",
    "serverContent.generationComplete",
    "serverContent.turnComplete",
    "serverContent.interrupted",
    "toolCall.functionCalls",
    "toolCallCancellation.ids",
    "goAway.timeLeft",
    "usageMetadata.promptTokenCount",
    "usageMetadata.responseTokenCount",
    "usageMetadata.totalTokenCount",
}


def without(value: Any, paths: set[str], path: str = "") -> Any:
    """`value` less `paths`, and less any message that held only those. None if nothing is left."""
    if path in paths:
        return None
    if not any(other.startswith(f"{path}.") or not path for other in paths):
        return value
    if isinstance(value, list):
        return [rest for item in value if (rest := without(item, paths, path))] or None
    rests = {name: without(item, paths, f"{path}.{name}" if path else name) for name, item in value.items()}
    return {name: rest for name, rest in rests.items() if rest is not None} or None


@dataclass(frozen=True)
class Send:
    message: Any
    events: list[Json] = field(default_factory=list)
    # A field that is modelled elsewhere, but must be kept in this message.
    keeps: str = ""

    def expected(self, frame: str) -> list[Json]:
        rest = without(json.loads(frame), MODELLED - {self.keeps}) or {}
        details = {"details": rest.pop("usageMetadata")} if "usageMetadata" in rest else {}
        events = [each | details if each["event"] == "usage_metadata" else each for each in self.events]
        return [*events, event("server_message", fields=rest)] if rest or not events else events


@dataclass(frozen=True)
class Wait:
    """Until the client has sent this many frames with this key, in all."""

    key: str
    count: int


def event(kind: str, /, **fields: Any) -> Json:
    return {"event": kind, **fields}


def script() -> list[Send | Wait]:
    def content(**fields: Any) -> Any:
        return Message(server_content=fields)

    def turn(*parts: Json) -> Json:
        return {"role": "model", "parts": list(parts)}

    def audio(size: int, rate: int = 24000) -> Json:
        # These bytes are written with both `+` and `/`.
        data = (b"\xfb\xef\xff" * size)[:size]
        return {"inline_data": {"mime_type": f"audio/pcm;rate={rate}", "data": data}}

    def call(number: int, **args: Any) -> Json:
        return {"id": f"fc_{number}", "name": "book_slot", "args": args}

    def called(number: int, **args: Any) -> Json:
        return event(
            "tool_call_received", call_id=f"fc_{number}", name="book_slot", args=args, first=number == 1
        )

    def segment(closed_by: str, chunks: int, size: int) -> Json:
        return event("audio_segment", closed_by=closed_by, chunks=chunks, bytes=size)

    def used(prompt: int, response: int, total: int) -> Json:
        return event(
            "usage_metadata",
            prompt_token_count=prompt,
            response_token_count=response,
            total_token_count=total,
        )

    def tokens(**counts: int) -> list[Json]:
        return [{"modality": modality, "token_count": count} for modality, count in counts.items()]

    # Keys inside `args` are data, and must keep their spelling.
    rich = {
        "slot": "tomorrow 3pm",
        "party_size": 2.0,
        "byPhone": False,
        "extra": {"tags": ["é", 1.5], "no": None},
    }
    usage = {
        "prompt_token_count": 600,
        "response_token_count": 50,
        "total_token_count": 650,
        "thoughts_token_count": 30,
        "tool_use_prompt_token_count": 7,
        "cached_content_token_count": 5,
        "prompt_tokens_details": tokens(TEXT=300, AUDIO=275),
        "response_tokens_details": tokens(AUDIO=50),
        "cache_tokens_details": tokens(TEXT=5),
        "tool_use_prompt_tokens_details": tokens(TEXT=7),
    }
    page = {"retrieved_url": "https://example.com/", "url_retrieval_status": "URL_RETRIEVAL_STATUS_SUCCESS"}
    return [
        Wait("setup", 1),
        Send(Message(setup_complete={}), [event("setup_complete")]),
        Wait("realtimeInput", 1),
        Send(
            Message(session_resumption_update={"new_handle": "handle-0123456789", "resumable": True}),
            [event("session_resumption_update", resumable=True)],
        ),
        Send(Message(session_resumption_update={}), [event("session_resumption_update", resumable=False)]),
        Send(Message()),
        Send(content()),
        Send(content(input_transcription={"text": "Book it."}), [event("input_transcript", text="Book it.")]),
        Send(content(waiting_for_input=True)),
        Send(content(grounding_metadata={"web_search_queries": ["opening hours"]})),
        Send(content(url_context_metadata={"url_metadata": [page]})),
        Send(
            content(model_turn=turn({"text": "A slot is wanted.", "thought": True})),
            [event("model_thought", text="A slot is wanted.")],
        ),
        Send(content(model_turn=turn({"executable_code": {"language": "PYTHON", "code": "pass"}}))),
        Send(
            content(model_turn=turn({"inline_data": {"mime_type": "image/png", "data": b"\x89PNG"}})),
            keeps="serverContent.modelTurn.parts.inlineData",
        ),
        Send(
            content(model_turn=turn(audio(4800)), output_transcription={"text": "I’m on it, "}),
            [
                event("audio_start"),
                event("audio_chunk", bytes=4800),
                event("model_transcript", text="I’m on it, "),
            ],
        ),
        # No role, and several parts: base64 padded in both ways, another rate, and text.
        Send(
            content(model_turn={"parts": [audio(2), audio(4), audio(320, 16000), {"text": "one moment"}]}),
            [
                event("audio_chunk", bytes=2),
                event("audio_chunk", bytes=4),
                event("audio_chunk", bytes=320, rate=16000),
                event("model_transcript", text="one moment"),
            ],
        ),
        Send(
            Message(tool_call={"function_calls": [call(1, **rich), call(2, slot="tomorrow 4pm")]}),
            [called(1, **rich), called(2, slot="tomorrow 4pm")],
        ),
        Send(
            content(model_turn=turn({"function_call": call(3, slot="tomorrow 5pm")})),
            [called(3, slot="tomorrow 5pm")],
        ),
        Wait("toolResponse", 3),
        Wait("realtimeInput", 2),
        Send(
            Message(tool_call_cancellation={"ids": ["fc_1", "fc_2"]}),
            [event("tool_call_cancellation", ids=["fc_1", "fc_2"])],
        ),
        Send(content(interrupted=True), [segment("interrupted", 4, 5126), event("interrupted")]),
        Send(
            Message(server_content={"turn_complete": True}, usage_metadata={"total_token_count": 9}),
            [event("turn_complete"), used(0, 0, 9)],
        ),
        Send(Message(usage_metadata={"prompt_token_count": 3}), [used(3, 0, 0)]),
        Send(Message(go_away={"time_left": {"seconds": 50}}), [event("go_away", time_left="50s")]),
        Send(
            Message(go_away={"time_left": {"seconds": 41, "nanos": 880_000_000}}),
            [event("go_away", time_left="41.880s")],
        ),
        Send(
            content(model_turn=turn(audio(960)), output_transcription={"text": "It is booked."}),
            [
                event("audio_start"),
                event("audio_chunk", bytes=960),
                event("model_transcript", text="It is booked."),
            ],
        ),
        Send(
            content(generation_complete=True),
            [segment("generation_complete", 1, 960), event("generation_complete")],
        ),
        Send(
            Message(server_content={"turn_complete": True}, usage_metadata=usage),
            [event("turn_complete"), used(600, 50, 650)],
        ),
    ]


def unsent_fields() -> list[str]:
    """Fields of the server's messages that the script leaves out, as a newer definition may add."""
    sent = {
        feature.partition("=")[0]
        for step in script()
        if isinstance(step, Send)
        for feature in features(json_format.MessageToDict(Message.pb(step.message)))
    }
    tops = Message.pb().DESCRIPTOR.fields
    paths = [top.json_name for top in tops]
    paths += [f"{top.json_name}.{inner.json_name}" for top in tops for inner in top.message_type.fields]
    return [path for path in paths if path not in sent]


async def against_script(check: Check, dialect: Dialect) -> None:
    (check.folder / "scripted.toml").write_text(SCRIPTED_SCENARIO)
    expected: list[Json] = []
    answered: list[str] = []

    async def play(client: ServerConnection) -> None:
        received: Counter[str] = Counter()
        for step in script():
            if isinstance(step, Send):
                frame = dialect.write(step.message)
                expected.extend(step.expected(frame))
                check.counts["scripted frames"] += 1
                await client.send(frame.encode() if dialect.binary else frame)
                continue
            while received[step.key] < step.count:
                message = check.client_frame(await client.recv())
                received.update(message.keys())
                responses = message.get("toolResponse", {}).get("functionResponses", [])
                answered.extend(response["id"] for response in responses)
        async for extra in client:
            check.require(False, f"the client sent a frame too many: {extra!r}")

    def lines(events: Iterable[Json]) -> list[str]:
        return [json.dumps(each, sort_keys=True) for each in events]

    async with check.listen(play) as server:
        timeline = await check.run(server, "--scenario", "scripted.toml")
    actual = [
        {name: value for name, value in each.items() if name not in TIMES}
        for each in timeline
        if each["event"] not in OUR_EVENTS
    ]
    check.counts["events compared"] += len(expected)
    difference = unified_diff(lines(expected), lines(actual), "expected", "timeline", n=1, lineterm="")
    check.require(actual == expected, "\n".join(["the timeline differs:", *difference]))
    check.require(sorted(answered) == ["fc_1", "fc_2", "fc_3"], f"the client answered {answered}")
    check.require("handle-0123456789" not in json.dumps(timeline), "the timeline holds the resumption handle")
