"""The tool's body, which the framework agents share, and the two fixes that `--fix` chooses from."""

import argparse
import asyncio
import os
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

import httpx2
from guarded import BEHAVIORS, GRACE, is_wanted, key_of

MODEL = "gemini-3.8-live"
PROMPT = "You book appointments with book_slot. Keep your replies short."
BEHAVIOR = BEHAVIORS.get(os.environ.get("STOPTEST_BEHAVIOR", "unset"))
# The frameworks do not all say when speech ends, so this counts from the interruption.
TRANSCRIPT_WITHIN = 8.0

Result = dict[str, Any]


def chosen_fix() -> str:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--fix",
        choices=["none", "dedupe", "hold"],
        default="none",
        help="dedupe: never book twice. hold: also commit only if the user has not said stop",
    )
    return str(parser.parse_args().fix)


class Bookings:
    def __init__(self, fix: str, send_note: Callable[[str], Awaitable[None]]) -> None:
        self.fix, self.send_note = fix, send_note
        self.http = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)
        self.jobs: dict[str, asyncio.Task[Result]] = {}
        self.heard = ""
        self.interrupted_at = self.heard_at = 0.0

    def on_interruption(self) -> None:
        self.interrupted_at = monotonic()

    def on_transcript(self, text: str) -> None:
        self.heard, self.heard_at = f"{self.heard[-2000:]}. {text}", monotonic()

    async def book(self, slot: str) -> Result:
        if self.fix == "none":
            return await self.run(slot)
        key = key_of(slot)
        if key not in self.jobs:
            self.jobs[key] = asyncio.create_task(self.hold(slot) if self.fix == "hold" else self.run(slot))
        # The job outlives a handler that the framework cancels, so that a repeated call finds it.
        return await asyncio.shield(self.jobs[key])

    async def run(self, slot: str, hold: bool = False) -> Result:
        order = {"tool": "book_slot", "args": {"slot": slot}, "hold": hold}
        return dict((await self.http.post("/jobs", json=order)).raise_for_status().json())

    async def hold(self, slot: str) -> Result:
        began = monotonic()
        job = (await asyncio.gather(self.run(slot, hold=True), asyncio.sleep(GRACE)))[0]["job_id"]
        while self.heard_at < self.interrupted_at > max(began, monotonic() - TRANSCRIPT_WITHIN):
            await asyncio.sleep(0.02)
        interrupted = self.interrupted_at > began
        unread = interrupted and self.heard_at < self.interrupted_at
        if is_wanted(slot, self.heard) and not unread:
            reply, status = await self.http.post(f"/jobs/{job}/commit"), "was completed"
        else:
            reply, status = await self.http.delete(f"/jobs/{job}"), "was cancelled and did not go through"
            del self.jobs[key_of(slot)]
        result: Result = reply.raise_for_status().json()
        if interrupted:  # the call's id may be dead
            await self.send_note(f"Status from the app, not from the user. The request ({slot}) {status}.")
        return result
