"""naive.py with the guard, which runs and answers its calls. It passes the stop test."""

import asyncio
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from openai import AsyncOpenAI
from openai.resources.realtime.realtime import AsyncRealtimeConnection
from openai.types.realtime import RealtimeSessionCreateRequestParam
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.openai import connect
from websockets.exceptions import WebSocketException

MODEL = "gpt-realtime-2.1"
TOOLS = json.loads(Path(__file__).parents[1].joinpath("tools.json").read_text())
SESSION: RealtimeSessionCreateRequestParam = {
    "type": "realtime",
    "instructions": "You take bookings and payments with your tools. Keep your replies short.",
    "tools": [each | {"type": "function"} for each in TOOLS],
}
CONNECT_TRIES = 6
READS = {"list_slots", "find_tables", "find_openings"}
UNDO = {"release": "reserve", "cancel_table": "book_table", "cancel_visit": "book_visit"}

guard = Guard()
client = AsyncOpenAI()
backend = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)


async def post(path: str, body: object = None, timeout: float | None = None) -> Any:
    return (await backend.post(path, json=body, timeout=timeout)).raise_for_status().json()


async def run(name: str, /, **args: Any) -> Any:
    job = await post("/jobs", {"tool": name, "args": args, "hold": True})
    await go_ahead(otherwise=lambda: backend.delete(f"/jobs/{job['job_id']}"))
    return await post(f"/jobs/{job['job_id']}/commit", timeout=3)


FUNCTIONS = {each["name"]: partial(run, each["name"]) for each in TOOLS}
MARKED = [tool(f, name=n, prepares=True, read=n in READS, undoes=UNDO.get(n)) for n, f in FUNCTIONS.items()]


async def converse(connection: AsyncRealtimeConnection) -> None:
    await connection.session.update(session=SESSION)
    async for event in connection:
        if event.type == "error":
            print("the server says:", event.error.message)


async def main() -> None:
    # A session cannot be resumed, so each connection begins a new one.
    failures = 0
    while failures < CONNECT_TRIES:
        try:
            async with connect(guard, client, MARKED, model=MODEL) as connection:
                failures = 0
                await converse(connection)
        except (OSError, WebSocketException) as error:
            print("the connection ended:", error)
        failures += 1
        await asyncio.sleep(0.25 * failures)
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    asyncio.run(main())
