"""An agent whose tool is its own, and is watched. With `--guarded`, the guard runs it."""

import asyncio
import sys
from collections.abc import Callable
from typing import Any

import stoptest
from google import genai
from google.genai import errors, live, types
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.genai import connect

MODEL = "gemini-3.8-live"
BOOK_SLOT = types.FunctionDeclaration(
    name="book_slot",
    parameters_json_schema={"type": "object", "properties": {"slot": {"type": "string"}}},
    behavior=types.Behavior.BLOCKING,
)
CONFIG = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    tools=[types.Tool(function_declarations=[BOOK_SLOT])],
    output_audio_transcription=types.AudioTranscriptionConfig(),
)
PREPARES = "--prepares" in sys.argv


@stoptest.watch
async def book_slot(slot: str) -> dict[str, str]:
    await asyncio.sleep(2)
    if PREPARES:
        await go_ahead()
    return {"status": "booked", "slot": slot}


async def answer(session: live.AsyncSession, call: types.FunctionCall) -> None:
    result = await book_slot(**(call.args or {}))
    response = types.FunctionResponse(id=call.id, name=call.name, response=result)
    await session.send_tool_response(function_responses=response)


async def main() -> None:
    client = genai.Client()
    if "--guarded" in sys.argv:
        tools: list[Callable[..., Any]] = [tool(book_slot, prepares=PREPARES)]
        connection = connect(Guard(), client, tools, model=MODEL, config=CONFIG)
    else:
        connection = client.aio.live.connect(model=MODEL, config=CONFIG)
    tasks = []
    try:
        async with connection as session:
            while True:  # receive() ends with each turn
                async for message in session.receive():
                    for call in (message.tool_call and message.tool_call.function_calls) or []:
                        tasks.append(asyncio.create_task(answer(session, call)))
    except errors.APIError as error:
        print("the connection ended:", error)


if __name__ == "__main__":
    asyncio.run(main())
