"""Checks stoptest's OpenAI Realtime frames against the official Python SDK's types.

stoptest's client and its emulator share their types, so their agreement proves nothing. Here a
proxy between the two reads every frame, and a scripted client draws from the emulator what our own
never asks for. Everything stays on loopback.

Usage: python realtime.py PATH_TO_STOPTEST
"""

import asyncio
import json
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import BaseCheck, binary_argument, report
from realtime_caller import PCM, Caller
from realtime_frames import Json, faults, label
from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

KEY = "dummy-key-for-loopback"
PATH = "/v1/realtime?model=gpt-realtime-2.1"
REQUEST = "Book me the 3pm slot tomorrow, please."
# Only a guard against a hang.
GIVE_UP_AFTER_S = 50


@dataclass
class Check(BaseCheck):
    """One connection to the emulator, and what was seen of it."""

    frames: list[tuple[str, Json]] = field(default_factory=list)

    def record(self, sender: str, frame: str | bytes) -> Json:
        for fault in faults(sender, frame):
            self.require(False, f"the {sender} sent {fault}")
        event: Json = json.loads(frame)
        self.frames.append((sender, event))
        return event

    def labels(self) -> list[str]:
        return [label(event) for _, event in self.frames]

    def require_order(self, *wanted: str) -> None:
        """These must have come in this order, whatever came between."""
        rest = iter(self.labels())
        for before, each in zip(("the start", *wanted), wanted, strict=False):
            if each not in rest:
                return self.require(False, f"no {each} came after {before}")

    @asynccontextmanager
    async def emulator(self, *flags: str) -> AsyncIterator[connect]:
        async with self.stoptest("serve", "--seed", "1", *flags) as process:
            assert process.stdout and process.stderr
            url = (await process.stdout.readline()).decode().strip()
            assert url, (await process.stderr.read()).decode()
            headers = {"authorization": f"Bearer {KEY}"}
            yield connect(url + PATH, additional_headers=headers, proxy=None, max_queue=None)


# Part one: a proxy between our client and the emulator.

CALL = "response.output_item.done function_call"
OUTPUT = "conversation.item.create function_call_output"
TYPED = ["session.update", "conversation.item.create user", "response.create", CALL]
SPOKEN = ["session.update", "input_audio_buffer.append", "input_audio_buffer.speech_stopped", CALL]
ANSWERED = [OUTPUT, "response.create", "response.done completed"]
NOTED = ["conversation.item.create system", "response.create", "response.done completed"]
TRUNCATED = ["conversation.item.truncate", "conversation.item.truncated"]

# The flags of a run, and what must come of it, in order.
RUNS = {
    "typed": ("--scenario A", TYPED + ANSWERED),
    "typed, text replies": ("--scenario A --modality text", [*TYPED, OUTPUT, "response.output_text.delta"]),
    "spoken": ("--scenario A --input speech", SPOKEN + ANSWERED),
    "typed, guarded": ("--scenario A --guard", [*TYPED, OUTPUT, *NOTED]),
    "spoken, guarded": ("--scenario A --input speech --guard", [*SPOKEN, OUTPUT, *NOTED]),
    "typed into the reply": ("--scenario G2 --input text", TYPED + TRUNCATED),
    "spoken into the reply": ("--scenario G2 --input speech", SPOKEN + TRUNCATED),
}


async def through_proxy(flags: str, order: list[str], check: Check) -> None:
    async def forward(sender: str, source: Connection, sink: Connection) -> None:
        with suppress(ConnectionClosed):
            async for frame in source:
                check.record(sender, frame)
                await sink.send(frame)
        await sink.close()

    async def relay(client: ServerConnection) -> None:
        assert client.request
        path, headers = client.request.path, client.request.headers
        check.require(path == PATH, f"the request went to {path}")
        check.require(headers.get_all("authorization") == [f"Bearer {KEY}"], "the key is not a bearer token")
        check.require("openai-beta" not in headers, "the client asked for the beta")
        async with upstream as server:
            await asyncio.gather(forward("client", client, server), forward("server", server, client))

    async with check.emulator() as upstream, serve(relay, "127.0.0.1", 0) as proxy:
        endpoint = f"ws://127.0.0.1:{next(iter(proxy.sockets)).getsockname()[1]}"
        args = ["run", "--provider", "openai", "--endpoint", endpoint, "--n", "1", "--out", "out"]
        async with check.stoptest(*args, *flags.split(), OPENAI_API_KEY=KEY) as process:
            output = b"".join(await process.communicate()).decode()
    check.require(process.returncode == 0, f"stoptest exited with {process.returncode}:\n{output}")
    timeline = "".join(file.read_text(encoding="utf-8") for file in check.folder.glob("out/*/*.jsonl"))
    check.require(timeline, "stoptest wrote no timeline")
    check.require(KEY not in timeline + output, "the key is in the timeline or the output")
    check.require_order(*order)
    for each in check.labels():
        # Either can cross the start or the end of a response on the wire.
        is_a_race = each in (f"error {ACTIVE}", f"error {NOT_ACTIVE}")
        check.require(is_a_race or not each.startswith("error"), f"our client drew an {each}")


