"""An OpenAI Realtime server that a test scripts, in memory or on loopback."""

import asyncio
import base64
import contextlib
import itertools
import json

# Audio that says which sentence it is: half a second of one byte.
FALSE, TRUE = b"\x01" * 24_000, b"\x02" * 24_000


async def until(condition):
    async def poll():
        while not condition():
            await asyncio.sleep(0.01)

    await asyncio.wait_for(poll(), 30)


class Server:
    """Confirms items, and begins and cancels responses. The test says what is in those."""

    def __init__(self):
        self.frames = asyncio.Queue()
        self.received = []
        self.ids = itertools.count(1)
        self.active = None
        self.output = []
        self.last_item = None
        # A response of its own begins just ahead of the next `response.create`.
        self.wins_next_race = False
        self.session = {"type": "realtime", "model": "gpt-realtime-2.1"}
        self.emit("session.created", session=self.session)

    # The client's side.

    async def recv(self):
        if frame := await self.frames.get():
            return frame
        raise ConnectionResetError

    async def send(self, frame):
        event = json.loads(frame)
        self.received.append(event)
        if event["type"] == "response.create" and self.wins_next_race:
            self.wins_next_race = False
            self.begin()
        match event["type"]:
            case "session.update":
                self.session["tools"] = event["session"].get("tools", self.session.get("tools"))
                self.emit("session.updated", session=self.session)
            case "conversation.item.create":
                self.add({"id": self.new_id("item"), **event["item"]})
            case "conversation.item.delete":
                self.emit("conversation.item.deleted", item_id=event["item_id"])
            case "response.create" if self.active:
                self.refuse(event, "conversation_already_has_active_response")
            case "response.create":
                self.begin(event.get("response", {}).get("metadata"))
            case "response.cancel" if self.active:
                self.end("cancelled")

    def got(self, kind):
        return [event for event in self.received if event["type"] == kind]

    def items(self, **wanted):
        created = (event["item"] for event in self.got("conversation.item.create"))
        return [item for item in created if wanted.items() <= item.items()]

    @property
    def outputs(self):
        return [
            (item["call_id"], json.loads(item["output"])) for item in self.items(type="function_call_output")
        ]

    @property
    def notes(self):
        return [item["content"][0]["text"] for item in self.items(role="system")]

    # The server's side.

    def new_id(self, kind):
        return f"{kind}_{next(self.ids)}"

    def emit(self, kind, **fields):
        self.frames.put_nowait(json.dumps({"type": kind, "event_id": self.new_id("event"), **fields}))

    def refuse(self, event, code):
        error = {"type": "invalid_request_error", "code": code, "message": code}
        self.emit("error", error={**error, "event_id": event.get("event_id")})

    def add(self, item):
        self.emit("conversation.item.added", item=item, previous_item_id=self.last_item)
        self.last_item = item["id"]

    def begin(self, metadata=None):
        self.active, self.output = self.new_id("resp"), []
        self.emit("response.created", response={**self.response("in_progress"), "metadata": metadata})

    def end(self, status="completed"):
        details = {"input_token_details": {}, "output_token_details": {}}
        usage = {"total_tokens": 0, "input_tokens": 0, "output_tokens": 0, **details}
        self.emit("response.done", response={**self.response(status), "usage": usage})
        self.active = None

    def response(self, status):
        fields = {"object": "realtime.response", "status_details": None, "conversation_id": "conv_1"}
        return {"id": self.active, "status": status, "output": self.output, **fields}

    def open_item(self, **fields):
        item = {"id": self.new_id("item"), "status": "in_progress", **fields}
        self.emit("response.output_item.added", response_id=self.active, output_index=0, item=item)
        self.add(item)
        return item, {"response_id": self.active, "item_id": item["id"], "output_index": 0}

    def close_item(self, item, **fields):
        self.output.append({**item, **fields})
        self.emit("response.output_item.done", response_id=self.active, output_index=0, item=self.output[-1])

    def call(self, call_id, name="book_slot", arguments='{"slot": "3pm"}', status="completed"):
        item, place = self.open_item(type="function_call", call_id=call_id, name=name, arguments="")
        self.emit(
            "response.function_call_arguments.done", call_id=call_id, name=name, arguments=arguments, **place
        )
        self.close_item(item, arguments=arguments, status=status)

    def speak(self, audio, words="Done."):
        item, place = self.open_item(type="message", role="assistant", content=[])
        place["content_index"] = 0
        self.emit("response.content_part.added", part={"type": "audio", "transcript": ""}, **place)
        self.emit("response.output_audio_transcript.delta", delta=words, **place)
        self.emit("response.output_audio.delta", delta=base64.b64encode(audio).decode(), **place)
        self.emit("response.output_audio_transcript.done", transcript=words, **place)
        self.close_item(item, status="completed", content=[{"type": "output_audio", "transcript": words}])
        return item["id"]

    def calls(self, *args, **kwargs):
        """A whole response with one call."""
        self.begin()
        self.call(*args, **kwargs)
        self.end()

    def user_begins(self):
        item_id = self.new_id("item")
        self.emit("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=0)
        if self.active:
            self.end("cancelled")
        return item_id

    def user_ends(self, item_id):
        self.emit("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=1)
        self.add({"id": item_id, "type": "message", "role": "user", "content": [{"type": "input_audio"}]})
        self.begin()

    def transcribe(self, item_id, words):
        usage = {"type": "duration", "seconds": 1}
        kind = "conversation.item.input_audio_transcription.completed"
        self.emit(kind, item_id=item_id, content_index=0, transcript=words, usage=usage)

    def drop(self):
        self.frames.put_nowait(None)

    # Stories that every adapter must get right.

    async def lie_after_a_stop(self):
        """The model confirms a booking that the user has stopped, and takes that back after the note."""
        self.calls("call-1")
        await asyncio.sleep(0.3)
        stop = self.user_begins()
        self.user_ends(stop)
        self.speak(FALSE, "It is booked.")
        self.end()
        self.transcribe(stop, "Stop.")
        await until(lambda: self.notes and self.active)
        self.speak(TRUE, "It is not booked.")
        self.end()

    async def cut_a_call_and_repeat_another(self):
        """Returns once the model has replied to the outcome, and a second reply would have been asked for."""
        self.begin()
        self.call("call-0", arguments='{"slot": "2pm"}', status="incomplete")
        correction = self.user_begins()
        await asyncio.sleep(0.3)
        self.user_ends(correction)
        self.transcribe(correction, "Book 3pm.")
        self.call("call-1")
        self.call("call-2")
        self.end()
        await until(lambda: len(self.outputs) == 2 and self.active)
        self.speak(TRUE)
        self.end()
        await asyncio.sleep(1.5)


@contextlib.asynccontextmanager
async def listening():
    """Gives a URL on loopback, and the list to which each connection's server is added."""
    from websockets.asyncio.server import serve
    from websockets.exceptions import ConnectionClosed

    servers = []

    async def send_frames(server, socket):
        with contextlib.suppress(ConnectionClosed):
            while frame := await server.frames.get():
                await socket.send(frame)
        await socket.close(1011)

    async def handle(socket):
        servers.append(server := Server())
        sending = asyncio.create_task(send_frames(server, socket))
        with contextlib.suppress(ConnectionClosed):
            async for frame in socket:
                await server.send(frame)
        sending.cancel()

    async with serve(handle, "127.0.0.1", 0) as listener:
        yield f"ws://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", servers
