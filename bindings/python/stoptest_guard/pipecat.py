"""The guard on Pipecat: on a cascade, on `GeminiLiveLLMService` and on `OpenAIRealtimeLLMService`."""

import asyncio
import dataclasses
import functools
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from pipecat.frames import frames
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregator
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.services.stt_service import STTService
from pipecat.utils.errors import ErrorCategory

from stoptest_guard._call import Call, Link
from stoptest_guard._cascade import CascadeLink
from stoptest_guard._guard import Guard
from stoptest_guard._support import is_a, require
from stoptest_guard.frames import GuardedSocket

__all__ = ["attach"]

Properties = frames.FunctionCallResultProperties
MOST_REVIVALS = 5

# Handlers that may go on after they have given their result.
_handlers: set[asyncio.Future[Any]] = set()


def attach(guard: Guard, llm: LLMService[Any]) -> None:
    """Guards the marked tools of `llm`, over its reconnects too. Call it before the pipeline starts.

    A speech-to-speech model's audio leaves `llm` only when it is fit to play, and an `InterruptionFrame`
    clears what the output transport has queued. In a cascade, an interruption cancels no marked tool.
    """
    if not isinstance(guard, Guard):
        raise TypeError(f"attach() takes a Guard, not {guard!r}")
    has_started = getattr(llm, "_connection_task", None) or getattr(llm, "_websocket", None)
    if hasattr(llm, "stoptest_guard") or has_started:
        raise RuntimeError("attach a guard once, and before the pipeline starts")
    if is_a(llm, "pipecat.services.google.gemini_live.llm", "GeminiLiveLLMService"):
        _hook_gemini(guard, llm)
    elif is_a(llm, "pipecat.services.openai.realtime.llm", "OpenAIRealtimeLLMService"):
        _hook_openai(guard, llm)
    elif isinstance(llm, LLMService) and not llm.service_metadata_frame().is_realtime_service:
        _Cascade(guard, llm)
    else:
        raise TypeError(
            f"attach() takes the service of a chat model, Gemini Live or OpenAI Realtime: {llm!r}"
        )

    def on_frame(_llm: object, frame: frames.Frame) -> None:
        if isinstance(frame, frames.VADUserStartedSpeakingFrame):
            guard.speech_started()
        elif isinstance(frame, frames.VADUserStoppedSpeakingFrame):
            guard.speech_ended()

    vars(llm)["stoptest_guard"] = guard
    llm.add_event_handler("on_before_process_frame", on_frame)
    guard._make_current()


def _hook_gemini(guard: Guard, llm: Any) -> None:
    from stoptest_guard._genai import guard_client, hook_sockets

    require("pipecat-ai", llm, "_client", "_connection_task")
    hook_sockets()
    guard_client(llm._client, functools.partial(_Socket, guard))


def _hook_openai(guard: Guard, llm: Any) -> None:
    require("pipecat-ai", llm, "_websocket", "_receive_task_handler")
    from pipecat.processors.aggregators.llm_context import standard_message_text

    receive_unguarded = llm._receive_task_handler

    # Pipecat calls this for each socket that it opens, before it uses that.
    def receive() -> Any:
        llm._websocket = _OpenAISocket(guard, llm._websocket)
        return receive_unguarded()

    def on_frame(_llm: object, frame: frames.Frame) -> None:
        for message in frame.messages if isinstance(frame, frames.LLMMessagesAppendFrame) else []:
            if isinstance(message, dict) and message.get("role") == "user":
                guard.typed(standard_message_text(message) or "")

    llm._receive_task_handler = receive
    llm.add_event_handler("on_before_process_frame", on_frame)


class _Calls(Link):
    async def reply_comes_anyway(self) -> bool:
        """Whether Pipecat is to ask for no reply to the result that it is about to get."""
        return False

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        params = next((each for each in given.values() if isinstance(each, FunctionCallParams)), None)
        if params is None:
            return await start(call)
        # By the service, since one task may have set up many conversations.
        guard: Guard | None = getattr(params.llm, "stoptest_guard", None)
        if guard is None:
            raise RuntimeError(f"{params.function_name} was called with no guard attached to its service")
        handler = _Handler(call.body, params)
        call.id, call.args, call.body = params.tool_call_id, params.arguments, handler.run
        call.tool = dataclasses.replace(call.tool, name=params.function_name)
        outcome = await guard._call(call)
        properties = handler.properties
        link = guard._link
        if not guard.observes and isinstance(link, _Calls) and await link.reply_comes_anyway():
            properties = dataclasses.replace(properties or Properties(), run_llm=False)
        await handler.pipecats_callback(outcome, properties=properties)


class _Socket(_Calls, GuardedSocket):
    options: Mapping[str, Any] = {"hears_late": True}


