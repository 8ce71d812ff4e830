"""The guard on LiveKit Agents, in a cascade or with its Gemini Live or OpenAI Realtime model.

LiveKit still runs each tool. On those two the guard answers the marked ones, because LiveKit holds a result
back until its speech has played, and asks for no reply to one whose turn was interrupted.
"""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import aiohttp
from livekit import agents
from livekit.agents import Agent, AgentSession, llm
from livekit.agents.voice import agent as activity

from stoptest_guard._call import Call, Link
from stoptest_guard._cascade import CascadeLink
from stoptest_guard._guard import MOST_JOBS, Guard
from stoptest_guard._support import is_a, require
from stoptest_guard.frames import GuardedSocket

__all__ = ["attach"]

PACKAGE = "livekit-agents"
# Begins the id of each item that the guard makes.
GUARDS_ID = "stoptest_"
# The seconds that LiveKit is given to start a tool, before it gets the model's next message.
STARTS_WITHIN = 0.5


def attach(
    guard: Guard, session: AgentSession[Any], model: llm.RealtimeModel | llm.LLM[Any] | None = None
) -> None:
    """Guards the marked tools of `session`, over its hand-offs too. Call it before `session.start`.

    An agent's own `model` is guarded once that agent starts. If LiveKit gives a session up, attach the same
    guard to the next one, and the model is told what became of the calls that were under way.
    """
    require(PACKAGE, activity, "_get_activity_task_info", "_set_activity_task_info")
    require(PACKAGE, session, "_activity", "_update_activity", "_user_turn_claims", "_using_default_vad")
    if session._activity is not None:
        raise RuntimeError("attach the guard before session.start()")
    adapter = _Adapter(guard, session)
    if chosen := model or session.llm:
        adapter.hook(chosen)
    vars(session)["_update_activity"] = functools.partial(adapter.start_agent, session._update_activity)
    session.on("close", adapter.on_close)
    session.on("user_state_changed", adapter.on_user_state)
    session.on("user_input_transcribed", adapter.on_transcript)
    session.on("agent_state_changed", adapter.on_agent_state)
    session.on("error", adapter.on_session_error)
    session.on("conversation_item_added", adapter.on_item)
    session.on("function_tools_executed", adapter.on_tools_executed)
    guard._make_current()


