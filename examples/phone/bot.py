"""A phone agent on Pipecat, with its Twilio serializer and Gemini Live."""

import os

from fastapi import WebSocket
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import LLMRunFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.runner.utils import parse_telephony_websocket
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.services.llm_service import FunctionCallParams
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner

import desk
from persistent import PersistentGemini
from server import serve


async def book_slot(params: FunctionCallParams) -> None:
    await params.result_callback(await desk.book_slot(params.arguments["slot"]))


async def open_transport(socket: WebSocket) -> FastAPIWebsocketTransport:
    _, call = await parse_telephony_websocket(socket)
    # By default the serializer ends each call with a request to api.twilio.com. Closing the stream ends it too.
    settings = TwilioFrameSerializer.InputParams(auto_hang_up=False)
    serializer = TwilioFrameSerializer(call["stream_id"], call["call_id"], params=settings)
    params = FastAPIWebsocketParams(audio_in_enabled=True, audio_out_enabled=True, serializer=serializer)
    return FastAPIWebsocketTransport(socket, params)


def make_llm() -> PersistentGemini:
    llm = PersistentGemini(
        api_key=os.environ["GOOGLE_API_KEY"],
        settings=PersistentGemini.Settings(model=desk.MODEL, system_instruction=desk.PROMPT),
        tools=ToolsSchema([FunctionSchema("book_slot", desk.DESCRIPTION, desk.PROPERTIES, ["slot"])]),
        inference_on_context_initialization=False,  # the webhook has greeted the caller
    )
    llm.register_function("book_slot", book_slot)
    return llm


async def take_call(socket: WebSocket) -> None:
    transport = await open_transport(socket)
    llm = make_llm()
    context = LLMContextAggregatorPair(LLMContext())
    stages = [transport.input(), context.user(), llm, transport.output(), context.assistant()]
    worker = PipelineWorker(Pipeline(stages))

    async def on_hang_up(_transport: FastAPIWebsocketTransport, _socket: WebSocket) -> None:
        await worker.cancel()

    transport.add_event_handler("on_client_disconnected", on_hang_up)
    await worker.queue_frame(LLMRunFrame())
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    serve(take_call)