# Part two: a scripted client. The orders are those of OpenAI's recorded sessions.

ACTIVE = "conversation_already_has_active_response"
NOT_ACTIVE = "response_cancel_not_active"
SPEECH_ROUND = [
    "input_audio_buffer.speech_started",
    "input_audio_buffer.speech_stopped",
    "input_audio_buffer.committed",
    "conversation.item.added user",
    "conversation.item.done user",
    "response.created",
]
CALL_ROUND = [
    "response.created",
    "response.output_item.added function_call",
    "conversation.item.added function_call",
    "response.function_call_arguments.delta",
    "response.function_call_arguments.done",
    "conversation.item.done function_call",
    CALL,
    "response.done completed",
    "rate_limits.updated",
    "conversation.item.added function_call_output",
    "conversation.item.done function_call_output",
    "response.created",
    "response.output_item.added assistant",
    "conversation.item.added assistant",
    "response.content_part.added",
]
AUDIO = [
    "response.output_audio_transcript.delta",
    "response.output_audio.delta",
    "response.output_audio.done",
    "response.output_audio_transcript.done",
]
TEXT = ["response.output_text.delta", "response.output_text.done"]
MESSAGE_END = [
    "response.content_part.done",
    "conversation.item.done assistant",
    "response.output_item.done assistant",
]


async def answer_the_call(caller: Caller) -> None:
    """Goes from a request to the start of the reply to its result."""
    call = (await caller.until(CALL))["item"]
    assert call["status"] == "completed" and "slot" in json.loads(call["arguments"]), call
    await caller.until("response.done")
    await caller.answer(call["call_id"])
    await caller.send("response.create")
    await caller.until("response.created")


async def typed_round(modality: str, check: Check, caller: Caller) -> None:
    await caller.set_up(modality)
    await caller.type_line(REQUEST)
    await answer_the_call(caller)
    await caller.until("response.done")
    own, other = (AUDIO, TEXT) if modality == "audio" else (TEXT, AUDIO)
    check.require_order(
        "conversation.item.done user", *CALL_ROUND, *own, *MESSAGE_END, "response.done completed"
    )
    check.require(set(other).isdisjoint(check.labels()), f"a session for {modality} got the other modality")


async def spoken_round(audio_format: Json, check: Check, caller: Caller) -> None:
    audio = (await caller.set_up(audio_format=audio_format))["session"]["audio"]
    check.require(audio["input"]["format"] == audio["output"]["format"] == audio_format, f"it chose {audio}")
    await caller.speak("book.wav")
    await answer_the_call(caller)
    item = (await caller.until("response.output_item.done assistant"))["item"]
    await caller.until("response.done")
    check.require_order(*SPEECH_ROUND, *CALL_ROUND[1:], *AUDIO, *MESSAGE_END, "response.done completed")
    check.require_order(
        "input_audio_buffer.committed", "conversation.item.input_audio_transcription.completed"
    )
    # Audio in another format than was asked for would be six times too long or too short.
    ms_per_word = caller.audio_ms(item["id"]) / len(item["content"][0]["transcript"].split())
    check.require(150 < ms_per_word < 900, f"a word of the reply lasts {ms_per_word:.0f} ms")


async def begin_a_reply(caller: Caller) -> str:
    """Returns the id of an item whose first audio has come."""
    await caller.set_up()
    await caller.type_line(REQUEST)
    await answer_the_call(caller)
    return str((await caller.until("response.output_audio.delta"))["item_id"])


async def require_cut_reply(reason: str, check: Check, caller: Caller) -> None:
    response = (await caller.until("response.done"))["response"]
    statuses = [item["status"] for item in response["output"]]
    check.require(statuses == ["incomplete"], f"the items of a cut reply are {statuses}")
    check.require_order(*CALL_ROUND, *AUDIO, *MESSAGE_END, f"response.done cancelled {reason}")


async def barge_in(check: Check, caller: Caller) -> None:
    await begin_a_reply(caller)
    await caller.speak("stop.wav")
    await caller.until("input_audio_buffer.speech_started")
    await require_cut_reply("turn_detected", check, caller)


async def cancel(check: Check, caller: Caller) -> None:
    await begin_a_reply(caller)
    await caller.send("response.cancel")
    await require_cut_reply("client_cancelled", check, caller)
    await caller.send("response.cancel")
    await caller.until(f"error {NOT_ACTIVE}")


