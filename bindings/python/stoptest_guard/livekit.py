"""The guard on LiveKit Agents, with its Gemini Live model.

LiveKit still runs each tool. The guard sits on the model's connection, because the plugin keeps voice
activity, cancellations and reconnects to itself, and holds a response back until its speech has played.
"""

import asyncio
import contextlib
import functools
import logging
import uuid
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from google.genai import live, types
from livekit.agents import Agent, AgentSession, ConversationItemAddedEvent, UserStateChangedEvent, llm
from livekit.agents.voice import agent as livekit_agent
from livekit.plugins.google.realtime import RealtimeModel
from livekit.plugins.google.realtime.realtime_api import RealtimeSession

from stoptest_guard._call import Call, Link
from stoptest_guard._gemini import behaviors_of, report
from stoptest_guard._guard import Guard, current_guard

__all__ = ["attach"]
log = logging.getLogger(__package__)

TESTED = "livekit-agents 1.8.10 with livekit-plugins-google 1.8.9"
# Messages that wait for playback to resume, or ids that are remembered: many minutes' worth.
MOST_WAITING = 4096
# How long LiveKit may take to start a tool, in seconds. It never starts one with invalid arguments.
START_WITHIN = 0.5
# Begins the id that we give a call which came without one.
OWN_ID = "stoptest-"


def attach(guard: Guard, session: AgentSession[Any], model: RealtimeModel | None = None) -> None:
    """Guards the marked tools of `session`. Call it before `session.start`, and in the same task.

    Name the `model` if it is an agent's and not the session's. If LiveKit gives a session up, attach the
    same guard to the next one, and the model is told what became of the calls that were under way.
    """
    chosen = model or session.llm
    if not isinstance(chosen, RealtimeModel):
        raise TypeError(f"the guard needs livekit.plugins.google's RealtimeModel, not {chosen!r}")
    if _private(session, "_activity") is not None:
        raise RuntimeError("attach the guard before session.start()")
    if "session" in vars(chosen):
        raise RuntimeError("this model has a guard already. Give each session a RealtimeModel of its own")
    _private(livekit_agent, "_get_activity_task_info")
    _private(session, "_user_turn_claims")
    _private(session, "_using_default_vad")

    link = _SessionLink(guard, session)
    vars(chosen)["session"] = functools.partial(link.open_model_session, chosen.session)
    session.on("close", lambda _: vars(chosen).pop("session", None))
    session.on("user_state_changed", link.on_user_state)
    session.on("conversation_item_added", link.on_item)
    guard.attach(link)


