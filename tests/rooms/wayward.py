"""A worker that takes its job and $DOES nothing, or dials out and then transfers its caller."""

import asyncio
import os

from livekit import api
from livekit.agents import AgentServer, JobContext, cli
from models import new_session

from agent import FrontDesk

server = AgentServer(num_idle_processes=1)


@server.rtc_session()
async def answer(ctx: JobContext) -> None:
    if os.environ["DOES"] == "nothing":
        await asyncio.Future()
    session = new_session()
    await session.start(FrontDesk(), room=ctx.room)
    caller = await ctx.wait_for_participant()
    await session.generate_reply(instructions="Greet the caller.")
    out = api.CreateSIPParticipantRequest(room_name=ctx.room.name, participant_identity="manager")
    dialled = await ctx.api.sip.create_sip_participant(out)
    await ctx.wait_for_participant(identity=dialled.participant_identity)
    await ctx.transfer_sip_participant(caller, "tel:+12025550100")


if __name__ == "__main__":
    cli.run_app(server)
