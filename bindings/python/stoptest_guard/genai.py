"""The guard on the google-genai SDK's Live sessions."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from google import genai
from google.genai import live, types

from stoptest_guard._call import Call, Tool
from stoptest_guard._guard import Guard, tool_of
from stoptest_guard._live import Connection, GuardedSession, function_response, turn_on_transcripts
from stoptest_guard._tool import run

__all__ = ["connect"]


@contextlib.asynccontextmanager
async def connect(
    guard: Guard,
    client: genai.Client,
    tools: Iterable[Callable[..., Any]],
    *,
    model: str,
    config: types.LiveConnectConfigOrDict | None = None,
) -> AsyncIterator[live.AsyncSession]:
    """Takes the place of `client.aio.live.connect`. To reconnect, use it again with the same guard.

    It runs and answers the calls to `tools`, which are marked functions, and `receive()` gives you the
    rest. The model's speech comes from there only when it is fit to play, and `interrupted` tells you to
    clear your speaker. Both transcriptions are turned on, since the guard goes by them.
    """
    marked = {tool_of(function).name: function for function in tools}
    config = types.LiveConnectConfig.model_validate(config or {}).model_copy()
    turn_on_transcripts(config)
    async with client.aio.live.connect(model=model, config=config) as session:
        connection = _ToolRunner(guard, session, model, config)
        connection.tools = marked
        guard.attach(connection)
        connection.start()
        with contextlib.closing(connection):
            yield GuardedSession(connection)


class _ToolRunner(Connection):
    tools: dict[str, Callable[..., Any]]

    def take(self, call: types.FunctionCall) -> bool:
        """Gives the guard a call, unless that is for a tool which the app answers itself."""
        name, args = call.name or "", call.args or {}
        if name in self.tools:
            function = self.tools[name]
            tool = tool_of(function)
            body = functools.partial(run, function.__dict__["stoptest_function"], **args)
        elif name in self.behaviors:
            return False
        else:
            tool = Tool(name, read=True)
            body = functools.partial(run, lambda: {"error": f"There is no tool named {name}."})
        behavior = self.behaviors.get(name, "unset")
        self.guard.start(Call(tool, args, body, call.id or "", behavior, self.model))
        return True

    def respond(self, call: Call, response: Any) -> None:
        self.outbox.put_nowait(function_response(call, response))
