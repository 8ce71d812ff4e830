"""A Gemini Live server in memory, in place of the SDK's connections."""

import asyncio
import contextlib

from google.genai import errors, live, types

MODEL = "gemini-3.8-live"
# Audio that says which sentence it is: half a second of one byte.
FALSE, TRUE = b"\x01" * 24_000, b"\x02" * 24_000


async def until(condition):
    async def poll():
        while not condition():
            await asyncio.sleep(0.01)

    await asyncio.wait_for(poll(), 60)


def serve(monkeypatch):
    """Returns the list to which each new session is added."""
    sessions = []

    @contextlib.asynccontextmanager
    async def connect(_live, *, model, config):
        sessions.append(Session())
        yield sessions[-1]

    monkeypatch.setenv("GOOGLE_API_KEY", "unused")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", "https://127.0.0.1:1")
    monkeypatch.setattr(live.AsyncLive, "connect", connect)
    return sessions


class Session:
    session_id = None

    def __init__(self):
        self.messages = asyncio.Queue()
        self.responses = []
        # Each with the number of responses that came before it.
        self.texts = []

    # The SDK's side.

    async def receive(self):
        while message := await self.messages.get():
            yield message
        raise errors.APIError(1006, {})

    async def send_tool_response(self, *, function_responses):
        self.responses += function_responses if isinstance(function_responses, list) else [function_responses]

    async def send_realtime_input(self, *, text=None, **_):
        if text:
            self.texts.append((text, len(self.responses)))

    async def send_client_content(self, **_):
        pass

    async def close(self):
        pass

    # The server's side.

    def emit(self, **fields):
        self.messages.put_nowait(types.LiveServerMessage(**fields))

    def call(self, call_id, name="book_slot", slot="3pm"):
        self.emit(tool_call={"function_calls": [{"id": call_id, "name": name, "args": {"slot": slot}}]})

    def user_begins(self):
        self.emit(voice_activity={"voice_activity_type": "ACTIVITY_START"})

    def user_ends(self, words):
        self.emit(server_content={"input_transcription": {"text": words}})
        self.emit(voice_activity={"voice_activity_type": "ACTIVITY_END"})

    def interrupt(self):
        self.emit(server_content={"interrupted": True})
        self.emit(server_content={"turn_complete": True})

    def speak(self, audio):
        part = {"inline_data": {"data": audio, "mime_type": "audio/pcm;rate=24000"}}
        self.emit(server_content={"model_turn": {"role": "model", "parts": [part]}})
        self.emit(server_content={"generation_complete": True})
        self.emit(server_content={"turn_complete": True})

    def drop(self):
        self.emit(session_resumption_update={"new_handle": "handle", "resumable": True})
        self.messages.put_nowait(None)

    async def lie_after_a_stop(self):
        """The model confirms a booking that the user has stopped, and takes that back after the note."""
        self.call("call-1")
        self.user_begins()
        self.interrupt()
        self.speak(FALSE)
        self.user_ends("Stop.")
        await until(lambda: self.texts)
        self.interrupt()
        self.speak(TRUE)
