"""One Twilio media stream, in the model's terms: 16 kHz PCM from the caller, and 24 kHz PCM to them."""

import asyncio
import audioop
import base64
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect

# Ten seconds of the caller's voice may wait while the model's connection is down.
MOST_WAITING_FRAMES = 500


class Resampler:
    """Carries its state from one chunk to the next, so that they join with no click."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self.rates = source_rate, target_rate
        self.state: Any = None

    def __call__(self, pcm: bytes) -> bytes:
        pcm, self.state = audioop.ratecv(pcm, 2, 1, *self.rates, self.state)
        return pcm


class Line:
    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.stream_sid = ""
        self.voice: asyncio.Queue[bytes] = asyncio.Queue(MOST_WAITING_FRAMES)
        self.to_model = Resampler(8000, 16000)
        self.to_caller = Resampler(24000, 8000)
        self.chunks_sent = 0
        self.chunks_played = 0

    async def listen(self) -> None:
        """Fills `voice` until the caller hangs up."""
        async for message in self.socket.iter_json():
            match message["event"]:
                case "start":
                    self.stream_sid = message["start"]["streamSid"]
                case "media" if not self.voice.full():
                    mulaw = base64.b64decode(message["media"]["payload"])
                    self.voice.put_nowait(self.to_model(audioop.ulaw2lin(mulaw, 2)))
                case "mark":
                    self.chunks_played = int(message["mark"]["name"])
                case "stop":
                    return

    async def play(self, pcm: bytes) -> None:
        mulaw = audioop.lin2ulaw(self.to_caller(pcm), 2)
        self.chunks_sent += 1
        await self.send("media", media={"payload": base64.b64encode(mulaw).decode()})
        await self.send("mark", mark={"name": str(self.chunks_sent)})

    async def silence(self) -> None:
        if self.chunks_played < self.chunks_sent:
            await self.send("clear")

    async def send(self, event: str, **fields: object) -> None:
        with suppress(WebSocketDisconnect):  # listen() sees the hang-up too
            await self.socket.send_json({"event": event, "streamSid": self.stream_sid, **fields})
