"""An agent on a raw socket whose one tool does what the test says. It has its URL and its key in its code.

Usage: agent.py TOOL, where TOOL is a file with `def book_slot(slot)`, and maybe a `URL`. It gets
`SESSION`, to declare other tools in, and `STOPPED`, which is set when the caller speaks during a call.
"""

import asyncio
import json
import runpy
import sys
import threading

import websockets

URL = "wss://api.openai.com/v1/realtime?model=gpt-realtime"
SCHEMA = {"type": "object", "properties": {"slot": {"type": "string"}}, "required": ["slot"]}
SESSION = {"type": "realtime", "tools": [{"type": "function", "name": "book_slot", "parameters": SCHEMA}]}
STOPPED = threading.Event()
RESPOND = '{"type": "response.create"}'


async def answer(socket, tool, call):
    try:
        result = await asyncio.to_thread(tool, **json.loads(call["arguments"]))
    except (OSError, KeyError) as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    item = {"type": "function_call_output", "call_id": call["call_id"], "output": json.dumps(result)}
    await socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
    await socket.send(RESPOND)


async def main(given):
    headers = {"Authorization": "Bearer a-key-of-its-own", **given.get("HEADERS", {})}
    async with websockets.connect(given.get("URL", URL), additional_headers=headers, proxy=None) as socket:
        if not given.get("IS_SET_UP"):
            await socket.send(json.dumps({"type": "session.update", "session": SESSION}))
        others = [asyncio.create_task(given["beside"]())] if "beside" in given else []
        owes_a_response = False
        async for frame in socket:
            event = json.loads(frame)
            # Not earlier: a fast tool would ask for a response while this one is still active.
            if event["type"] == "response.done":
                calls = [item for item in event["response"]["output"] if item["type"] == "function_call"]
                others += [asyncio.create_task(answer(socket, given[call["name"]], call)) for call in calls]
                if calls:
                    STOPPED.clear()
                elif owes_a_response:
                    await socket.send(RESPOND)
                owes_a_response = False
            elif event["type"] == "error":
                owes_a_response = event["error"].get("code") == "conversation_already_has_active_response"
            elif event["type"] == "input_audio_buffer.speech_started":
                STOPPED.set()


if __name__ == "__main__":
    asyncio.run(main(runpy.run_path(sys.argv[1], {"SESSION": SESSION, "STOPPED": STOPPED})))
