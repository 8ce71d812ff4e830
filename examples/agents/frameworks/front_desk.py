"""A dentist's front desk on LiveKit Agents, with no room. It looks up, books and cancels.

From examples/agents: python -m frameworks.front_desk [--fix hold]
"""

import argparse
import asyncio
import os
import re
from typing import Any

import httpx2
from google.genai import types
from livekit.agents import (
    Agent,
    AgentSession,
    UserInputTranscribedEvent,
    UserStateChangedEvent,
    function_tool,
)
from livekit.plugins.google.realtime import RealtimeModel

PROMPT = "You are a dentist's front desk. Find an opening, book it, or cancel it. Keep your replies short."
OBJECTION = re.compile(r"\b(no|stop|wait|cancel|don['’]?t|do not|never mind)\b", re.IGNORECASE)
CONSENT = re.compile(r"\b(yes|book|go ahead)\b", re.IGNORECASE)
# How long a prepared booking waits for the words of an interruption, in seconds.
TRANSCRIPT_WITHIN = 8.0

Result = dict[str, Any]


class FrontDesk(Agent):
    """Runs every call to its end, whatever the caller says meanwhile."""

    def __init__(self, backend: httpx2.AsyncClient) -> None:
        super().__init__(instructions=PROMPT)
        self.backend = backend

    @function_tool
    async def find_openings(self, day: str) -> Result:
        """Lists the free times on a day, each with its id."""
        return await self.job("find_openings", {"day": day})

    @function_tool
    async def book_visit(self, opening_id: str) -> Result:
        """Books a visit at an opening."""
        return await self.book(opening_id)

    @function_tool
    async def cancel_visit(self, opening_id: str) -> Result:
        """Cancels the visit at an opening."""
        return await self.cancel(opening_id)

    async def book(self, opening_id: str) -> Result:
        return await self.job("book_visit", {"opening_id": opening_id})

    async def cancel(self, opening_id: str) -> Result:
        return await self.job("cancel_visit", {"opening_id": opening_id})

    async def job(self, tool: str, args: Result, hold: bool = False) -> Result:
        """Stands in for the practice's calendar. A failure comes back as {"error": ...}."""
        reply = await self.backend.post("/jobs", json={"tool": tool, "args": args, "hold": hold})
        return dict(reply.json())


class CarefulFrontDesk(FrontDesk):
    """Books an opening once, commits only if the caller has not objected, and says what happened."""

    def __init__(self, backend: httpx2.AsyncClient) -> None:
        super().__init__(backend)
        self.bookings: dict[str, asyncio.Task[Result]] = {}
        self.interruptions = 0
        self.has_objected = False
        # Set while `has_objected` reflects all that the caller has said.
        self.caught_up = asyncio.Event()
        self.caught_up.set()

    async def on_enter(self) -> None:
        self.session.on("user_state_changed", self.on_user_state)
        self.session.on("user_input_transcribed", self.on_transcript)

    def on_user_state(self, event: UserStateChangedEvent) -> None:
        if event.new_state == "speaking":
            self.interruptions += 1
            self.caught_up.clear()

    def on_transcript(self, event: UserInputTranscribedEvent) -> None:
        for clause in re.split(r"[.,!?]", event.transcript):
            if OBJECTION.search(clause):
                self.has_objected = True
            elif CONSENT.search(clause):
                self.has_objected = False
        self.caught_up.set()

    async def book(self, opening_id: str) -> Result:
        if opening_id not in self.bookings:
            if self.has_objected:  # the model may repeat its call after a stop
                return {"error": "Not booked: the caller objected. Ask before you try again."}
            self.bookings[opening_id] = asyncio.create_task(self.book_unless_stopped(opening_id))
        # The booking outlives a handler that LiveKit cancels, so that a repeated call finds it.
        return await asyncio.shield(self.bookings[opening_id])

    async def cancel(self, opening_id: str) -> Result:
        result = await super().cancel(opening_id)
        if "error" not in result:
            self.bookings.pop(opening_id, None)
        return result

    async def book_unless_stopped(self, opening_id: str) -> Result:
        interruptions = self.interruptions
        result = await self.job("book_visit", {"opening_id": opening_id}, hold=True)
        is_interrupted = self.interruptions > interruptions
        is_booked = False
        if "job_id" in result:
            job = f"/jobs/{result['job_id']}"
            if is_interrupted:
                await self.hear_out()
            if self.has_objected:
                result = (await self.backend.delete(job)).json()
            else:
                result = (await self.backend.post(f"{job}/commit")).json()
                is_booked = "error" not in result
        if not is_booked:
            del self.bookings[opening_id]
        if is_interrupted:  # the call's id is dead, so its response would tell the model nothing
            await self.send_note("was completed" if is_booked else "did not go through")
        return result

    async def hear_out(self) -> None:
        try:
            await asyncio.wait_for(self.caught_up.wait(), TRANSCRIPT_WITHIN)
        except TimeoutError:  # speech that gets no transcript may have been a stop
            self.has_objected = True

    async def send_note(self, outcome: str) -> None:
        # generate_reply(user_input=...) would hold the note until the current reply has played.
        context = self.chat_ctx.copy()
        note = f"Status from the app, not from the user. The booking {outcome}."
        context.add_message(role="user", content=note)
        await self.update_chat_ctx(context)
        self.session.generate_reply()


async def main(desk: type[FrontDesk]) -> None:
    # The fix relies on the interruption that a blocking call brings.
    model = RealtimeModel(model="gemini-3.8-live", tool_behavior=types.Behavior.BLOCKING)
    session: AgentSession[None] = AgentSession(llm=model)
    async with httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None) as backend:
        await session.start(desk(backend), record=False)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--fix", choices=["none", "hold"], default="none")
    asyncio.run(main(CarefulFrontDesk if parser.parse_args().fix == "hold" else FrontDesk))