class _Adapter:
    """Lasts as long as the `AgentSession`, over all its agents and connections."""

    def __init__(self, guard: Guard, session: AgentSession[Any]) -> None:
        self.guard = guard
        self.session = session
        self.models: list[object] = []
        self.hears_speech = False
        self.answered_by_guard: deque[str] = deque(maxlen=MOST_JOBS)

    # Models and their connections.

    async def start_agent(self, start: Callable[..., Awaitable[None]], agent: Agent, **options: Any) -> None:
        self.hook(agent.llm or self.session.llm)
        await start(agent, **options)

    def hook(self, model: Any) -> None:
        if isinstance(model, llm.LLM):
            return self.hook_chat(model)
        if model in self.models:
            return
        if is_a(model, "livekit.plugins.google.realtime", "RealtimeModel"):
            hook_session = self.hook_gemini
        elif is_a(model, "livekit.plugins.openai.realtime", "RealtimeModel"):
            hook_session = self.hook_openai
        else:
            raise TypeError(
                f"the guard needs an LLM, or a RealtimeModel of livekit.plugins.google or .openai: {model!r}"
            )
        if "session" in vars(model):
            raise RuntimeError("this model has a guard already. Give each session a RealtimeModel of its own")
        open_unguarded = model.session

        def open_session(**options: Any) -> Any:
            model_session = open_unguarded(**options)
            hook_session(model_session)
            model_session.on("error", self.on_error)
            return model_session

        model.session = open_session
        self.models.append(model)

    def hook_chat(self, model: Any) -> None:
        if not self.cascade:
            _Cascade(self)
        if model in self.models:
            return
        if "chat" in vars(model):
            raise RuntimeError("this model has a guard already. Give each session an LLM of its own")
        chat_unguarded = model.chat

        def chat(**options: Any) -> Any:
            stream = chat_unguarded(**options)
            require(PACKAGE, stream, "_event_aiter")
            if self.cascade:
                stream._event_aiter = _noting_calls(stream._event_aiter, self.cascade.model_is_asked())
            return stream

        model.chat = chat
        self.models.append(model)

    @property
    def cascade(self) -> "_Cascade | None":
        link = self.guard._link
        return link if isinstance(link, _Cascade) and link.adapter is self else None

    def hook_gemini(self, model_session: Any) -> None:
        from stoptest_guard._genai import guard_client

        require(PACKAGE, model_session, "_client")
        guard_client(model_session._client, functools.partial(_GeminiSocket, self))

    def hook_openai(self, model_session: Any) -> None:
        require(PACKAGE, model_session, "_create_ws_conn")
        connect_unguarded, update = model_session._create_ws_conn, model_session.update_chat_ctx

        async def connect() -> _AiohttpSocket:
            return _AiohttpSocket(self, await connect_unguarded())

        async def update_history(chat_ctx: llm.ChatContext) -> None:
            items = [item for item in chat_ctx.items if not self.is_answered_by_guard(item)]
            _keep_guards_items(items, model_session.chat_ctx.items)
            await update(llm.ChatContext(items))

        vars(model_session).update(_create_ws_conn=connect, update_chat_ctx=update_history)

    def on_error(self, error: llm.RealtimeModelError) -> None:
        # LiveKit now closes the session once its tools return, so they must not wait for a resume.
        link = self.guard._link
        if not error.recoverable and isinstance(link, _Socket) and link.adapter is self:
            self.guard._send({"type": "finish"})

    def on_close(self, _: object) -> None:
        for model in self.models:
            vars(model).pop("chat" if isinstance(model, llm.LLM) else "session", None)
        if self.cascade:
            self.guard._send({"type": "finish"})

    # What only the session knows.

    def on_user_state(self, event: agents.UserStateChangedEvent) -> None:
        if event.new_state == "speaking" and self.state_is_from_a_vad():
            self.hears_speech = True
            self.guard.speech_started()
        elif self.hears_speech:
            self.hears_speech = False
            self.guard.speech_ended()

    def state_is_from_a_vad(self) -> bool:
        """LiveKit also calls the user "speaking" as they type, and, with no VAD, at each of the model's turns."""
        if self.session._user_turn_claims:
            return False
        if self.cascade:
            return True
        agents_own = self.session.current_agent.vad
        if agents_own or agents_own is None:
            return bool(agents_own)
        return self.session.vad is not None and not self.session._using_default_vad

    def on_transcript(self, event: agents.UserInputTranscribedEvent) -> None:
        if self.cascade and event.is_final:
            self.guard.transcript(" " + event.transcript)

    def on_agent_state(self, event: agents.AgentStateChangedEvent) -> None:
        if self.cascade and event.new_state == "speaking":
            self.guard.model_spoke()
        elif self.cascade and event.old_state == "speaking":
            self.guard.turn_complete()

    def on_session_error(self, event: agents.ErrorEvent) -> None:
        if self.cascade and not getattr(event.error, "recoverable", False):
            self.cascade.reply_failed()

    def on_item(self, event: agents.ConversationItemAddedEvent) -> None:
        item = event.item
        if isinstance(item, llm.ChatMessage) and item.role == "user" and item.transcript_confidence is None:
            self.guard.typed(item.text_content or "")

    # Results.

    def is_marked(self, name: str) -> bool:
        tools = llm.ToolContext([*self.session.tools, *self.session.current_agent.tools])
        return hasattr(tools.function_tools.get(name), "stoptest_tool")

    def is_answered_by_guard(self, item: llm.ChatItem) -> bool:
        """Whether `item` is LiveKit's output for a call to which the guard gives its own."""
        is_livekits = isinstance(item, llm.FunctionCallOutput) and not item.id.startswith(GUARDS_ID)
        return is_livekits and getattr(item, "call_id", None) in self.answered_by_guard

    def on_tools_executed(self, event: agents.FunctionToolsExecutedEvent) -> None:
        if isinstance(self.guard._link, _AiohttpSocket):
            for output in filter(self.is_answered_by_guard, event.function_call_outputs):
                output.reply_required = False


async def _noting_calls(
    chunks: AsyncIterator[llm.ChatChunk], note: Callable[[str], None]
) -> AsyncIterator[llm.ChatChunk]:
    async for chunk in chunks:
        for call in chunk.delta.tool_calls if chunk.delta else []:
            note(call.call_id)
        yield chunk


