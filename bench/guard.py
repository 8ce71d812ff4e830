"""Measures the Python guard over a conversation, and prints JSON. The argument is its number of turns."""

import asyncio
import base64
import json
import sys
from collections.abc import Callable
from time import perf_counter

from stoptest_guard import Guard, Link, go_ahead, tool

LINES = ["Book me 3pm tomorrow, please.", "Uh-huh, okay.", "What should I bring?", "Actually, stop."]
# A reply of three seconds comes in about this many pieces.
PIECES = 10
TURNS_EACH = 25
FRAME_BYTES = 4800  # 100 ms
QUICK_JOB_S = 0.2
SLOW_JOB_S = 2.0


class Silent(Link):
    def send_note(self, text: str) -> None:
        pass


@tool(prepares=True)
async def book_slot(slot: str, prepares_for: float) -> float:
    """Returns how long it waited for the guard's word."""
    await asyncio.sleep(prepares_for)
    prepared_at = perf_counter()
    await go_ahead()
    return perf_counter() - prepared_at


async def time_events(turns: int) -> list[float]:
    """The seconds that each event took. Every turn has a line of the user's, a call and a reply."""
    guard = Guard(grace=0)
    guard.attach(Silent())
    times = []

    def timed(report: Callable[..., None], *text: str) -> None:
        began = perf_counter()
        report(*text)
        times.append(perf_counter() - began)

    for turn in range(turns):
        timed(guard.speech_started)
        timed(guard.transcript, LINES[turn % len(LINES)])
        timed(guard.speech_ended)
        # In a real conversation, about two requests are recent enough for a line to be about them.
        await book_slot(f"tomorrow {3 + turn % 2}pm", 0)
        for _ in range(PIECES):
            timed(guard.model_spoke, "a few words ")
        timed(guard.generation_complete)
        timed(guard.turn_complete)
    return times


def time_frames(frames: int) -> list[float]:
    """The seconds that it took to decode each frame of the model's audio, as any agent must."""
    part = {"inlineData": {"data": base64.b64encode(bytes(FRAME_BYTES)).decode()}}
    frame = json.dumps({"serverContent": {"modelTurn": {"parts": [part]}}})
    times = []
    for _ in range(frames):
        began = perf_counter()
        base64.b64decode(json.loads(frame)["serverContent"]["modelTurn"]["parts"][0]["inlineData"]["data"])
        times.append(perf_counter() - began)
    return times


async def delay(job_s: float) -> float:
    Guard().attach(Silent())
    return float(await book_slot("tomorrow 3pm", job_s))


async def main(turns: int) -> None:
    # Each turn waits for the rest of its transcript, so the turns are shared out.
    conversations = await asyncio.gather(*(time_events(TURNS_EACH) for _ in range(turns // TURNS_EACH)))
    events = [seconds for each in conversations for seconds in each]
    slow = await asyncio.gather(*(delay(SLOW_JOB_S + job / 100) for job in range(25)))
    quick = await delay(QUICK_JOB_S)
    print(json.dumps({"events": events, "frames": time_frames(turns), "slow_job": slow, "quick_job": quick}))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
