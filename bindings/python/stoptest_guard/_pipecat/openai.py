"""Pipecat's `OpenAIRealtimeLLMService` under the guard."""

import dataclasses
from collections.abc import Callable, Coroutine
from typing import Any

from pipecat.frames.frames import Frame, FunctionCallResultProperties, LLMMessagesAppendFrame
from pipecat.processors.aggregators.llm_context import standard_message_text
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService

from stoptest_guard._guard import Guard
from stoptest_guard._hooks import missing_hook
from stoptest_guard._pipecat.tools import TESTED, PipecatLink
from stoptest_guard._realtime.events import Event, field
from stoptest_guard._realtime.framework import FrameworkConnection
from stoptest_guard._realtime.socket import GuardedSocket


def hook(guard: Guard, llm: OpenAIRealtimeLLMService) -> None:
    if not hasattr(llm, "_websocket") or not hasattr(llm, "_receive_task_handler"):
        raise missing_hook(
            "OpenAIRealtimeLLMService._websocket and ._receive_task_handler", "pipecat-ai", TESTED
        )
    if llm._websocket:
        raise RuntimeError("attach the guard before the pipeline starts")
    receive_unguarded: Callable[[], Coroutine[Any, Any, None]] = llm._receive_task_handler

    # Pipecat calls this for each socket that it opens, before it uses that.
    def receive() -> Coroutine[Any, Any, None]:
        vars(llm)["_websocket"] = GuardedSocket(_Connection(guard), llm._websocket)
        return receive_unguarded()

    def on_frame(_llm: OpenAIRealtimeLLMService, frame: Frame) -> None:
        for message in frame.messages if isinstance(frame, LLMMessagesAppendFrame) else []:
            if field(message, "role") == "user" and (text := standard_message_text(message)):
                guard.typed(text)

    vars(llm)["_receive_task_handler"] = receive
    llm.add_event_handler("on_before_process_frame", on_frame)


class _Connection(FrameworkConnection, PipecatLink):
    def on_pipecats_voice(self, speaking: bool) -> None:
        self.hearing.on_voice("pipecat", speaking)

    def on_typed(self, text: str) -> None:
        """The only text that Pipecat sends as the user's is its history."""

    def amend(self, properties: FunctionCallResultProperties | None) -> FunctionCallResultProperties:
        return dataclasses.replace(properties or FunctionCallResultProperties(), run_llm=False)

    def lets_item_by(self, creation: Event) -> bool:
        # Pipecat answers "CANCELLED" on an interruption, whatever becomes of the job.
        is_output = field(creation, "item", "type") == "function_call_output"
        if is_output and field(creation, "item", "call_id") in self.guarded_calls:
            return False
        return super().lets_item_by(creation)
