"""bot.py with the guard, and with services that reconnect."""

import httpx2
from models import new_services
from persistent import PersistentGemini, PersistentOpenAI
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import LLMRunFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.runner.run import main
from pipecat.runner.types import RunnerArguments
from pipecat.runner.utils import create_transport
from pipecat.services.llm_service import FunctionCallParams
from pipecat.transports.base_transport import BaseTransport, TransportParams
from pipecat.workers.runner import WorkerRunner
from stoptest_guard import Guard, tool
from stoptest_guard.pipecat import attach

BOOKINGS = "https://api.example.com/bookings"
TRANSPORTS = {"webrtc": lambda: TransportParams(audio_in_enabled=True, audio_out_enabled=True)}

client = httpx2.AsyncClient(timeout=8)


@tool
async def book_slot(params: FunctionCallParams, slot: str) -> None:
    """Books an appointment.

    Args:
        slot: The day and time, such as 'tomorrow 3pm'.
    """
    response = await client.post(BOOKINGS, json={"slot": slot})
    await params.result_callback(response.raise_for_status().json())


async def bot(runner_args: RunnerArguments) -> None:
    transport = await create_transport(runner_args, TRANSPORTS)
    stt, llm, tts = new_services(PersistentGemini, PersistentOpenAI)
    guard = Guard()
    attach(guard, llm)
    llm.register_direct_function(book_slot)
    context = LLMContext([{"role": "developer", "content": "Greet the caller."}], ToolsSchema([book_slot]))
    turns = LLMContextAggregatorPair(
        context, user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    stages = [transport.input(), *stt, turns.user(), llm, *tts, transport.output(), turns.assistant()]
    worker = PipelineWorker(Pipeline(stages))

    async def greet(_transport: BaseTransport, _client: object) -> None:
        await worker.queue_frame(LLMRunFrame())

    async def hang_up(_transport: BaseTransport, _client: object) -> None:
        await worker.cancel()

    transport.add_event_handler("on_client_connected", greet)
    transport.add_event_handler("on_client_disconnected", hang_up)
    runner = WorkerRunner(handle_sigint=runner_args.handle_sigint)
    await runner.add_workers(worker)
    await runner.run()
    await guard.finish()


if __name__ == "__main__":
    main()
