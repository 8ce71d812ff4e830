"""An agent on OpenAI Realtime that runs every call and answers it. It fails the stop test."""

import asyncio
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from openai import AsyncOpenAI
from openai.resources.realtime.realtime import AsyncRealtimeConnection
from openai.types.realtime import RealtimeConversationItemFunctionCall, RealtimeSessionCreateRequestParam
from websockets.exceptions import WebSocketException

MODEL = "gpt-realtime-2.1"
TOOLS = json.loads(Path(__file__).parents[1].joinpath("tools.json").read_text())
SESSION: RealtimeSessionCreateRequestParam = {
    "type": "realtime",
    "instructions": "You take bookings and payments with your tools. Keep your replies short.",
    "tools": [each | {"type": "function"} for each in TOOLS],
}
CONNECT_TRIES = 6

client = AsyncOpenAI()
backend = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)
tasks: set[asyncio.Task[None]] = set()


async def post(path: str, body: object = None, timeout: float | None = None) -> Any:
    return (await backend.post(path, json=body, timeout=timeout)).raise_for_status().json()


async def run(name: str, /, **args: Any) -> Any:
    return await post("/jobs", {"tool": name, "args": args})


FUNCTIONS = {each["name"]: partial(run, each["name"]) for each in TOOLS}


async def answer(connection: AsyncRealtimeConnection, call: RealtimeConversationItemFunctionCall) -> None:
    try:
        result = await FUNCTIONS[call.name](**json.loads(call.arguments))
    except (KeyError, ValueError, httpx2.HTTPError):
        result = {"error": "That did not work."}
    await connection.conversation.item.create(
        item={"type": "function_call_output", "call_id": call.call_id or "", "output": json.dumps(result)}
    )
    await connection.response.create()


async def converse(connection: AsyncRealtimeConnection) -> None:
    await connection.session.update(session=SESSION)
    async for event in connection:
        if event.type == "error":
            print("the server says:", event.error.message)
        elif event.type == "response.output_item.done" and event.item.type == "function_call":
            tasks.add(asyncio.create_task(answer(connection, event.item)))


async def main() -> None:
    # A session cannot be resumed, so each connection begins a new one.
    failures = 0
    while failures < CONNECT_TRIES:
        try:
            async with client.realtime.connect(model=MODEL) as connection:
                failures = 0
                await converse(connection)
        except (OSError, WebSocketException) as error:
            print("the connection ended:", error)
        failures += 1
        await asyncio.sleep(0.25 * failures)
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    asyncio.run(main())
