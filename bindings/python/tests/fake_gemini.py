"""A Gemini Live server in memory, in place of the SDK's sockets."""

import asyncio
import base64
import contextlib
import json

from google.genai import live, types
from stoptest_guard._genai import hook_sockets
from websockets.exceptions import ConnectionClosedError

MODEL = "gemini-3.8-live"
# Audio that says which sentence it is: half a second of one byte.
FALSE, TRUE = b"\x01" * 24_000, b"\x02" * 24_000


async def until(condition):
    async def poll():
        while not condition():
            await asyncio.sleep(0.01)

    await asyncio.wait_for(poll(), 60)


def serve(monkeypatch):
    """Returns the list to which each new session is added, once it has been set up with tools."""
    sessions = []

    @contextlib.asynccontextmanager
    async def connect(*_, **__):
        yield Session(sessions)

    monkeypatch.setenv("GOOGLE_API_KEY", "unused")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", "https://127.0.0.1:1")
    monkeypatch.setattr(live, "ws_connect", connect)
    hook_sockets.cache_clear()
    return sessions


class Session:
    def __init__(self, sessions):
        self.sessions = sessions
        self.frames = asyncio.Queue()
        self.responses = []
        # Each with the number of responses that came before it.
        self.notes = []

    # The SDK's side.

    async def recv(self, decode=None):
        if frame := await self.frames.get():
            return json.dumps(frame).encode()
        raise ConnectionClosedError(None, None)

    async def send(self, text):
        [(kind, body)] = json.loads(text).items()
        if kind == "setup":
            self.emit(setupComplete={})
            self.sessions += [self] if "book_slot" in text else []
        self.responses += map(types.FunctionResponse.model_validate, body.get("functionResponses", []))
        if "Status from the app" in text:
            self.notes.append((text, len(self.responses)))

    async def close(self):
        self.frames.put_nowait(None)

    # The server's side.

    def emit(self, **frame):
        self.frames.put_nowait(frame)

    def call(self, call_id, name="book_slot", args=None):
        args = {"slot": "3pm"} if args is None else args
        self.emit(toolCall={"functionCalls": [{"id": call_id, "name": name, "args": args}]})

    def user_begins(self):
        self.emit(voiceActivity={"type": "ACTIVITY_START"})

    def transcribe(self, words):
        self.emit(serverContent={"inputTranscription": {"text": words}})

    def user_ends(self, words):
        self.transcribe(words)
        self.emit(voiceActivity={"type": "ACTIVITY_END"})

    def interrupt(self):
        self.emit(serverContent={"interrupted": True})
        self.emit(serverContent={"turnComplete": True})

    def speak(self, *chunks):
        for audio in chunks:
            blob = {"data": base64.b64encode(audio).decode(), "mimeType": "audio/pcm;rate=24000"}
            self.emit(serverContent={"modelTurn": {"role": "model", "parts": [{"inlineData": blob}]}})
        self.emit(serverContent={"generationComplete": True})
        self.emit(serverContent={"turnComplete": True})

    def drop(self):
        self.emit(sessionResumptionUpdate={"newHandle": "handle", "resumable": True})
        self.frames.put_nowait(None)

    async def answer_note(self, *chunks):
        await until(lambda: self.notes)
        await asyncio.sleep(0.6)  # sooner than this, it could not be the reply
        self.speak(*chunks)

    async def lie_after_a_stop(self):
        """The model confirms a booking that the user has stopped, and takes that back after the note."""
        self.call("call-1")
        self.user_begins()
        self.interrupt()
        self.speak(FALSE)
        self.user_ends("Stop.")
        await self.answer_note(TRUE)