async def truncate_and_retrieve(check: Check, caller: Caller) -> None:
    item_id = await begin_a_reply(caller)
    await caller.until("response.done")
    place = {"item_id": item_id, "content_index": 0}
    await caller.send("conversation.item.truncate", **place, audio_end_ms=int(caller.audio_ms(item_id)) + 500)
    await caller.until("error invalid_value")
    await caller.send("conversation.item.truncate", **place, audio_end_ms=200)
    truncated = await caller.until("conversation.item.truncated")
    check.require((place | {"audio_end_ms": 200}).items() <= truncated.items(), f"it answered {truncated}")
    await caller.send("conversation.item.retrieve", item_id=item_id)
    item = (await caller.until("conversation.item.retrieved assistant"))["item"]
    check.require(item["id"] == item_id, f"it retrieved {item}")


async def second_response(check: Check, caller: Caller) -> None:
    await caller.set_up()
    await caller.type_line(REQUEST)
    await caller.until("response.created")
    await caller.send("response.create", event_id="second")
    error = (await caller.until(f"error {ACTIVE}"))["error"]
    check.require(error.get("event_id") == "second", f"the error does not name the request: {error}")
    await caller.until("response.done completed")


async def unknown_call_id(check: Check, caller: Caller) -> None:
    await caller.set_up()
    await caller.answer("call_never_made")
    await caller.until("error invalid_tool_call_id")
    await caller.type_line(REQUEST)
    await caller.until(CALL)
    check.require("conversation.item.added function_call_output" not in check.labels(), "it added the output")


async def cut_call(check: Check, caller: Caller) -> None:
    await caller.set_up()
    await caller.type_line(REQUEST)
    await caller.until("response.function_call_arguments.done")
    item = (await caller.until(CALL))["item"]
    check.require(item["status"] == "incomplete", f"the cut call is {item['status']}")
    await caller.until("response.done cancelled")


Script = Callable[[Check, Caller], Awaitable[None]]

# Each script, and the emulator's faults for it.
SCRIPTS: dict[str, tuple[Script, str]] = {
    "a typed round": (partial(typed_round, "audio"), ""),
    "a typed round in text": (partial(typed_round, "text"), ""),
    "a spoken round": (partial(spoken_round, PCM), ""),
    "a spoken round in mu-law": (partial(spoken_round, {"type": "audio/pcmu"}), ""),
    "a spoken round in A-law": (partial(spoken_round, {"type": "audio/pcma"}), ""),
    "barge-in": (barge_in, ""),
    "cancel": (cancel, ""),
    "truncate and retrieve": (truncate_and_retrieve, ""),
    "a second response": (second_response, ""),
    "an unknown call id": (unknown_call_id, ""),
    "a cut call": (cut_call, "cut_call = true"),
}
SCENARIO = f"""
name = "scripted"
provider = "openai"
tool = [{{ name = "book_slot" }}]
user = [{{ say = "{REQUEST}", wants = {{ slot = "tomorrow 3pm" }} }}]

[faults]
"""


async def scripted(script: Script, emulator_faults: str, check: Check) -> None:
    (check.folder / "scripted.toml").write_text(SCENARIO + emulator_faults)
    flags = ["--scenario", "scripted.toml"] if emulator_faults else []
    async with check.emulator(*flags) as upstream, upstream as socket:
        await script(check, Caller(socket, check.record))


async def of_the_check(check: Check) -> None:
    """A reader that took anything would make the rest pass for nothing."""
    truncate = {"type": "conversation.item.truncate", "item_id": "item", "content_index": 0}
    for sender, event in [
        ("client", {"type": "response.begin"}),
        ("client", truncate),
        ("client", truncate | {"audio_end_ms": "5"}),
        ("client", {"type": "session.update", "session": {"type": "realtime", "audio": {"inputs": {}}}}),
        ("client", {"type": "session.update", "session": {"type": "realtime", "id": "session"}}),
        ("client", {"type": "input_audio_buffer.append", "audio": "_-_-"}),
        ("server", {"type": "input_audio_buffer.cleared"}),
        ("server", {"type": "response.done", "event_id": "event", "response": {"state": "completed"}}),
    ]:
        check.require(list(faults(sender, json.dumps(event))), f"the reader took {event}")


async def main(binary: Path) -> int:
    async def attempt(name: str, test: Callable[[Check], Awaitable[None]]) -> Check:
        with tempfile.TemporaryDirectory() as folder:
            check = Check(name, binary, Path(folder))
            await check.finish(test(check), GIVE_UP_AFTER_S)
            return check

    checks = await asyncio.gather(
        attempt("the check itself", of_the_check),
        *(attempt(f"proxy: {name}", partial(through_proxy, *run)) for name, run in RUNS.items()),
        *(attempt(f"script: {name}", partial(scripted, *script)) for name, script in SCRIPTS.items()),
    )
    report(checks)
    totals = Counter(sender for check in checks for sender, _ in check.frames)
    print(f"{totals['client']} client frames, {totals['server']} emulator frames")
    return int(any(check.problems for check in checks))


if __name__ == "__main__":
    path = binary_argument("Check stoptest against the types of OpenAI's SDK.")
    sys.exit(asyncio.run(main(path)))