def _keep_guards_items(items: list[llm.ChatItem], on_server: list[llm.ChatItem]) -> None:
    """LiveKit deletes what its history lacks. The guard's items go only with all that is before them."""
    ids = [item.id for item in items]
    at = None
    for item in on_server:
        if item.id in ids:
            at = ids.index(item.id) + 1
        elif at is not None and item.id.startswith(GUARDS_ID):
            items.insert(at, item)
            ids.insert(at, item.id)
            at += 1


class _Calls(Link):
    adapter: _Adapter
    guard: Guard

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        task = asyncio.current_task()
        running = activity._get_activity_task_info(task) if task else None
        # Otherwise an unmarked tool is using this function, and the call is that tool's.
        if running and running.function_call and self.adapter.is_marked(running.function_call.name):
            call.id = running.function_call.call_id
        call.args = {name: value for name, value in given.items() if not isinstance(value, agents.RunContext)}
        call.body = body = _Body(call.body, running)
        if call.id and not self.guard.observes:
            self.adapter.answered_by_guard.append(call.id)
        response = await start(call)
        if body.asked_for_silence and (self.guard.observes or self.adapter.cascade):
            raise llm.StopResponse
        return body.result if body.has_returned else response


class _Cascade(_Calls, CascadeLink):
    def __init__(self, adapter: _Adapter) -> None:
        self.adapter = adapter
        super().__init__(adapter.guard)

    def send_note(self, text: str) -> None:
        self.adapter.session.generate_reply(instructions=text)


class _Socket(_Calls, GuardedSocket):
    options: Mapping[str, Any] = {"answers": "guard", "reports_typing": True, "hears_late": True}

    def __init__(self, adapter: _Adapter, socket: Any) -> None:
        self.adapter = adapter
        super().__init__(adapter.guard, socket)

    def hold_playback(self) -> None:
        if (output := self.adapter.session.output.audio) and output.can_pause:
            output.pause()

    def resume_playback(self) -> None:
        if (output := self.adapter.session.output.audio) and output.can_pause:
            output.resume()


class _GeminiSocket(_Socket):
    """LiveKit takes any content after a call for an interruption, and drops a call that it has yet to start."""

    starting: asyncio.Event | None = None

    async def recv(self, decode: bool | None = None) -> Any:
        if self.starting:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self.starting.wait(), STARTS_WITHIN)
        frame = await super().recv(decode)
        is_a_call = b'"toolCall"' in frame if isinstance(frame, bytes) else '"toolCall"' in frame
        self.starting = asyncio.Event() if is_a_call and not self.guard.observes else None
        return frame

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        if self.starting:
            self.starting.set()
        return await super().run_call(call, given, start)


class _Body:
    """Runs a tool's own code, and keeps what is meant for LiveKit out of what the model is told."""

    def __init__(self, run: Callable[[], Awaitable[Any]], running: Any) -> None:
        self.run = run
        self.running = running
        self.result: Any = None
        self.has_returned = self.asked_for_silence = False

    async def __call__(self) -> Any:
        # Only a tool's own task may await an `AgentTask`.
        if self.running and (task := asyncio.current_task()):
            activity._set_activity_task_info(task, **vars(self.running))
        try:
            self.result = await self.run()
        except llm.StopResponse:  # it is no failure
            self.asked_for_silence = True
        self.has_returned = True
        output = self.result.output if isinstance(self.result, llm.ToolResult) else self.result
        parts = output if isinstance(output, tuple | list) else [output]
        if not any(isinstance(part, Agent) for part in parts):
            return output
        return next((part for part in parts if not isinstance(part, Agent)), None)


class _Message(NamedTuple):
    type: aiohttp.WSMsgType
    data: str = ""


class _AiohttpSocket(_Socket):
    """Takes the place of aiohttp's socket in LiveKit's OpenAI plugin."""

    async def _read(self) -> Any:
        message = await self._socket.receive()
        if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            raise EOFError
        return message.data

    async def _write(self, frame: str) -> None:
        await self._socket.send_str(frame)

    async def receive(self) -> _Message:
        try:
            return _Message(aiohttp.WSMsgType.TEXT, await self.recv())
        except EOFError:
            return _Message(aiohttp.WSMsgType.CLOSED)

    async def send_str(self, frame: str) -> None:
        await self.send(frame)
