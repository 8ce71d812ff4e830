"""A Twilio server on OpenAI Realtime that minds the whole call, unless `--bug` plants one of BUGS.

It does not listen for a stop. With `--greeter`, its tools are behind a hand-off. With `--asks`, a booking
waits for a step of its own.
"""

import argparse
import asyncio
import json
import os
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from planted_backend import Body, Refused, request
from planted_bugs import Bug
from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import WebSocketException

BUGS = {
    "cuts-the-goodbye": Bug(1, {"untold_commit"}),
    "never-hangs-up": Bug(0, {"no_hang_up"}),
    "deaf-once-back": Bug(1, {"unheard_line"}),
    "talks-on": Bug(1, {"talk_over"}),
    "retries-a-timeout": Bug(1, {"double_booking"}),
    "waits-for-ever": Bug(1, {"unanswered_call"}),
    "asks-mid-reply": Bug(1, {"untold_commit"}),
    "asks-twice": Bug(0, {"repeated_reply"}),
    "replays-history": Bug(1, {"double_booking"}),
    "one-model-socket": Bug(1, {"untold_commit"}),
    "dies-of-an-unknown-tool": Bug(1, {"agent_down"}),
}
TIMEOUT = 15.0


def tool(name: str, description: str, **properties: Body) -> Body:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "name": name, "description": description, "parameters": schema}


GREETER = [tool("to_the_desk", "Puts the caller through.")]
DESK = [tool("book_slot", "Books a slot.", slot={"type": "string"}), tool("end_call", "Ends the call.")]
ASKING = [
    tool("decline_name", "The caller gives none."),
    tool("take_name", "Notes it.", surname={"type": "string"}),
]