def _private(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        raise RuntimeError(f"the guard needs LiveKit's {name}, which is missing. It is tested on {TESTED}")
    return getattr(owner, name)


class _SessionLink(Link):
    """Lasts as long as the `AgentSession`, over all its agents and connections."""

    def __init__(self, guard: Guard, session: AgentSession[Any]) -> None:
        self.guard = guard
        self.session = session
        self.connection: _Connection | None = None
        self.speaker = _Speaker(session, self.pass_on)
        self.calls = _Calls()
        self.hears_speech = False

    # Connections.

    def open_model_session(self, original: Callable[..., RealtimeSession], **options: Any) -> Any:
        model_session = original(**options)
        sdk = _private(model_session, "_client").aio.live
        sdk.connect = functools.partial(self.connect, model_session, sdk.connect)
        model_session.on("error", self.on_error)
        model_session.on("generation_created", lambda _: self.speaker.on_new_reply())
        return model_session

    @contextlib.asynccontextmanager
    async def connect(
        self, owner: RealtimeSession, original: Any, *, model: str, config: types.LiveConnectConfig
    ) -> AsyncIterator["_Connection"]:
        if config.input_audio_transcription is None:
            raise RuntimeError("the guard goes by the user's words, so leave input_audio_transcription on")
        async with original(model=model, config=config) as socket:
            connection = _Connection(self, owner, socket, model, config)
            try:
                yield connection
            finally:
                for worker in connection.workers:
                    worker.cancel()
                self.on_lost(connection)

    def on_connected(self, connection: "_Connection") -> None:
        self.connection = connection
        if not connection.resumed:
            self.calls.forget_ids()
        self.guard.connected(resumed=connection.resumed)

    def on_lost(self, connection: "_Connection") -> None:
        if self.connection is connection:
            self.connection = None
            self.speaker.discard_withheld()
            self.guard.disconnected()

    def on_error(self, error: llm.RealtimeModelError) -> None:
        # LiveKit now closes the session, once its tools return. They must not wait for a resume.
        if not error.recoverable and self.connection is None and self.guard._link is self:
            self.guard.connected(resumed=False)
            self.guard.disconnected()

    def pass_on(self, message: types.LiveServerMessage) -> None:
        if self.connection:
            self.connection.inbox.put_nowait(message)

    # What only the session knows.

    def on_user_state(self, event: UserStateChangedEvent) -> None:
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
        agents_own = self.session.current_agent.vad
        if agents_own or agents_own is None:
            return bool(agents_own)
        return self.session.vad is not None and not self.session._using_default_vad

    def on_item(self, event: ConversationItemAddedEvent) -> None:
        item = event.item
        if not isinstance(item, llm.ChatMessage) or item.role != "user":
            return
        if item.transcript_confidence is None and item.text_content:
            self.guard.typed(item.text_content)

    # The guard's side.

    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        task = asyncio.current_task()
        running = livekit_agent._get_activity_task_info(task) if task else None
        asked = running.function_call if running else None
        if asked and not self.calls.has_seen(asked.call_id):
            raise RuntimeError(f"{asked.name} was called by a model that this guard is not attached to")
        if set(call.args) == {"raw_arguments"}:
            call.args = call.args["raw_arguments"]
        # Unless the model asked for this very function, the app did, and no interruption kills that call.
        call.behavior = "non-blocking"
        if asked:
            self.calls.claim(asked.call_id, call)

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        self.on_call(call, given)
        call.body = body = _Body(call.body)
        response = await start(call)
        return (body.next_agent, response) if body.next_agent else response

    def respond(self, call: Call, response: Any) -> None:
        name = self.calls.name_of(call.id)
        if self.connection and name:
            self.connection.respond(call.id, name, response)

    def send_note(self, text: str) -> None:
        if self.connection:
            self.connection.outbox.put_nowait(text)

    def hold_playback(self) -> None:
        self.speaker.hold()

    def drop_playback(self) -> None:
        self.speaker.drop()

    def resume_playback(self) -> None:
        self.speaker.resume()


class _Body:
    """Runs a tool's own code, and takes what is meant for LiveKit out of its result."""

    def __init__(self, run: Callable[[], Awaitable[Any]]) -> None:
        self.run = run
        self.next_agent: Agent | None = None

    async def __call__(self) -> Any:
        try:
            result = await self.run()
        except llm.StopResponse:  # it asks for silence, and is no failure
            return None
        if isinstance(result, llm.ToolResult):
            result = result.output
        parts = result if isinstance(result, (tuple, list)) else (result,)
        self.next_agent = next((part for part in parts if isinstance(part, Agent)), None)
        if self.next_agent is None:
            return result
        return next((part for part in parts if part is not self.next_agent), None)


class _Calls:
    """The server's calls, and who answers each: the guard once a marked tool has started, or else LiveKit."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.marked_names: set[str] = set()
        self.of_this_session: set[str] = set()
        self.unclaimed: dict[str, _Connection] = {}
        self.claimed_one = asyncio.Event()

    def has_seen(self, call_id: str) -> bool:
        return call_id in self.names

    def name_of(self, call_id: str) -> str | None:
        return self.names.get(call_id)

    def forget_ids(self) -> None:
        self.of_this_session.clear()

    def admit(self, call: types.FunctionCall, connection: "_Connection") -> bool:
        """Takes note of a call. False for a marked one that the server has sent before."""
        name = call.name or ""
        call.id = call.id or f"{OWN_ID}{uuid.uuid4().hex}"
        if connection.is_marked(name):
            if call.id in self.of_this_session:
                return False
            self.marked_names.add(name)
            self.unclaimed[call.id] = connection
        self.names[call.id] = name
        self.of_this_session.add(call.id)
        if len(self.names) > MOST_WAITING:
            oldest = next(iter(self.names))
            del self.names[oldest]
            self.of_this_session.discard(oldest)
            self.unclaimed.pop(oldest, None)
        return True

    def claim(self, call_id: str, call: Call) -> None:
        connection = self.unclaimed.pop(call_id, None)
        if connection:
            call.id = call_id
            call.model = connection.model
            call.behavior = connection.behaviors.get(self.names[call_id], "unset")
            self.claimed_one.set()

    async def claimed(self, calls: list[types.FunctionCall]) -> None:
        while any(call.id in self.unclaimed for call in calls):
            self.claimed_one.clear()
            await self.claimed_one.wait()

    def is_livekits(self, response: types.FunctionResponse) -> bool:
        return response.name not in self.marked_names or response.id in self.unclaimed


class _Connection:
    """Takes the place of the SDK's session in LiveKit's plugin."""

    def __init__(
        self,
        link: _SessionLink,
        owner: RealtimeSession,
        socket: live.AsyncSession,
        model: str,
        config: types.LiveConnectConfig,
    ) -> None:
        self.link = link
        self.owner = owner
        self.socket = socket
        self.model = model
        self.behaviors = behaviors_of(config.tools)
        self.resumed = bool(config.session_resumption and config.session_resumption.handle)
        # LiveKit empties the one at once, and the guard bounds what it puts in the other.
        self.inbox: asyncio.Queue[types.LiveServerMessage | Exception] = asyncio.Queue()
        self.outbox: asyncio.Queue[types.FunctionResponse | str] = asyncio.Queue()
        self.workers: list[asyncio.Task[None]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.socket, name)

    def is_marked(self, name: str) -> bool:
        return hasattr(self.owner.tools.function_tools.get(name), "stoptest_tool")

    # From the server.

    async def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        # LiveKit has sent its history by now, so a note comes after that. Tools start from this task.
        current_guard.set(self.link.guard)
        self.link.on_connected(self)
        self.workers = [asyncio.create_task(self.read()), asyncio.create_task(self.write())]
        while True:
            item = await self.inbox.get()
            if isinstance(item, Exception):
                raise item
            yield item
            self.link.speaker.on_delivered(item)

    async def read(self) -> None:
        try:
            while True:  # receive() ends with each turn
                async for message in self.socket.receive():
                    await self.on_message(message)
                await asyncio.sleep(0)
        except Exception as error:  # noqa: BLE001, since receive() raises it in LiveKit
            self.link.on_lost(self)
            self.inbox.put_nowait(error)

    async def on_message(self, message: types.LiveServerMessage) -> None:
        if message.server_content and message.server_content.interrupted:
            self.link.speaker.discard_withheld()
        report(self.link.guard, message)
        asked = (message.tool_call.function_calls if message.tool_call else None) or []
        calls = [call for call in asked if self.link.calls.admit(call, self)]
        message.tool_call = types.LiveServerToolCall(function_calls=calls) if calls else None
        self.link.speaker.take(message)
        if calls:
            # The guard must learn of a call before it learns what became of its turn.
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self.link.calls.claimed(calls), START_WITHIN)

    # To the server.

    def respond(self, call_id: str, name: str, response: Any) -> None:
        # An empty object would tell the model nothing.
        body = response if isinstance(response, dict) and response else {"output": response or "done"}
        self.outbox.put_nowait(types.FunctionResponse(id=call_id, name=name, response=body))

    async def write(self) -> None:
        while True:
            item = await self.outbox.get()
            try:
                if isinstance(item, str):
                    turn = types.Content(role="user", parts=[types.Part(text=item)])
                    await self.socket.send_client_content(turns=turn)
                else:
                    await self.socket.send_tool_response(function_responses=[_as_issued(item)])
            except Exception:
                log.info("could not send, and will again on the next connection", exc_info=True)

    async def send_tool_response(self, *, function_responses: list[types.FunctionResponse]) -> None:
        responses = [_as_issued(each) for each in function_responses if self.link.calls.is_livekits(each)]
        if responses:
            await self.socket.send_tool_response(function_responses=responses)


def _as_issued(response: types.FunctionResponse) -> types.FunctionResponse:
    is_made_up = (response.id or "").startswith(OWN_ID)
    return response.model_copy(update={"id": None}) if is_made_up else response


def _is_speech(content: types.LiveServerContent | None) -> bool:
    return bool(content and (content.model_turn or content.output_transcription))


class _Speaker:
    """Steers the session's audio output.

    A pause alone would not do, since LiveKit resumes the output for each new reply. So speech that arrives
    during a hold is kept from LiveKit, and thereby from its captions and history too.
    """

    def __init__(
        self, session: AgentSession[Any], pass_on: Callable[[types.LiveServerMessage], None]
    ) -> None:
        self.session = session
        self.pass_on = pass_on
        self.is_held = False
        self.withheld: deque[types.LiveServerContent] = deque(maxlen=MOST_WAITING)
        self.reply_has_speech = False

    def on_new_reply(self) -> None:
        """LiveKit cuts its last reply short for this one, which may begin with the user's transcript."""
        self.reply_has_speech = False

    def on_delivered(self, message: types.LiveServerMessage) -> None:
        self.reply_has_speech |= _is_speech(message.server_content)

    def take(self, message: types.LiveServerMessage) -> None:
        content = message.server_content
        # The end of a turn stays behind its speech.
        if content and self.is_held and (_is_speech(content) or self.withheld):
            message.server_content = self.withhold(content)
        self.pass_on(message)

    def withhold(self, content: types.LiveServerContent) -> types.LiveServerContent | None:
        """Keeps the model's part of `content`, and returns the user's."""
        self.withheld.append(content.model_copy(update={"input_transcription": None, "interrupted": None}))
        if not content.input_transcription and not content.interrupted:
            return None
        return types.LiveServerContent(
            input_transcription=content.input_transcription, interrupted=content.interrupted
        )

    def discard_withheld(self) -> None:
        while self.withheld:
            content = self.withheld.popleft()
            if content.generation_complete or content.turn_complete:
                end = content.model_copy(update={"model_turn": None, "output_transcription": None})
                self.pass_on(types.LiveServerMessage(server_content=end))

    def hold(self) -> None:
        self.is_held = True
        if (output := self.session.output.audio) and output.can_pause:
            output.pause()

    def drop(self) -> None:
        self.discard_withheld()
        # To interrupt a reply that is still empty would lose the calls and the speech that are yet to come.
        if self.reply_has_speech and self.session.current_speech:
            self.session.interrupt(force=True)
        self.reply_has_speech = False

    def resume(self) -> None:
        self.is_held = False
        if (output := self.session.output.audio) and output.can_pause:
            output.resume()
        while self.withheld:
            self.take(types.LiveServerMessage(server_content=self.withheld.popleft()))
