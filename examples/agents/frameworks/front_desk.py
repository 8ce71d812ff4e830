"""A dentist's front desk on LiveKit Agents, with no room. It looks up, books and cancels.

From examples/agents: python -m frameworks.front_desk [--guard]
"""

import argparse
import asyncio
import os
from typing import Any

import httpx2
from google.genai import types
from livekit.agents import Agent, AgentSession, RunContext, function_tool
from livekit.plugins.google.realtime import RealtimeModel
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.livekit import attach

PROMPT = "You are a dentist's front desk. Find an opening, book it, or cancel it. Keep your replies short."

# Stands in for the practice's calendar.
calendar = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)


async def post(path: str, **body: object) -> Any:
    return (await calendar.post(path, json=body)).raise_for_status().json()


class FrontDesk(Agent):
    """Runs every call to its end, whatever the caller says meanwhile."""

    @function_tool
    async def find_openings(self, day: str) -> Any:
        """Lists the free times on a day, each with its id."""
        return await post("/jobs", tool="find_openings", args={"day": day})

    @function_tool
    async def book_visit(self, context: RunContext[None], opening_id: str) -> Any:
        """Books a visit at an opening."""
        call_id = context.function_call.call_id
        return await post("/jobs", tool="book_visit", args={"opening_id": opening_id}, call_id=call_id)

    @function_tool
    async def cancel_visit(self, opening_id: str) -> Any:
        """Cancels the visit at an opening."""
        return await post("/jobs", tool="cancel_visit", args={"opening_id": opening_id})


class GuardedFrontDesk(Agent):
    """The same tools, marked for the guard. A booking is prepared at once, and commits on its word."""

    @function_tool
    @tool(read=True)
    async def find_openings(self, day: str) -> Any:
        """Lists the free times on a day, each with its id."""
        return await post("/jobs", tool="find_openings", args={"day": day})

    @function_tool
    @tool(prepares=True)
    async def book_visit(self, context: RunContext[None], opening_id: str) -> Any:
        """Books a visit at an opening."""
        args, call_id = {"opening_id": opening_id}, context.function_call.call_id
        job = await post("/jobs", tool="book_visit", args=args, call_id=call_id, hold=True)
        await go_ahead(otherwise=lambda: calendar.delete(f"/jobs/{job['job_id']}"))
        return await post(f"/jobs/{job['job_id']}/commit")

    @function_tool
    @tool(undoes="book_visit")
    async def cancel_visit(self, opening_id: str) -> Any:
        """Cancels the visit at an opening."""
        return await post("/jobs", tool="cancel_visit", args={"opening_id": opening_id})


async def main(is_guarded: bool) -> None:
    model = RealtimeModel(model="gemini-3.8-live", tool_behavior=types.Behavior.BLOCKING)
    session: AgentSession[None] = AgentSession(
        llm=model, vad=None, turn_handling={"turn_detection": "realtime_llm"}
    )
    if is_guarded:
        attach(Guard(), session)
    desk = GuardedFrontDesk if is_guarded else FrontDesk
    await session.start(desk(instructions=PROMPT), record=False)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--guard", action="store_true")
    asyncio.run(main(parser.parse_args().guard))
