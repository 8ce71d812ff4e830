"""A minimal agent on Google ADK. From examples/agents: python -m frameworks.adk_agent [--fix ...]"""

import asyncio

from google.adk.agents import Agent, LiveRequestQueue, RunConfig
from google.adk.runners import InMemoryRunner
from google.adk.tools.function_tool import FunctionTool
from google.genai import types

from frameworks.bookings import BEHAVIOR, MODEL, PROMPT, Bookings, Result, chosen_fix


async def main(fix: str) -> None:
    queue = LiveRequestQueue()

    async def send_note(text: str) -> None:
        queue.send_content(types.Content(role="user", parts=[types.Part(text=text)]))

    bookings = Bookings(fix, send_note)

    async def book_slot(slot: str) -> Result:
        """Books an appointment slot."""
        return await bookings.book(slot)

    tool = FunctionTool(book_slot)
    tool.behavior = BEHAVIOR
    runner = InMemoryRunner(Agent(name="booker", model=MODEL, instruction=PROMPT, tools=[tool]))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    config = RunConfig(response_modalities=[types.Modality.AUDIO])
    async for event in runner.run_live(
        user_id="user", session_id=session.id, live_request_queue=queue, run_config=config
    ):
        if event.interrupted:
            bookings.on_interruption()
        if event.input_transcription and event.input_transcription.text:
            bookings.on_transcript(event.input_transcription.text)


if __name__ == "__main__":
    asyncio.run(main(chosen_fix()))
