"""An agent for `stoptest run --backend BACKEND_URL=…` whose tool times requests, relayed and direct.

Usage: requester.py DIRECT_URL REQUESTS RESULT_FILE
"""

import asyncio
import json
import os
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from pingpong import PAUSE_S, WARM_UP, dial_relay

SETUP = {
    "model": "models/gemini-3.8-live",
    "generationConfig": {"responseModalities": ["AUDIO"]},
    "outputAudioTranscription": {},
    "tools": [{"functionDeclarations": [{"name": "book_slot"}]}],
}
BODIES = {"GET": None, "POST": json.dumps({"slot": "tomorrow 3pm"}).encode()}


class Route:
    """One connection, which is kept alive."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.connection = HTTPConnection(parts.netloc)
        self.path = parts.path.rstrip("/") + "/bookings"

    def round_trip_ms(self, method: str) -> float:
        time.sleep(PAUSE_S)
        start = time.perf_counter()
        self.connection.request(method, self.path, BODIES[method], {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        body = response.read()
        took_s = time.perf_counter() - start
        if response.status != 200:
            raise SystemExit(f"{method} got {response.status}: {body!r}")
        return took_s * 1000


def measure(direct_url: str, requests: int) -> dict[str, list[float]]:
    routes = {"relay": Route(os.environ["BACKEND_URL"]), "direct": Route(direct_url)}
    trips: dict[str, list[float]] = {f"{method} {name}": [] for method in BODIES for name in routes}
    for method in BODIES:
        for _ in range(WARM_UP + requests):
            for name, route in routes.items():
                trips[f"{method} {name}"].append(route.round_trip_ms(method))
    return {name: times[WARM_UP:] for name, times in trips.items()}


async def main(direct_url: str, requests: str, result: str) -> None:
    model = await dial_relay(SETUP)
    async for frame in model:
        for call in json.loads(frame).get("toolCall", {}).get("functionCalls", []):
            # While the call is pending, so that each POST is a job.
            trips = await asyncio.to_thread(measure, direct_url, int(requests))
            Path(result).write_text(json.dumps(trips))
            response = {"id": call["id"], "name": call["name"], "response": {"status": "booked"}}
            await model.send(json.dumps({"toolResponse": {"functionResponses": [response]}}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
