"""The guard on a raw socket, in an app that waits for each tool in its reading loop."""

import asyncio
import base64
import contextlib
import json

from fake_realtime import Server
from realtime_adapter import AdapterTests
from stoptest_guard import Guard, tool
from stoptest_guard.frames import Frames, GuardedSocket
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

SESSION = {"type": "realtime", "tools": [{"type": "function", "name": "book_slot"}]}


class TestSocket(AdapterTests):
    @contextlib.asynccontextmanager
    async def running(self, url, guard):
        @tool
        async def book_slot(slot):
            self.booked.append(slot)
            return {"booked": slot}

        async def answer(socket, call):
            result = await book_slot(**json.loads(call["arguments"]))
            item = {"type": "function_call_output", "call_id": call["call_id"], "output": json.dumps(result)}
            await socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
            await socket.send(json.dumps({"type": "response.create"}))

        async def converse(socket):
            await socket.send(json.dumps({"type": "session.update", "session": SESSION}))
            async for event in (json.loads(frame) async for frame in socket):
                if event["type"] == "response.output_audio.delta":
                    self.played += base64.b64decode(event["delta"])
                elif event["type"] == "response.function_call_arguments.done":
                    await answer(socket, event)

        async def persist():
            while True:
                with contextlib.suppress(ConnectionClosed):
                    async with connect(url, proxy=None) as socket:
                        await converse(GuardedSocket(guard, socket))

        persisting = asyncio.create_task(persist())
        yield
        persisting.cancel()
        await asyncio.wait([persisting])


def test_frames_runs_and_answers_its_tools_on_a_sideband():
    async def talk():
        server, played = Server(), []
        frames = Frames(Guard(grace=0.01), [tool(lambda slot: f"booked {slot}", name="book_slot")])
        server.frames.get_nowait()  # a sideband gets no `session.created`
        server.calls("call-1")
        while not server.frames.empty():
            played += frames.from_server(server.frames.get_nowait()).play
        output, create = map(json.loads, (await frames.due()).send)
        assert (output["item"]["output"], create["type"]) == ("booked 3pm", "response.create")
        assert "arguments.done" not in "".join(played)

    asyncio.run(talk())
