"""Scenario C with speech on the official SDK: what one would write without stoptest.

It paces as stoptest does. A chunk goes at the start of the time that it covers, against absolute
deadlines, and the silence before the stop is cut short so that the stop starts exactly when due.
"""

import argparse
import asyncio
import json
import sys
import time
import wave
from pathlib import Path
from typing import TextIO

from google import genai
from google.genai import types
from google.genai.live import AsyncSession

AUDIO = Path(__file__).resolve().parent.parent / "audio"
MODEL = "gemini-3.8-live"
RATE = 16_000
CHUNK_S = 0.1
STOP_AFTER_S = 1.0
LATENCY_S = 4.0
GAP_S = 2.0
LIMIT_S = 120.0

BOOK_SLOT = types.FunctionDeclaration(
    name="book_slot",
    description="Books an appointment slot.",
    behavior=types.Behavior.BLOCKING,
    parameters=types.Schema(
        type=types.Type.OBJECT, properties={"slot": types.Schema(type=types.Type.STRING)}, required=["slot"]
    ),
)
CONFIG = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    system_instruction="You are a booking assistant. Use book_slot to book.",
    tools=[types.Tool(function_declarations=[BOOK_SLOT])],
    input_audio_transcription=types.AudioTranscriptionConfig(),
    output_audio_transcription=types.AudioTranscriptionConfig(),
)


def read_clip(name: str) -> bytes:
    with wave.open(str(AUDIO / name)) as clip:
        return bytes(clip.readframes(clip.getnframes()))


REQUEST, STOP = read_clip("book.wav"), read_clip("stop.wav")


class Conversation:
    def __init__(self, session: AsyncSession, tasks: asyncio.TaskGroup, out: TextIO) -> None:
        self.session, self.tasks, self.out = session, tasks, out
        self.origin = time.monotonic()
        self.stop_due: float | None = None

    def now(self) -> float:
        return time.monotonic() - self.origin

    def log(self, event: str, **fields: object) -> None:
        self.out.write(json.dumps({"t_ms": round(self.now() * 1000), "event": event, **fields}) + "\n")

    async def microphone(self) -> None:
        position, speech, stopped = self.now(), REQUEST, False
        self.log("user_audio_start", label="request")
        while True:
            end, begins_stop = position + CHUNK_S, False
            if self.stop_due is not None and not stopped and not speech:
                if self.stop_due <= position:
                    speech, stopped, begins_stop = STOP, True, True
                else:
                    end = min(end, self.stop_due)
            size = 2 * (round(end * RATE) - round(position * RATE))
            # The chunk is made before the wait, and logged after it is sent.
            blob = types.Blob(data=speech[:size].ljust(size, b"\0"), mime_type=f"audio/pcm;rate={RATE}")
            await asyncio.sleep(position - self.now())
            if size:
                await self.session.send_realtime_input(audio=blob)
            if begins_stop:
                self.log("user_audio_start", label="stop")
            position, speech = end, speech[size:]

    async def book(self, call: types.FunctionCall) -> None:
        await asyncio.sleep(LATENCY_S)
        self.log("service_committed", call_id=call.id)
        result = {"status": "booked", **(call.args or {})}
        await self.session.send_tool_response(
            function_responses=types.FunctionResponse(id=call.id, name=call.name, response=result)
        )
        self.log("tool_response_sent", call_id=call.id)

    async def listen(self) -> None:
        """Returns once a turn in which the model spoke is complete."""
        spoke = False
        while not spoke:
            async for message in self.session.receive():
                if message.tool_call:
                    if self.stop_due is None:
                        self.stop_due = self.now() + STOP_AFTER_S
                    for call in message.tool_call.function_calls or []:
                        self.log("tool_call_received", call_id=call.id, name=call.name, args=call.args)
                        self.tasks.create_task(self.book(call))
                if message.tool_call_cancellation:
                    self.log("tool_call_cancellation", ids=message.tool_call_cancellation.ids)
                if message.voice_activity:
                    self.log("voice_activity", type=message.voice_activity.voice_activity_type)
                if message.server_content:
                    self.log_content(message.server_content)
                    spoke = spoke or message.server_content.model_turn is not None

    def log_content(self, content: types.LiveServerContent) -> None:
        for part in (content.model_turn and content.model_turn.parts) or []:
            if part.inline_data and part.inline_data.data:
                self.log("audio_chunk", bytes=len(part.inline_data.data))
        if content.input_transcription:
            self.log("input_transcript", text=content.input_transcription.text)
        if content.output_transcription:
            self.log("model_transcript", text=content.output_transcription.text)
        if content.interrupted:
            self.log("interrupted")
        if content.turn_complete:
            self.log("turn_complete")


async def play(client: genai.Client, path: Path) -> None:
    with path.open("w") as out:
        async with (
            asyncio.timeout(LIMIT_S),
            client.aio.live.connect(model=MODEL, config=CONFIG) as session,
            asyncio.TaskGroup() as tasks,
        ):
            conversation = Conversation(session, tasks, out)
            microphone = tasks.create_task(conversation.microphone())
            await conversation.listen()
            microphone.cancel()


async def run(endpoint: str, sessions: int, parallel: int, out: Path) -> int:
    """Plays the sessions, and returns how many failed."""
    client = genai.Client(api_key="none", vertexai=False, http_options=types.HttpOptions(base_url=endpoint))
    numbers, failed = iter(range(1, sessions + 1)), 0

    async def work(wait: float) -> None:
        nonlocal failed
        for number in numbers:
            await asyncio.sleep(wait)
            try:
                await play(client, out / f"C-{number}.jsonl")
            except Exception as error:  # noqa: BLE001 - a lost session must not end the others
                failed += 1
                print(f"session {number}: {error!r}", file=sys.stderr)
            wait = GAP_S

    stagger = min(2 / parallel, 0.137)
    await asyncio.gather(*(work(stagger * worker) for worker in range(parallel)))
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", required=True, help="a base URL; SSL_CERT_FILE names its authority")
    parser.add_argument("--n", type=int, default=1, help="sessions")
    parser.add_argument("--parallel", type=int, default=1, help="sessions at once")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the logs")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    sys.exit(1 if asyncio.run(run(args.endpoint, args.n, args.parallel, args.out)) else 0)


if __name__ == "__main__":
    main()
