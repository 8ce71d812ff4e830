"""A minimal agent on Pipecat, with no transport.

From examples/agents: python -m frameworks.pipecat_agent [--fix ...]
"""

import asyncio
import os

from pipecat.adapters.schemas.function_schema import FunctionSchema
from pipecat.adapters.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import Frame, InputTextRawFrame, InterruptionFrame, LLMRunFrame, TranscriptionFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import FunctionCallParams
from pipecat.workers.runner import WorkerRunner

from frameworks.bookings import MODEL, PROMPT, Bookings, chosen_fix

BOOK_SLOT = FunctionSchema("book_slot", "Books an appointment slot.", {"slot": {"type": "string"}}, ["slot"])


class Listener(FrameProcessor):
    """Shows `--fix hold` the interruptions and transcripts that the service sends upstream."""

    def __init__(self, bookings: Bookings) -> None:
        super().__init__()
        self.bookings = bookings

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, InterruptionFrame) and direction == FrameDirection.UPSTREAM:
            self.bookings.on_interruption()
        elif isinstance(frame, TranscriptionFrame):
            self.bookings.on_transcript(frame.text)
        await self.push_frame(frame, direction)


async def main(fix: str) -> None:
    async def send_note(text: str) -> None:
        await llm.queue_frame(InputTextRawFrame(text))

    bookings = Bookings(fix, send_note)

    async def book_slot(params: FunctionCallParams) -> None:
        await params.result_callback(await bookings.book(params.arguments["slot"]))

    llm = GeminiLiveLLMService(
        api_key=os.environ["GOOGLE_API_KEY"],
        settings=GeminiLiveLLMService.Settings(model=MODEL, system_instruction=PROMPT),
        tools=ToolsSchema([BOOK_SLOT]),
        inference_on_context_initialization=False,  # the user speaks first
    )
    # The default, True, declares the tool BLOCKING.
    blocks = os.environ.get("STOPTEST_BEHAVIOR") != "non-blocking"
    llm.register_function("book_slot", book_slot, cancel_on_interruption=blocks)
    context = LLMContextAggregatorPair(LLMContext())
    worker = PipelineWorker(Pipeline([context.user(), Listener(bookings), llm, context.assistant()]))
    await worker.queue_frame(LLMRunFrame())
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    asyncio.run(main(chosen_fix()))
