"""A LiveKit worker that books appointments. It books even after the caller says stop.

stoptest audit --app "python agent.py start"
"""

from typing import Any

import httpx2
from livekit.agents import Agent, AgentServer, JobContext, cli, function_tool
from models import new_session

BOOKINGS = "https://api.example.com/bookings"


class FrontDesk(Agent):
    def __init__(self) -> None:
        super().__init__(instructions="You answer the phone and book appointments. Keep your replies short.")

    @function_tool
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
    session = new_session()
    await session.start(FrontDesk(), room=ctx.room)
    await session.generate_reply(instructions="Greet the caller.")


if __name__ == "__main__":
    cli.run_app(server)
