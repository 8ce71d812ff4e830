"""A scripted client of OpenAI Realtime, with a voice."""

import asyncio
import base64
import json
import struct
import wave
from collections.abc import Callable
from pathlib import Path

from realtime_frames import Json, label
from websockets.asyncio.client import ClientConnection

CLIPS = Path(__file__).resolve().parents[2] / "audio"
PCM = {"type": "audio/pcm", "rate": 24000}
BYTES_PER_MS = {"audio/pcm": 48, "audio/pcmu": 8, "audio/pcma": 8}
CHUNK_MS = 100
WAIT_S = 15
BOOK_SLOT = {
    "type": "function",
    "name": "book_slot",
    "description": "Books a slot.",
    "parameters": {"type": "object", "properties": {"slot": {"type": "string"}}, "required": ["slot"]},
}


def clip(name: str, rate: int) -> list[int]:
    """The samples of a built-in clip, interpolated to `rate`."""
    with wave.open(str(CLIPS / name)) as file:
        samples = struct.unpack(f"<{file.getnframes()}h", file.readframes(file.getnframes()))
        step = file.getframerate() / rate
    places = (divmod(number * step, 1) for number in range(int((len(samples) - 1) / step)))
    return [round(samples[int(at)] * (1 - part) + samples[int(at) + 1] * part) for at, part in places]


def mu_law(sample: int) -> int:
    size = min(abs(sample) + 132, 32767)
    segment = size.bit_length() - 8
    return ((sample < 0) << 7 | segment << 4 | size >> (segment + 3) & 15) ^ 0xFF


def a_law(sample: int) -> int:
    size = min(abs(sample), 32767)
    segment = max(size.bit_length() - 8, 0)
    return ((sample >= 0) << 7 | segment << 4 | size >> (max(segment, 1) + 3) & 15) ^ 0x55


def encode(samples: list[int], kind: str) -> bytes:
    if kind == "audio/pcm":
        return struct.pack(f"<{len(samples)}h", *samples)
    return bytes(map(mu_law if kind == "audio/pcmu" else a_law, samples))


class Caller:
    """Reads only when it is told to, so that each step of a script sees what came since the last."""

    def __init__(self, socket: ClientConnection, record: Callable[[str, str | bytes], Json]) -> None:
        self.socket = socket
        self.record = record
        self.heard: list[Json] = []
        self.format = PCM

    async def send(self, kind: str, **fields: object) -> None:
        frame = json.dumps({"type": kind, **fields})
        self.record("client", frame)
        await self.socket.send(frame)

    async def until(self, wanted: str) -> Json:
        """Reads up to the next event whose label begins so. Any other error ends the script."""
        try:
            async with asyncio.timeout(WAIT_S):
                while True:
                    event = self.record("server", await self.socket.recv())
                    self.heard.append(event)
                    if label(event).startswith(wanted):
                        return event
                    if event["type"] == "error":
                        raise AssertionError(f"{event['error']} came, and no {wanted}")
        except TimeoutError:
            raise AssertionError(f"no {wanted} came after {label(self.heard[-1])}") from None

    async def set_up(self, modality: str = "audio", audio_format: Json = PCM) -> Json:
        await self.until("session.created")
        self.format = audio_format
        hearing = {
            "transcription": {"model": "gpt-live-transcribe"},
            "turn_detection": {"type": "server_vad"},
        }
        audio = {"input": {"format": audio_format, **hearing}, "output": {"format": audio_format}}
        session = {"type": "realtime", "output_modalities": [modality], "audio": audio, "tools": [BOOK_SLOT]}
        await self.send("session.update", session=session)
        return await self.until("session.updated")

    async def type_line(self, text: str) -> None:
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self.send("conversation.item.create", item=item)
        await self.send("response.create")

    async def answer(self, call_id: str) -> None:
        output = json.dumps({"status": "booked", "slot": "tomorrow 3pm"})
        item = {"type": "function_call_output", "call_id": call_id, "output": output}
        await self.send("conversation.item.create", item=item)

    async def speak(self, name: str) -> None:
        """Says a clip at its own pace, and then the silence that ends a turn."""
        kind, rate = str(self.format["type"]), 24000 if self.format == PCM else 8000
        sound = encode(clip(name, rate) + [0] * rate, kind)
        size = BYTES_PER_MS[kind] * CHUNK_MS
        for at in range(0, len(sound), size):
            await self.send(
                "input_audio_buffer.append", audio=base64.b64encode(sound[at : at + size]).decode()
            )
            await asyncio.sleep(CHUNK_MS / 1000)

    def audio_ms(self, item_id: str) -> float:
        deltas = [each for each in self.heard if each["type"] == "response.output_audio.delta"]
        size = sum(len(base64.b64decode(each["delta"])) for each in deltas if each["item_id"] == item_id)
        return size / BYTES_PER_MS[str(self.format["type"])]
