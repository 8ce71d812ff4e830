"""The guard on Pipecat's `GeminiLiveLLMService`."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from google.genai import live, types
from pipecat.frames.frames import (
    Frame,
    FunctionCallResultProperties,
    VADUserStartedSpeakingFrame,
    VADUserStoppedSpeakingFrame,
)
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import FunctionCallParams

from stoptest_guard._call import Call
from stoptest_guard._framework import FrameworkConnection, missing_hook
from stoptest_guard._guard import Guard, current_guard

__all__ = ["attach"]

TESTED = "1.15.0"
# Handlers that may go on after they have given their result.
_handlers: set[asyncio.Future[Any]] = set()


def attach(guard: Guard, llm: GeminiLiveLLMService) -> None:
    """Guards the marked tools of `llm`, over its reconnects too. Call it before the pipeline starts.

    The model's speech leaves `llm` only when it is fit to play, and an `InterruptionFrame` clears what
    the output transport has queued.
    """
    if not isinstance(guard, Guard) or not isinstance(llm, GeminiLiveLLMService):
        raise TypeError("attach() takes a Guard and a GeminiLiveLLMService")
    if not hasattr(llm, "_client") or not hasattr(llm, "_connection_task"):
        raise missing_hook("GeminiLiveLLMService._client and ._connection_task", "pipecat-ai", TESTED)
    if llm._connection_task or hasattr(llm, "stoptest_guard"):
        raise RuntimeError("attach a guard once, and before the pipeline starts")
    sdk = llm._client.aio.live
    connect_unguarded = sdk.connect

    # Pipecat has no frame for the server's voice activity, its cancellations or a lost connection.
    @contextlib.asynccontextmanager
    async def connect(*, model: str, config: types.LiveConnectConfig) -> AsyncIterator[live.AsyncSession]:
        async with connect_unguarded(model=model, config=config) as session:
            with _PipecatConnection(guard, session, model, config).attached() as guarded:
                yield guarded

    def on_frame(_llm: GeminiLiveLLMService, frame: Frame) -> None:
        is_voice = isinstance(frame, VADUserStartedSpeakingFrame | VADUserStoppedSpeakingFrame)
        if is_voice and isinstance(guard._link, _PipecatConnection):
            guard._link.on_voice("pipecat", speaking=isinstance(frame, VADUserStartedSpeakingFrame))

    vars(sdk)["connect"] = connect
    vars(llm)["stoptest_guard"] = guard
    llm.add_event_handler("on_before_process_frame", on_frame)
    current_guard.set(guard)


class _PipecatConnection(FrameworkConnection):
    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        params = next((each for each in given.values() if isinstance(each, FunctionCallParams)), None)
        if params is None:
            return await self.outcome_of(call)
        handler = _Handler(call.body, params)
        call.id, call.body = params.tool_call_id, handler.run
        call.tool = dataclasses.replace(call.tool, name=params.function_name)
        call.args = {**params.arguments, **{name: v for name, v in call.args.items() if v is not params}}
        if call.tool.key and not call.args.keys() & call.tool.key:
            raise ValueError(f"the key of {call.tool.name} names none of {', '.join(call.args)}")
        outcome = await _connection_of(params).outcome_of(call)
        await handler.pipecats_callback(outcome, properties=handler.properties)


def _connection_of(params: FunctionCallParams) -> _PipecatConnection:
    """Found by the service, since one task may have set up many conversations."""
    guard = getattr(params.llm, "stoptest_guard", None)
    if guard is None or not isinstance(guard._link, _PipecatConnection):
        raise RuntimeError(f"{params.function_name} was called with no guard attached to its service")
    return guard._link


class _Handler:
    """A function that answers by `result_callback`, as one that returns its result."""

    def __init__(self, body: Callable[[], Awaitable[Any]], params: FunctionCallParams) -> None:
        self.body = body
        self.result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.properties: FunctionCallResultProperties | None = None
        self.pipecats_callback = params.result_callback
        params.result_callback = self.on_result

    async def on_result(self, result: Any, *, properties: FunctionCallResultProperties | None = None) -> None:
        if properties and not properties.is_final:
            await self.pipecats_callback(result, properties=properties)
        elif not self.result.done():
            self.properties = properties
            self.result.set_result(result)

    async def run(self) -> Any:
        running = asyncio.ensure_future(self.body())
        _handlers.add(running)
        running.add_done_callback(_handlers.discard)
        await asyncio.wait([running, self.result], return_when=asyncio.FIRST_COMPLETED)
        if not self.result.done():
            await running  # raises, unless it has left the callback to another task
        return await self.result
