"""The guard on the OpenAI Agents SDK's realtime sessions. The SDK still runs and answers each tool."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from agents import RunContextWrapper
from agents.realtime import OpenAIRealtimeWebSocketModel, RealtimeModelSendEvent, RealtimeModelSendToolOutput

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard
from stoptest_guard._support import require
from stoptest_guard.frames import GuardedSocket

__all__ = ["GuardedModel"]


class GuardedModel(OpenAIRealtimeWebSocketModel):
    """The `model` for a `RealtimeRunner` whose marked tools are to be guarded. Keep it over reconnects.

    The model's speech reaches the session only when it is fit to play, and `audio_interrupted` tells you
    to clear your speaker. `options` are those of `OpenAIRealtimeWebSocketModel`.
    """

    def __init__(self, guard: Guard, **options: Any) -> None:
        if not isinstance(guard, Guard):
            raise TypeError(f"GuardedModel takes a Guard, not {guard!r}")
        require("openai-agents", OpenAIRealtimeWebSocketModel, "_create_websocket_connection")
        super().__init__(**options)
        self._guard = guard
        self._guarded: _Socket | None = None

    async def _create_websocket_connection(self, *args: Any, **kwargs: Any) -> Any:
        self._guarded = _Socket(self._guard, await super()._create_websocket_connection(*args, **kwargs))
        return self._guarded

    async def send_event(self, event: RealtimeModelSendEvent) -> None:
        asks_for_a_reply = isinstance(event, RealtimeModelSendToolOutput) and event.start_response
        if not asks_for_a_reply or self._guarded is None or self._guard.observes:
            return await super().send_event(event)
        # The SDK would ask later, too late to share the reply to a note.
        assert isinstance(event, RealtimeModelSendToolOutput)
        await super().send_event(dataclasses.replace(event, start_response=False))
        await self._guarded.send('{"type": "response.create"}')


class _Socket(GuardedSocket):
    runs_in_threads = True

    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        call.args = {name: value for name, value in given.items() if not isinstance(value, RunContextWrapper)}