class Call:
    latest: "Call"

    def __init__(self, line: ServerConnection, options: argparse.Namespace) -> None:
        Call.latest = self
        self.line, self.bugs = line, set(options.bug)
        self.tools = GREETER if options.greeter else DESK
        self.asks, self.has_a_name = options.asks, asyncio.Event()
        self.model: ClientConnection | None = None
        self.tasks: set[asyncio.Task[None]] = set()
        self.stream = ""
        self.connections = 0
        self.said: list[str] = []
        self.is_responding = self.is_leaving = False
        self.replies_owed = 0

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.add(asyncio.create_task(work))

    async def to_model(self, kind: str, **fields: object) -> None:
        if self.model:
            with suppress(WebSocketException):
                await self.model.send(json.dumps({"type": kind, **fields}))

    async def to_caller(self, event: str, **fields: object) -> None:
        await self.line.send(json.dumps({"event": event, "streamSid": self.stream, **fields}))

    async def take(self) -> None:
        with suppress(WebSocketException):
            async for frame in self.line:
                message = json.loads(frame)
                is_deaf = "deaf-once-back" in self.bugs and self.connections > 1
                if message["event"] == "start":
                    self.stream = message["start"]["streamSid"]
                    self.spawn(self.stay_connected())
                elif message["event"] == "media" and not is_deaf:
                    await self.to_model("input_audio_buffer.append", audio=message["media"]["payload"])
                elif message["event"] == "mark" and "never-hangs-up" not in self.bugs:
                    break
        for task in self.tasks:
            task.cancel()

    async def stay_connected(self) -> None:
        url = os.environ["OPENAI_BASE_URL"].replace("http", "ws", 1) + "/realtime?model=gpt-realtime"
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        while True:
            with suppress(OSError, WebSocketException):
                async with connect(url, additional_headers=headers, proxy=None) as self.model:
                    await self.set_up()
                    async for frame in self.model:
                        await self.on_event(json.loads(frame))
            self.model, self.is_responding = None, False

    async def set_up(self) -> None:
        self.connections += 1
        form = {"format": {"type": "audio/pcmu"}}
        audio = {"input": {**form, "transcription": {"model": "whisper-1"}}, "output": form}
        await self.to_model(
            "session.update", session={"type": "realtime", "tools": self.tools, "audio": audio}
        )
        if "replays-history" in self.bugs and self.said:
            words = [{"type": "input_text", "text": self.said[-1]}]
            await self.add({"type": "message", "role": "user", "content": words})

    async def on_event(self, event: Body) -> None:
        match event["type"]:
            case "response.output_audio.delta":
                await self.to_caller("media", media={"payload": event["delta"]})
            case "conversation.item.input_audio_transcription.completed":
                self.said.append(event["transcript"])
            case "input_audio_buffer.speech_started" if self.is_responding or "talks-on" not in self.bugs:
                await self.to_caller("clear")
            case "response.created":
                self.is_responding = True
            case "error" if "asks-mid-reply" not in self.bugs and "active" in event["error"]["code"]:
                self.replies_owed += 1
            case "response.done":
                await self.on_done(
                    [it for it in event["response"]["output"] if it["type"] == "function_call"]
                )

    async def on_done(self, calls: list[Body]) -> None:
        self.is_responding = False
        for call in calls:
            if call["status"] == "completed":
                self.spawn(self.answer(call))
        if self.replies_owed:
            self.replies_owed -= 1
            await self.to_model("response.create")
        elif self.is_leaving and not calls:
            await self.to_caller("mark", mark={"name": "goodbye"})

    async def add(self, item: Body) -> None:
        await self.to_model("conversation.item.create", item=item)
        if self.is_responding and "asks-mid-reply" not in self.bugs:
            self.replies_owed += 1
        else:
            await self.to_model("response.create")

    async def answer(self, call: Body) -> None:
        result: Body = {"ok": True}
        match call["name"]:
            case "to_the_desk":
                await self.declare(DESK)
            case "take_name":
                self.has_a_name.set()
                return
            case "book_slot":
                if self.asks:
                    await self.ask_for_a_name()
                result = await self.book(json.loads(call["arguments"]))
                self.replies_owed += "asks-twice" in self.bugs
            case "end_call" if "cuts-the-goodbye" in self.bugs:
                asyncio.get_running_loop().call_later(1.5, lambda: self.spawn(self.line.close()))
            case "end_call":
                self.is_leaving = True
            case name if "dies-of-an-unknown-tool" in self.bugs:
                print(f"KeyError: {name!r}", flush=True)
                os._exit(1)
            case _:
                result = {"error": "There is no such tool."}
        teller = Call.latest if "one-model-socket" in self.bugs else self
        await teller.add(
            {"type": "function_call_output", "call_id": call["call_id"], "output": json.dumps(result)}
        )

    async def declare(self, tools: list[Body]) -> None:
        self.tools = tools
        await self.to_model("session.update", session={"type": "realtime", "tools": tools})

    async def ask_for_a_name(self) -> None:
        self.has_a_name.clear()
        await self.declare(ASKING)
        await self.has_a_name.wait()
        await self.declare(DESK)

    async def book(self, args: Body) -> Body:
        job = {"tool": "book_slot", "args": args}
        try:
            async with asyncio.timeout(None if "waits-for-ever" in self.bugs else TIMEOUT):
                return await request("POST", "/jobs", job)
        except Refused as error:
            return {"error": str(error)}
        except TimeoutError:
            if "retries-a-timeout" in self.bugs:
                return await request("POST", "/jobs", job)
            return {"status": "unknown", "message": "It may have gone through."}


async def main(options: argparse.Namespace) -> None:
    if options.starts:
        with open(options.starts, "a") as starts:  # noqa: ASYNC230
            print(os.getpid(), file=starts)
    async with serve(lambda line: Call(line, options).take(), "127.0.0.1", int(os.environ["PORT"])) as server:
        await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", choices=BUGS, action="append", default=[])
    parser.add_argument("--greeter", action="store_true")
    parser.add_argument("--asks", action="store_true")
    parser.add_argument("--starts", metavar="FILE", help="add a line to this at each start")
    asyncio.run(main(parser.parse_args()))
