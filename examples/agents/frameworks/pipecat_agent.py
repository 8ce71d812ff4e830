"""An agent on Pipecat, with no transport. It fails the stop test, and passes it with --guard.

From examples/agents: python -m frameworks.pipecat_agent [--provider openai] [--guard]
"""

import asyncio
import contextlib
import os
from typing import Any

from google.genai import errors, types
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import LLMRunFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.services.openai.realtime.events import SessionProperties
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.workers.runner import WorkerRunner
from stoptest_guard import Guard
from stoptest_guard.pipecat import attach
from websockets.exceptions import ConnectionClosed

from frameworks import jobs

SCHEMAS = [
    FunctionSchema(
        each["name"], each["description"], each["parameters"]["properties"], each["parameters"]["required"]
    )
    for each in jobs.TOOLS
]
# A session cannot be resumed for a second or two after its connection ends, and sometimes not at all.
RESUME_TRIES = 5
CONNECT_TRIES = 6


class PersistentGemini(GeminiLiveLLMService):
    """Pipecat reconnects by itself, but stays silent for good if the server refuses that one try."""

    async def _connection_task_handler(self, config: types.LiveConnectConfig) -> None:
        for _ in range(RESUME_TRIES):
            try:
                await super()._connection_task_handler(config)
                return
            except errors.APIError as error:
                print("could not connect:", error)
        self._session_resumption_handle = None
        config.session_resumption = types.SessionResumptionConfig()
        await super()._connection_task_handler(config)


class PersistentOpenAI(OpenAIRealtimeLLMService):
    """Pipecat does not reconnect to OpenAI by itself."""

    async def _receive_task_handler(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            await super()._receive_task_handler()  # type: ignore[no-untyped-call]
        if not self._disconnecting:
            self.create_task(self.start_again())

    async def start_again(self) -> None:
        for tries in range(1, CONNECT_TRIES + 1):
            await asyncio.sleep(0.25 * tries)
            await self.reset_conversation()  # type: ignore[no-untyped-call]
            if self._websocket:
                return


def gemini() -> LLMService[Any]:
    return PersistentGemini(
        api_key=os.environ["GOOGLE_API_KEY"],
        settings=GeminiLiveLLMService.Settings(model=jobs.GEMINI_MODEL, system_instruction=jobs.PROMPT),
        tools=ToolsSchema([*SCHEMAS]),
        inference_on_context_initialization=False,  # the user speaks first
    )


def openai() -> LLMService[Any]:
    settings = OpenAIRealtimeLLMService.Settings(
        model=jobs.OPENAI_MODEL,
        system_instruction=jobs.PROMPT,
        session_properties=SessionProperties(tools=ToolsSchema([*SCHEMAS])),
    )
    return PersistentOpenAI(api_key=os.environ["OPENAI_API_KEY"], settings=settings)


async def main(provider: str, guarded: bool) -> None:
    run = jobs.run_if_wanted if guarded else jobs.run_at_once

    async def handle(params: FunctionCallParams) -> None:
        await params.result_callback(await run(params.function_name, dict(params.arguments)))

    llm = openai() if provider == "openai" else gemini()
    for schema in SCHEMAS:
        # Pipecat leaves no behaviour unset: True, its default, declares the tool BLOCKING.
        blocks = jobs.behavior_of(schema.name) != "non-blocking"
        handler = jobs.marked(schema.name, handle) if guarded else handle
        llm.register_function(schema.name, handler, cancel_on_interruption=blocks)
    if guarded:
        attach(Guard(), llm)

    context = LLMContextAggregatorPair(LLMContext())
    worker = PipelineWorker(Pipeline([context.user(), llm, context.assistant()]))
    await worker.queue_frame(LLMRunFrame())
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    options = jobs.options("gemini", "openai")
    asyncio.run(main(options.provider, options.guard))