class _Cascade(_Calls, CascadeLink):
    def __init__(self, guard: Guard, llm: Any) -> None:
        require("pipecat-ai", llm, "_cancel_function_call", "_functions")
        super().__init__(guard)
        self.llm = llm
        self.on_requested: Callable[[str], None] = lambda _: None
        self.tasks: set[asyncio.Task[None]] = set()
        self.results_on_their_way = 0
        self.revivals = 0
        self.cancel_unguarded, llm._cancel_function_call = llm._cancel_function_call, self.cancel
        self.run_unguarded, llm.run_function_calls = llm.run_function_calls, self.run_function_calls
        llm.add_event_handler("on_before_process_frame", self.on_frame)
        llm.add_event_handler("on_error", lambda *_: self.reply_failed())

    def on_frame(self, _llm: object, frame: frames.Frame) -> None:
        if isinstance(frame, frames.StartFrame):
            self.follow_the_recogniser()
        elif isinstance(frame, frames.LLMContextFrame):
            self.on_requested = self.model_is_asked()
        elif isinstance(frame, frames.BotStartedSpeakingFrame):
            self.guard.model_spoke()
        elif isinstance(frame, frames.BotStoppedSpeakingFrame):
            self.guard.turn_complete()
        elif isinstance(frame, frames.ErrorFrame):
            self.reply_failed()
        elif isinstance(frame, frames.EndFrame | frames.CancelFrame):
            for task in self.tasks:
                task.cancel()

    def follow_the_recogniser(self) -> None:
        """The aggregator keeps the user's words to itself until their turn has ended."""
        aggregator = _ahead_of(self.llm, LLMUserAggregator) or self.llm
        aggregator.add_event_handler("on_before_process_frame", self.on_users_frame)
        if (recogniser := _ahead_of(self.llm, STTService)) and not self.guard.observes:
            require("pipecat-ai", recogniser, "_reconnect")
            recogniser.add_event_handler("on_error", self.on_recognisers_error)

    def on_recognisers_error(self, recogniser: Any, error: frames.ErrorFrame) -> None:
        """Pipecat gives it up for good after one 429, and no stop would be heard again."""
        is_only_busy = error.category == ErrorCategory.RATE_LIMIT
        if is_only_busy and not recogniser.is_usable and self.revivals < MOST_REVIVALS:
            self.revivals += 1
            self.spawn(_revive(recogniser, after=self.revivals / 2))

    def on_users_frame(self, _aggregator: object, frame: frames.Frame) -> None:
        if isinstance(frame, frames.TranscriptionFrame):
            self.guard.transcript(" " + frame.text)

    async def run_function_calls(self, function_calls: Any) -> None:
        for each in function_calls:
            self.on_requested(each.tool_call_id)
        await self.run_unguarded(function_calls)

    async def cancel(self, name: str | None) -> None:
        """Pipecat would tell the model "CANCELLED" at any sound, whatever became of the write."""
        handler = self.llm._functions[name].handler
        if self.guard.observes or not hasattr(getattr(handler, "function", handler), "stoptest_tool"):
            await self.cancel_unguarded(name)

    def send_note(self, text: str) -> None:
        note = frames.LLMMessagesAppendFrame([{"role": "user", "content": text}], run_llm=True)
        self.spawn(self.llm.push_frame(note, FrameDirection.UPSTREAM))

    async def reply_comes_anyway(self) -> bool:
        """Equal calls get their one result at once, and the user would hear of it for each."""
        self.results_on_their_way += 1
        try:
            await asyncio.sleep(0)
        finally:
            self.results_on_their_way -= 1
        return self.results_on_their_way > 0

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)


def _ahead_of(processor: Any, kind: type) -> Any:
    while processor and not isinstance(processor, kind):
        processor = processor.previous
    return processor


async def _revive(recogniser: Any, after: float) -> None:
    await asyncio.sleep(after)
    await recogniser.set_usable(True)
    await recogniser._reconnect()


class _OpenAISocket(_Socket):
    """Pipecat answers "CANCELLED" on an interruption, and sends only its history as the user's text."""

    options: Mapping[str, Any] = {**_Socket.options, "answers": "guard", "reports_typing": True}

    async def reply_comes_anyway(self) -> bool:
        return True


class _Handler:
    """A function that answers by `result_callback`, as one that returns its result."""

    def __init__(self, body: Callable[[], Awaitable[Any]], params: FunctionCallParams) -> None:
        self.body = body
        self.result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.properties: Properties | None = None
        self.pipecats_callback = params.result_callback
        params.result_callback = self.on_result

    async def on_result(self, result: Any, *, properties: Properties | None = None) -> None:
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
