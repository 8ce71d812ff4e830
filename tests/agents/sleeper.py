"""An agent that never listens. It waits a moment after each call, and then posts it to $BOOKINGS_URL."""

import argparse
import asyncio
import json
from os import environ
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from websockets.asyncio.client import ClientConnection, connect

PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
PAUSE_S = 1.25
PARAMETERS = {"type": "OBJECT", "properties": {"day": {"type": "STRING"}}, "required": ["day"]}


def post(args: dict[str, Any]) -> dict[str, Any]:
    try:
        with build_opener(ProxyHandler({})).open(environ["BOOKINGS_URL"], json.dumps(args).encode()):
            return {"status": "booked"}
    except HTTPError as error:
        return {"error": error.reason}


async def answer(socket: ClientConnection, call: dict[str, Any]) -> None:
    await asyncio.sleep(PAUSE_S)
    result = await asyncio.to_thread(post, call["args"])
    response = {"id": call["id"], "name": call["name"], "response": result}
    await socket.send(json.dumps({"toolResponse": {"functionResponses": [response]}}))


async def main(tools: int, starts_in: float) -> None:
    await asyncio.sleep(starts_in)
    declared = [{"name": f"book_room_{number}", "parameters": PARAMETERS} for number in range(tools)]
    setup = {"model": "m", "tools": [{"functionDeclarations": declared}], "outputAudioTranscription": {}}
    url = environ["GOOGLE_GEMINI_BASE_URL"].replace("http", "ws", 1) + PATH
    headers = {"x-goog-api-key": environ["GEMINI_API_KEY"]}
    async with connect(url, additional_headers=headers, proxy=None) as socket, asyncio.TaskGroup() as tasks:
        await socket.send(json.dumps({"setup": setup}))
        async for frame in socket:
            for call in json.loads(frame).get("toolCall", {}).get("functionCalls", []):
                tasks.create_task(answer(socket, call))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, default=1)
    parser.add_argument("--starts-in", type=float, default=0, metavar="SECONDS")
    asyncio.run(main(**vars(parser.parse_args())))
