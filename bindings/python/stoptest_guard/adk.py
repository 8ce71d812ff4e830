"""The guard on Google ADK's `Runner.run_live`."""

import asyncio
import contextlib
import dataclasses
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any

from google.adk.events import Event
from google.adk.models import Gemini, LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from stoptest_guard._call import Call
from stoptest_guard._framework import FrameworkConnection
from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._hooks import missing_hook
from stoptest_guard._live import turn_on_transcripts

__all__ = ["run_live"]

TESTED = "2.17.1"
PLUGIN = "stoptest_guard"

_guard_of_run: ContextVar[Guard | None] = ContextVar("stoptest_guard.adk.guard", default=None)
# The tool that ADK is calling in this task, and the call's id.
_calling: ContextVar[tuple[BaseTool, str] | None] = ContextVar("stoptest_guard.adk.call", default=None)


async def run_live(guard: Guard, runner: Runner, /, **arguments: Any) -> AsyncGenerator[Event, None]:
    """Takes the place of `runner.run_live(**arguments)`. To run it again, keep the same guard.

    The model's speech comes from here only when it is fit to play, and `interrupted` tells you to clear
    your speaker. Both transcriptions are turned on, since the guard goes by them.
    """
    if not isinstance(guard, Guard) or not isinstance(runner, Runner):
        raise TypeError("run_live() takes a Guard and a Runner")
    _hook_connections()
    if runner.plugin_manager.get_plugin(PLUGIN) is None:
        runner.plugin_manager.register_plugin(_CallIds(PLUGIN))
    async with contextlib.aclosing(runner.run_live(**arguments)) as events:
        while event := await _next_event(guard, events):
            yield event


async def _next_event(guard: Guard, events: AsyncIterator[Event]) -> Event | None:
    """The tasks that ADK starts meanwhile belong to `guard`. What the app does between events does not."""
    of_run, current = _guard_of_run.set(guard), current_guard.set(guard)
    try:
        return await anext(events, None)
    finally:
        _guard_of_run.reset(of_run)
        current_guard.reset(current)


@functools.cache
def _hook_connections() -> None:
    """ADK has no event for a cancellation, the end of a generation or a reconnect.

    This wraps the class's method, since conversations share agents and a transfer brings in another
    model. A run with no guard passes straight through.
    """
    connect_unguarded = getattr(Gemini, "connect", None)
    if connect_unguarded is None:
        raise missing_hook("Gemini.connect", "google-adk", TESTED)

    @contextlib.asynccontextmanager
    async def connect(llm: Gemini, llm_request: LlmRequest) -> AsyncIterator[Any]:
        guard, config = _guard_of_run.get(), llm_request.live_connect_config
        if guard:
            turn_on_transcripts(config)
        async with connect_unguarded(llm, llm_request) as adks:
            if guard is None:
                yield adks
                return
            if not hasattr(adks, "_gemini_session"):
                raise missing_hook("GeminiLlmConnection._gemini_session", "google-adk", TESTED)
            connection = _AdkConnection(guard, adks._gemini_session, llm_request.model or "", config)
            with connection.attached() as guarded:
                adks._gemini_session = guarded
                yield adks

    Gemini.connect = connect  # type: ignore[method-assign, assignment]


class _CallIds(BasePlugin):
    """Gives the guard the id of a call whose function takes no `tool_context`."""

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        _calling.set((tool, tool_context.function_call_id or ""))


class _AdkConnection(FrameworkConnection):
    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        if calling := _calling.get():
            tool, call_id = calling
            # Otherwise an unmarked tool is using this function, and the call is that tool's.
            if tool.name == call.tool.name or hasattr(getattr(tool, "func", None), "stoptest_tool"):
                call.id, call.tool = call_id, dataclasses.replace(call.tool, name=tool.name)
        if asyncio.get_running_loop() is self.loop:
            return await self.outcome_of(call)
        # With `tool_thread_pool_config`, ADK calls from another thread.
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.outcome_of(call), self.loop))
