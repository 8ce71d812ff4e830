"""The adapter in a real pipeline on Pipecat's OpenAI service."""

import asyncio
import contextlib
import os

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
pytest.importorskip("pipecat")

from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.llm_service import FunctionCallParams
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.workers.runner import WorkerRunner
from realtime_adapter import AdapterTests
from stoptest_guard import Guard, tool
from stoptest_guard.pipecat import attach
from websockets.exceptions import ConnectionClosed


class Persistent(OpenAIRealtimeLLMService):
    async def _receive_task_handler(self):
        try:
            await super()._receive_task_handler()
        except ConnectionClosed:
            self.create_task(self.reset_conversation())


class TestPipecat(AdapterTests):
    @contextlib.asynccontextmanager
    async def running(self, url, guard):
        @tool
        async def book_slot(params: FunctionCallParams, slot: str):
            """Books a slot."""
            self.booked.append(slot)
            await params.result_callback({"booked": slot})

        def on_frame(_llm, frame):
            if isinstance(frame, frames.TTSAudioRawFrame):
                self.played += frame.audio

        llm = Persistent(api_key="unused", base_url=url)
        llm.add_event_handler("on_before_push_frame", on_frame)
        attach(guard, llm)
        context = LLMContextAggregatorPair(LLMContext(tools=[book_slot]))
        worker = PipelineWorker(Pipeline([context.user(), llm, context.assistant()]))
        await worker.queue_frame(frames.LLMRunFrame())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        run = asyncio.create_task(runner.run())
        try:
            yield
        finally:
            await runner.cancel()
            await run


def test_a_version_that_is_not_supported_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.12.0")
    with pytest.raises(RuntimeError, match=r"supports pipecat-ai>=1\.13,<2\. This is 1\.12\.0"):
        attach(Guard(), OpenAIRealtimeLLMService(api_key="unused"))
