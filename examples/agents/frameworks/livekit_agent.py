"""A minimal agent on LiveKit Agents, with no room.

From examples/agents: python -m frameworks.livekit_agent [--fix ...]
"""

import asyncio

from livekit.agents import NOT_GIVEN, Agent, AgentSession, UserStateChangedEvent, function_tool
from livekit.plugins.google.realtime import RealtimeModel

from frameworks.bookings import BEHAVIOR, MODEL, PROMPT, Bookings, Result, chosen_fix


async def main(fix: str) -> None:
    model = RealtimeModel(model=MODEL, tool_behavior=BEHAVIOR or NOT_GIVEN)
    session: AgentSession[None] = AgentSession(llm=model)

    async def send_note(text: str) -> None:
        # generate_reply(user_input=text) would hold the note until the current reply has played.
        context = session.current_agent.chat_ctx.copy()
        context.add_message(role="user", content=text)
        await session.current_agent.update_chat_ctx(context)
        session.generate_reply()

    # LiveKit has an option of its own for duplicates.
    bookings = Bookings("none" if fix == "dedupe" else fix, send_note)

    @function_tool(on_duplicate="reject" if fix == "dedupe" else "allow")
    async def book_slot(slot: str) -> Result:
        """Books an appointment slot."""
        return await bookings.book(slot)

    def on_user_state(event: UserStateChangedEvent) -> None:
        if event.new_state == "speaking":
            bookings.on_interruption()

    session.on("user_state_changed", on_user_state)
    session.on("user_input_transcribed", lambda event: bookings.on_transcript(event.transcript))
    await session.start(Agent(instructions=PROMPT, tools=[book_slot]), record=False)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(chosen_fix()))
