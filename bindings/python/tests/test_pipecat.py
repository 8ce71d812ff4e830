"""The adapter in a real pipeline, up to the output transport."""

import asyncio
import contextlib
import os

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
pytest.importorskip("pipecat")

from fake_gemini import FALSE, TRUE, serve, until
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import FunctionCallParams
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner
from stoptest_guard import Guard, tool
from stoptest_guard.pipecat import attach

booked = []


@tool
async def book_slot(params: FunctionCallParams, slot: str):
    """Books a slot."""
    booked.append(slot)
    await params.result_callback({"booked": slot})


@tool(key="slot")
async def handle_booking(params):
    booked.append(params.arguments["slot"])
    await params.result_callback({"booked": params.arguments["slot"]})
    await asyncio.sleep(3600)


class Speaker(BaseOutputTransport):
    played = b""

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self.played += frame.audio
        return True


class Bot:
    def __init__(self, grace=0.2):
        self.llm = GeminiLiveLLMService(
            api_key="unused", tools=[book_slot], inference_on_context_initialization=False
        )
        self.llm.register_function("reserve", handle_booking)
        attach(Guard(grace=grace), self.llm)
        self.speaker = Speaker(TransportParams(audio_out_enabled=True))
        context = LLMContextAggregatorPair(LLMContext())
        self.worker = PipelineWorker(Pipeline([context.user(), self.llm, self.speaker, context.assistant()]))

    @contextlib.asynccontextmanager
    async def running(self):
        await self.worker.queue_frame(frames.LLMRunFrame())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(self.worker)
        run = asyncio.create_task(runner.run())
        await until(lambda: self.llm._ready_for_realtime_input)
        try:
            yield self
        finally:
            await runner.cancel()
            await run


@pytest.fixture
def sessions(monkeypatch):
    booked.clear()
    return serve(monkeypatch)


def test_a_false_sentence_never_plays_and_a_dead_id_is_not_answered(sessions):
    async def talk():
        async with Bot().running() as bot:
            await sessions[0].lie_after_a_stop()
            await until(lambda: TRUE[:100] in bot.speaker.played)
        assert FALSE[:100] not in bot.speaker.played
        assert (booked, sessions[0].responses) == ([], [])

    asyncio.run(talk())


@pytest.mark.parametrize("name", ["book_slot", "reserve"])
def test_callers_share_a_tool_of_either_kind(sessions, name):
    async def talk():
        first, second = Bot(), Bot()
        async with first.running(), second.running():
            for session in sessions:
                session.call("call-1", name)
                session.call("call-2", name)
            await until(lambda: all(len(session.responses) == 2 for session in sessions))
        assert booked == ["3pm", "3pm"]
        assert [each.response for each in sessions[0].responses] == [{"booked": "3pm"}] * 2

    asyncio.run(talk())


def test_pipecats_own_detection_holds_a_job_that_outlives_its_cancelled_handler(sessions):
    async def talk():
        async with Bot(grace=0).running() as bot:
            await bot.llm.queue_frame(frames.VADUserStartedSpeakingFrame())
            sessions[0].call("call-1")
            await asyncio.sleep(0.5)
            await bot.llm.queue_frame(frames.InterruptionFrame())
            await asyncio.sleep(0.5)
            assert booked == []
            sessions[0].transcribe("Thanks.")
            await bot.llm.queue_frame(frames.VADUserStoppedSpeakingFrame())
            await until(lambda: sessions[0].responses)
        assert [each.response for each in sessions[0].responses] == [{"booked": "3pm"}]

    asyncio.run(talk())


def test_a_typed_stop_withdraws_the_request(sessions):
    async def talk():
        async with Bot(grace=30).running() as bot:
            sessions[0].call("call-1")
            await asyncio.sleep(0.2)
            await bot.llm.queue_frame(frames.InputTextRawFrame("Stop."))
            await until(lambda: sessions[0].responses)
        assert (booked, sessions[0].responses[0].response["status"]) == ([], "cancelled")

    asyncio.run(talk())


def test_an_outcome_survives_a_reconnect(sessions):
    async def talk():
        async with Bot().running():
            sessions[0].call("call-1")
            sessions[0].drop()
            await until(lambda: len(sessions) == 2 and sessions[1].responses)
        assert [(each.id, each.name) for each in sessions[1].responses] == [("call-1", "book_slot")]

    asyncio.run(talk())


def test_a_missing_hook_is_an_error_that_names_the_supported_versions(sessions):
    llm = GeminiLiveLLMService(api_key="unused")
    del llm._client
    with pytest.raises(RuntimeError, match="supports pipecat-ai>=.* lacks _client"):
        attach(Guard(), llm)
