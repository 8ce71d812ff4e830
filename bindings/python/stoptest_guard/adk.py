"""The guard on Google ADK's `Runner.run_live`. ADK still runs and answers each tool."""

import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextvars import ContextVar
from typing import Any

from google.adk.events import Event
from google.adk.models import Gemini
from google.adk.runners import Runner
from google.adk.tools.tool_context import ToolContext

from stoptest_guard._call import Call
from stoptest_guard._genai import guarding, hook_sockets
from stoptest_guard._guard import Guard, current_guards
from stoptest_guard._support import require
from stoptest_guard.frames import GuardedSocket

__all__ = ["run_live"]

_guard_of_run: ContextVar[Guard | None] = ContextVar("stoptest_guard.adk", default=None)


async def run_live(guard: Guard, runner: Runner, /, **arguments: Any) -> AsyncGenerator[Event, None]:
    """Takes the place of `runner.run_live(**arguments)`. To run it again, keep the same guard.

    The model's speech comes from here only when it is fit to play, and `interrupted` tells you to clear
    your speaker. Both transcriptions are turned on, since the guard goes by them.
    """
    if not isinstance(guard, Guard) or not isinstance(runner, Runner):
        raise TypeError("run_live() takes a Guard and a Runner")
    require("google-adk", Gemini, "connect")
    _hook_connections()
    async with contextlib.aclosing(runner.run_live(**arguments)) as events:
        while event := await _next_event(guard, events):
            yield event


async def _next_event(guard: Guard, events: AsyncIterator[Event]) -> Event | None:
    """The tasks that ADK starts meanwhile belong to `guard`. What the app does between events does not."""
    of_run, current = _guard_of_run.set(guard), current_guards.set((guard,))
    try:
        return await anext(events, None)
    finally:
        _guard_of_run.reset(of_run)
        current_guards.reset(current)


@functools.cache
def _hook_connections() -> None:
    """This wraps the class's method, since conversations share agents and a transfer brings in another
    model. A run with no guard passes straight through.
    """
    hook_sockets()
    connect_unguarded = Gemini.connect

    def connect(llm: Gemini, llm_request: Any) -> Any:
        if guard := _guard_of_run.get():
            return guarding(functools.partial(_Socket, guard), connect_unguarded, llm, llm_request)
        return connect_unguarded(llm, llm_request)

    Gemini.connect = connect  # type: ignore[method-assign, assignment]


class _Socket(GuardedSocket):
    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        call.args = {name: value for name, value in given.items() if not isinstance(value, ToolContext)}
