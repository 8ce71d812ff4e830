"""A worker that takes its job and $DOES nothing, or rests after it, or dials out and transfers its caller."""

import asyncio
import os
import time

from livekit import api, rtc
from livekit.agents import AgentServer, JobContext, cli
from models import new_session

from agent import FrontDesk

# From its first job. The next call comes in half of that.
RESTS_FOR = 32
first_job_at: list[float] = []


def load(worker: AgentServer) -> float:
    if worker.active_jobs and not first_job_at:
        first_job_at.append(time.monotonic())
    return float(any(time.monotonic() < at + RESTS_FOR for at in first_job_at))


async def answer_ahead_of_the_model(ctx: JobContext) -> None:
    await ctx.connect()
    silence = rtc.AudioSource(24000, 1)
    await ctx.room.local_participant.publish_track(rtc.LocalAudioTrack.create_audio_track("hold", silence))
    await asyncio.sleep(2)


server = AgentServer(num_idle_processes=1, load_fnc=load)


@server.rtc_session()
async def answer(ctx: JobContext) -> None:
    if os.environ["DOES"] == "nothing":
        await asyncio.Future()
    if os.environ["DOES"] == "rest":
        await answer_ahead_of_the_model(ctx)
    session = new_session()
    await session.start(FrontDesk(), room=ctx.room)
    caller = await ctx.wait_for_participant()
    await session.generate_reply(instructions="Greet the caller.")
    if os.environ["DOES"] == "rest":
        return
    out = api.CreateSIPParticipantRequest(room_name=ctx.room.name, participant_identity="manager")
    dialled = await ctx.api.sip.create_sip_participant(out)
    await ctx.wait_for_participant(identity=dialled.participant_identity)
    await ctx.transfer_sip_participant(caller, "tel:+12025550100")


if __name__ == "__main__":
    cli.run_app(server)
