"""The guard on the openai SDK's Realtime connections."""

import contextlib
import functools
import json
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any

from openai import AsyncOpenAI
from openai.resources.realtime.realtime import AsyncRealtimeConnection

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard, tool_of
from stoptest_guard._hooks import missing_hook
from stoptest_guard._realtime import events
from stoptest_guard._realtime.connection import Connection
from stoptest_guard._realtime.events import Event, field
from stoptest_guard._realtime.socket import GuardedSocket
from stoptest_guard._tool import run

__all__ = ["connect"]

TESTED = "3.76.1"


@contextlib.asynccontextmanager
async def connect(
    guard: Guard, client: AsyncOpenAI, tools: Iterable[Callable[..., Any]], **options: Any
) -> AsyncIterator[AsyncRealtimeConnection]:
    """Takes the place of `client.realtime.connect(**options)`. To reconnect, use the same guard again.

    It runs and answers the calls to `tools`, which are marked functions, and the connection gives you the
    rest. The model's speech comes from there only when it is fit to play, and `speech_started` tells you to
    clear your speaker. Input transcription is turned on, since the guard goes by it.
    """
    if not isinstance(guard, Guard) or not isinstance(client, AsyncOpenAI):
        raise TypeError("connect() takes a Guard and an AsyncOpenAI")
    marked = {tool_of(function).name: function for function in tools}
    manager = client.realtime.connect(**options)
    open_unguarded = getattr(manager, "_connect_ws", None)
    if open_unguarded is None:
        raise missing_hook("AsyncRealtimeConnectionManager._connect_ws", "openai", TESTED)

    # With `on_reconnecting`, the SDK opens its later sockets by this too.
    async def open_socket(*args: Any, **kwargs: Any) -> GuardedSocket:
        return GuardedSocket(_ToolRunner(guard, marked), await open_unguarded(*args, **kwargs))

    vars(manager)["_connect_ws"] = open_socket
    async with manager as connection:
        yield connection


class _ToolRunner(Connection):
    def __init__(self, guard: Guard, tools: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__(guard)
        self.tools = tools
        #: Every tool that the session, or a response of the app's, has been given.
        self.declared: set[str] = set()

    def on_event(self, event: Event) -> None:
        self.declare(field(event, "session", "tools"))
        super().on_event(event)

    def lets_create_by(self, create: Event) -> bool:
        self.declare(field(create, "response", "tools"))
        return super().lets_create_by(create)

    def declare(self, tools: Any) -> None:
        self.declared.update(field(each, "name") for each in tools or [])

    def take(self, call_id: str, name: str, arguments: str) -> bool:
        function = self.tools.get(name)
        if function is None:
            is_made_up = bool(self.declared) and name not in self.declared
            if is_made_up:
                self.refuse(call_id, f"There is no tool named {name}.")
            return is_made_up
        try:
            args = json.loads(arguments or "{}")
            body = functools.partial(run, function.__dict__["stoptest_function"], **args)
            self.guard.start(Call(tool_of(function), args, body, call_id, "non-blocking"))
        except (TypeError, ValueError):
            self.refuse(call_id, "The arguments are not a JSON object.")
        return True

    def refuse(self, call_id: str, why: str) -> None:
        self.replies.tell(events.output(call_id, {"error": why}))
