"""agent.py with the guard, and with a new session for one that LiveKit gives up."""

import asyncio
from typing import Any

import httpx2
from livekit.agents import Agent, AgentServer, ChatContext, CloseEvent, JobContext, cli, function_tool
from models import new_session
from stoptest_guard import Guard, tool
from stoptest_guard.livekit import attach

BOOKINGS = "https://api.example.com/bookings"
MOST_SESSIONS = 6


class FrontDesk(Agent):
    def __init__(self, history: ChatContext) -> None:
        instructions = "You answer the phone and book appointments. Keep your replies short."
        super().__init__(instructions=instructions, chat_ctx=history)

    @function_tool
    @tool
    async def book_slot(self, slot: str) -> Any:
        """Books an appointment.

        Args:
            slot: The day and time, such as 'tomorrow 3pm'.
        """
        async with httpx2.AsyncClient(timeout=8) as client:
            response = await client.post(BOOKINGS, json={"slot": slot})
        return response.raise_for_status().json()


server = AgentServer()


@server.rtc_session(agent_name="front-desk")
async def answer(ctx: JobContext) -> None:
    guard, history = Guard(), ChatContext()
    # LiveKit resumes a lost connection by itself, but closes the session if that is refused.
    for number in range(MOST_SESSIONS):
        session, agent = new_session(), FrontDesk(history)
        attach(guard, session)
        closed: asyncio.Future[CloseEvent] = asyncio.Future()
        session.once("close", closed.set_result)
        await session.start(agent, room=ctx.room)
        if number == 0:
            session.generate_reply(instructions="Greet the caller.")
        if not (await closed).error:
            return
        history = agent.chat_ctx.copy()


if __name__ == "__main__":
    cli.run_app(server)
