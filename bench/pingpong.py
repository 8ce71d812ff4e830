"""An agent for `stoptest run --app` that times round trips to the echo server, relayed and direct.

Usage: pingpong.py SERVER_URL SERVER_CA FRAMES RESULT_FILE. With an empty URL, all are relayed.
"""

import asyncio
import base64
import json
import os
import ssl
import sys
import time
import urllib.request
from pathlib import Path

from websockets.asyncio.client import ClientConnection, connect

LIVE_PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
WARM_UP = 50
# Each frame finds the relay asleep, as it does in a conversation.
PAUSE_S = 0.003
# The echoes are one long turn of the model's, which has to follow the user's one utterance.
UTTERANCE_OVER_S = 4.5
CHUNK = json.dumps(
    {
        "realtimeInput": {
            "audio": {"data": base64.b64encode(os.urandom(3200)).decode(), "mimeType": "audio/pcm;rate=16000"}
        }
    }
)
ECHO_SETUP = {"model": "models/echo", "outputAudioTranscription": {}}


async def dial(base_url: str, ca: str, key: str, setup: object) -> ClientConnection:
    socket = await connect(
        base_url.replace("https:", "wss:").rstrip("/") + LIVE_PATH,
        ssl=ssl.create_default_context(cafile=ca),
        additional_headers={"x-goog-api-key": key},
        compression=None,
        proxy=None,
    )
    await socket.send(json.dumps({"setup": setup}))
    await socket.recv()
    return socket


async def dial_relay(setup: object) -> ClientConnection:
    url, ca, key = (
        os.environ[name] for name in ("GOOGLE_GEMINI_BASE_URL", "SSL_CERT_FILE", "GEMINI_API_KEY")
    )
    return await dial(url, ca, key, setup)


async def round_trip_ms(socket: ClientConnection) -> float:
    await asyncio.sleep(PAUSE_S)
    start = time.perf_counter()
    await socket.send(CHUNK)
    await socket.recv()
    return (time.perf_counter() - start) * 1000


async def main(server: str, server_ca: str, frames: str, result: str) -> None:
    relay = await dial_relay(ECHO_SETUP)
    direct = await dial(server, server_ca, "none", ECHO_SETUP) if server else relay
    # The session starts once the microphone is open. What it says fits in the socket's buffer, unread.
    with await asyncio.to_thread(urllib.request.urlopen, os.environ["STOPTEST_URL"] + "/mic"):
        await asyncio.sleep(UTTERANCE_OVER_S)
        trips: dict[str, list[float]] = {"relay": [], "direct": []}
        for _ in range(WARM_UP + int(frames)):
            trips["relay"].append(await round_trip_ms(relay))
            trips["direct"].append(await round_trip_ms(direct))
        Path(result).write_text(json.dumps({route: times[WARM_UP:] for route, times in trips.items()}))
        if server:
            await direct.close()
        await relay.send(json.dumps({"realtimeInput": {"audioStreamEnd": True}}))
        async for _message in relay:
            pass


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
