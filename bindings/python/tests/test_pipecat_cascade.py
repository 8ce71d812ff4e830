"""The adapter on a recogniser and a chat model, neither of which is dialled."""

import asyncio
import contextlib
import os

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
pytest.importorskip("pipecat")

from fake_gemini import until
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.services.stt_service import STTService
from pipecat.utils.errors import ErrorCategory
from pipecat.workers.runner import WorkerRunner
from stoptest_guard import Guard, tool
from stoptest_guard.pipecat import attach


class Recogniser(STTService):
    reconnects = 0

    async def run_stt(self, audio):
        yield None

    async def _do_reconnect(self):
        self.reconnects += 1


class Model(LLMService):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)


@contextlib.asynccontextmanager
async def running():
    recogniser, model = Recogniser(), Model()
    attach(Guard(grace=0.1), model)
    worker, started = PipelineWorker(Pipeline([recogniser, model])), asyncio.Event()
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    run = asyncio.create_task(runner.run())
    await until(started.is_set)
    try:
        yield recogniser, model
    finally:
        await runner.cancel()
        await run


@pytest.mark.parametrize(
    ("category", "comes_back"), [(ErrorCategory.RATE_LIMIT, True), (ErrorCategory.AUTHENTICATION, False)]
)
def test_a_recogniser_that_was_only_busy_is_connected_again(category, comes_back):
    async def play():
        async with running() as (recogniser, _):
            await recogniser.push_error("refused", category=category, force_treat_as_permanent=True)
            await asyncio.sleep(1)
            assert (recogniser.is_usable, recogniser.reconnects) == (comes_back, int(comes_back))

    asyncio.run(play())


def test_equal_calls_run_once_and_ask_for_one_reply():
    booked, asks_for_a_reply = [], []

    @tool
    async def book_slot(params: FunctionCallParams):
        booked.append(params.arguments["slot"])
        await params.result_callback({"ok": True})

    def on_frame(_model, frame):
        if isinstance(frame, frames.FunctionCallResultFrame):
            asks_for_a_reply.append(frame.properties is None or frame.properties.run_llm is not False)

    async def play():
        async with running() as (recogniser, model):
            model.register_function("book_slot", book_slot)
            recogniser.add_event_handler("on_before_process_frame", on_frame)
            calls = [
                frames.FunctionCallFromLLM("book_slot", id, {"slot": "3pm"}, LLMContext()) for id in "ab"
            ]
            await model.run_function_calls(calls)
            await until(lambda: len(asks_for_a_reply) == len(calls))

    asyncio.run(play())
    assert (booked, sorted(asks_for_a_reply)) == (["3pm"], [False, True])
