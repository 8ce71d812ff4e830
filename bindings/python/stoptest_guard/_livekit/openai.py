"""LiveKit's OpenAI Realtime model under the guard.

LiveKit still runs each tool. The guard answers the marked ones, because LiveKit holds a result back until
its speech has played, and asks for no reply to one whose turn was interrupted.
"""

import functools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import aiohttp
from livekit.agents import AgentSession, FunctionToolsExecutedEvent, llm

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._livekit.session import asked_for, pause, private, release_tools, resume, run_tool
from stoptest_guard._realtime import events
from stoptest_guard._realtime.framework import FrameworkConnection

ENDINGS = (
    aiohttp.WSMsgType.CLOSE,
    aiohttp.WSMsgType.CLOSING,
    aiohttp.WSMsgType.CLOSED,
    aiohttp.WSMsgType.ERROR,
)


class Adapter:
    """Lasts as long as the `AgentSession`, over all its agents and connections."""

    def __init__(self, guard: Guard, session: AgentSession[Any]) -> None:
        self.guard = guard
        self.session = session
        self.connection: _Connection | None = None
        session.on("function_tools_executed", self.on_tools_executed)
        current_guard.set(guard)

    def open_model_session(self, original: Callable[..., llm.RealtimeSession[Any]], **options: Any) -> Any:
        model_session = original(**options)
        vars(model_session).update(
            _create_ws_conn=functools.partial(self.connect, private(model_session, "_create_ws_conn")),
            update_chat_ctx=functools.partial(self.update_history, model_session),
        )
        model_session.on("error", self.on_error)
        return model_session

    async def connect(self, original: Callable[[], Awaitable[aiohttp.ClientWebSocketResponse]]) -> "_Socket":
        socket = await original()
        self.connection = _Connection(self.guard, self.session)
        return _Socket(self.connection, socket)

    def on_error(self, error: llm.RealtimeModelError) -> None:
        if not error.recoverable and self.guard._link is self.connection:
            release_tools(self.guard)

    def on_voice(self, speaking: bool) -> None:
        if self.connection:
            self.connection.hearing.on_voice("livekit", speaking)

    def is_answered_by_guard(self, item: llm.ChatItem) -> bool:
        """Whether `item` is LiveKit's output for a call to which the guard gives its own."""
        if not isinstance(item, llm.FunctionCallOutput) or events.is_own(item.id):
            return False
        return self.connection is not None and item.call_id in self.connection.guarded_calls

    def on_tools_executed(self, event: FunctionToolsExecutedEvent) -> None:
        for output in filter(self.is_answered_by_guard, event.function_call_outputs):
            output.reply_required = False

    async def update_history(
        self, model_session: llm.RealtimeSession[Any], chat_ctx: llm.ChatContext
    ) -> None:
        items = [item for item in chat_ctx.items if not self.is_answered_by_guard(item)]
        _keep_guards_items(items, model_session.chat_ctx.items)
        await type(model_session).update_chat_ctx(model_session, llm.ChatContext(items))


def _keep_guards_items(items: list[llm.ChatItem], on_server: list[llm.ChatItem]) -> None:
    """LiveKit deletes what its history lacks. The guard's items go only with all that is before them."""
    ids = [item.id for item in items]
    at = None
    for item in on_server:
        if item.id in ids:
            at = ids.index(item.id) + 1
        elif at is not None and events.is_own(item.id):
            items.insert(at, item)
            ids.insert(at, item.id)
            at += 1


class _Connection(FrameworkConnection):
    def __init__(self, guard: Guard, session: AgentSession[Any]) -> None:
        super().__init__(guard)
        self.session = session

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        asked = asked_for(call, lambda call_id: call_id in self.apps_calls)
        # Otherwise an unmarked tool is using this function, and the call is that tool's.
        if asked and asked.call_id not in self.guarded_calls and self.is_marked(asked.name):
            call.id = asked.call_id
        return await run_tool(call, self.outcome_of)

    def is_marked(self, name: str) -> bool:
        tools = llm.ToolContext([*self.session.tools, *self.session.current_agent.tools])
        return hasattr(tools.function_tools.get(name), "stoptest_tool")

    def on_typed(self, text: str) -> None:
        """On the wire, typed text looks like history. The session tells them apart."""

    def hold_playback(self) -> None:
        super().hold_playback()
        pause(self.session)

    def resume_playback(self) -> None:
        super().resume_playback()
        resume(self.session)


class _Message(NamedTuple):
    type: aiohttp.WSMsgType
    data: str = ""


class _Socket:
    """Takes the place of aiohttp's socket in LiveKit's plugin."""

    def __init__(self, connection: _Connection, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.connection = connection
        self.socket = socket
        connection.open(self.read, socket.send_str)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.socket, name)

    async def read(self) -> str | bytes:
        message = await self.socket.receive()
        if message.type in ENDINGS:
            raise EOFError
        frame: str | bytes = message.data
        return frame

    async def receive(self) -> _Message:
        try:
            return _Message(aiohttp.WSMsgType.TEXT, json.dumps(await self.connection.receive()))
        except EOFError:
            return _Message(aiohttp.WSMsgType.CLOSED)

    async def send_str(self, frame: str) -> None:
        if self.connection.lets_by(frame):
            await self.socket.send_str(frame)

    async def close(self) -> None:
        self.connection.close(EOFError())
        await self.socket.close()
