"""The guard on the OpenAI Agents SDK's realtime sessions."""

import asyncio
import dataclasses
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any

from agents import RunContextWrapper
from agents.realtime import OpenAIRealtimeWebSocketModel, RealtimeModelSendEvent, RealtimeModelSendToolOutput
from agents.tool_context import ToolContext

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._hooks import missing_hook
from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import MOST_CALLS, Event
from stoptest_guard._realtime.framework import FrameworkConnection
from stoptest_guard._realtime.socket import GuardedSocket

__all__ = ["GuardedModel"]

TESTED = "0.28.0"
# Seconds that a note waits for the SDK to send an output, so that the two share a reply.
OUTPUT_WITHIN = 0.1

# The name and id of the call for which the SDK started this task.
_calling: ContextVar[tuple[str, str]] = ContextVar("stoptest_guard.openai_agents.call", default=("", ""))


class GuardedModel(OpenAIRealtimeWebSocketModel):
    """The `model` for a `RealtimeRunner` whose marked tools are to be guarded. Keep it over reconnects.

    The model's speech reaches the session only when it is fit to play, and `audio_interrupted` tells you
    to clear your speaker. `options` are those of `OpenAIRealtimeWebSocketModel`.
    """

    def __init__(self, guard: Guard, **options: Any) -> None:
        if not isinstance(guard, Guard):
            raise TypeError(f"GuardedModel takes a Guard, not {guard!r}")
        if not hasattr(OpenAIRealtimeWebSocketModel, "_create_websocket_connection"):
            raise missing_hook("the model's _create_websocket_connection", "openai-agents", TESTED)
        super().__init__(**options)
        self._guard = guard
        self._connection: _Connection | None = None
        current_guard.set(guard)

    async def _create_websocket_connection(self, *args: Any, **kwargs: Any) -> Any:
        socket = await super()._create_websocket_connection(*args, **kwargs)
        self._connection = _Connection(self._guard)
        return GuardedSocket(self._connection, socket)

    async def send_event(self, event: RealtimeModelSendEvent) -> None:
        connection = self._connection
        if not (
            connection
            and isinstance(event, RealtimeModelSendToolOutput)
            and event.tool_call.call_id in connection.guarded_calls
        ):
            await super().send_event(event)
        elif connection.due.pop(event.tool_call.call_id, None):
            await super().send_event(dataclasses.replace(event, start_response=False))
            connection.on_output_sent()


class _Connection(FrameworkConnection):
    """The SDK's output is preferred to the guard's, since it has been through the tool's guardrails."""

    def __init__(self, guard: Guard) -> None:
        super().__init__(guard)
        #: The guard's outputs, for calls that the SDK may now answer.
        self.due: dict[str, Event] = {}
        #: The SDK has stopped waiting for these, as after a timeout, so what it answers is not the outcome.
        self.abandoned: deque[str] = deque(maxlen=MOST_CALLS)
        self.waiting_notes: list[str] = []

    async def receive(self) -> Event:
        event = await super().receive()
        if event["type"] == "response.output_item.done" and events.is_call(item := event.get("item")):
            _calling.set((events.field(item, "name"), events.field(item, "call_id")))
        return event

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        context = next((each for each in given.values() if isinstance(each, ToolContext)), None)
        name, call_id = (context.tool_name, context.tool_call_id) if context else _calling.get()
        call.args = {
            key: value for key, value in call.args.items() if not isinstance(value, RunContextWrapper)
        }
        # Otherwise an unmarked tool is using this function, and the call is that tool's.
        if name == call.tool.name and call_id not in self.guarded_calls:
            call.id = call_id
        try:
            return await self.outcome_of(call)
        except asyncio.CancelledError:
            self.abandoned.append(call.id)
            self.answer_if_abandoned(call.id)
            raise

    def respond(self, call: Call, response: Any) -> None:
        if call.id in self.seen_calls:
            self.due[call.id] = events.output(call.id, response)
            self.answer_if_abandoned(call.id)

    def answer_if_abandoned(self, call_id: str) -> None:
        if call_id in self.abandoned and call_id in self.due:
            self.replies.tell(self.due.pop(call_id))

    def send_note(self, text: str) -> None:
        self.waiting_notes.append(text)
        asyncio.get_running_loop().call_later(OUTPUT_WITHIN if self.due else 0, self.release_notes)

    def on_output_sent(self) -> None:
        self.replies.owe()
        if not self.due:
            self.release_notes()

    def release_notes(self) -> None:
        while self.waiting_notes:
            super().send_note(self.waiting_notes.pop(0))
