"""LiveKit's Gemini Live model under the guard.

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
from livekit.agents import AgentSession, llm
from livekit.plugins.google.realtime.realtime_api import RealtimeSession

from stoptest_guard._call import Call, Link
from stoptest_guard._gemini import behaviors_of, report
from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._livekit.session import asked_for, pause, private, release_tools, resume, run_tool

log = logging.getLogger("stoptest_guard")

# Messages that wait for playback to resume, or ids that are remembered: many minutes' worth.
MOST_WAITING = 4096
# How long LiveKit may take to start a tool, in seconds. It never starts one with invalid arguments.
START_WITHIN = 0.5
# Begins the id that we give a call which came without one.
OWN_ID = "stoptest-"


class SessionLink(Link):
    """Lasts as long as the `AgentSession`, over all its agents and connections."""

    def __init__(self, guard: Guard, session: AgentSession[Any]) -> None:
        self.guard = guard
        self.session = session
        self.connection: _Connection | None = None
        self.speaker = _Speaker(session, self.pass_on)
        self.calls = _Calls()
        self.guard.attach(self)

    def on_voice(self, speaking: bool) -> None:
        if speaking:
            self.guard.speech_started()
        else:
            self.guard.speech_ended()

    # Connections.

    def open_model_session(self, original: Callable[..., RealtimeSession], **options: Any) -> Any:
        model_session = original(**options)
        sdk = private(model_session, "_client").aio.live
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
        if not error.recoverable and self.connection is None and self.guard._link is self:
            release_tools(self.guard)

    def pass_on(self, message: types.LiveServerMessage) -> None:
        if self.connection:
            self.connection.inbox.put_nowait(message)

    # The guard's side.

    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        asked = asked_for(call, self.calls.has_seen)
        # Unless the model asked for this very function, the app did, and no interruption kills that call.
        call.behavior = "non-blocking"
        if asked:
            self.calls.claim(asked.call_id, call)

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        self.on_call(call, given)
        return await run_tool(call, start)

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
        link: SessionLink,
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
        pause(self.session)

    def drop(self) -> None:
        self.discard_withheld()
        # To interrupt a reply that is still empty would lose the calls and the speech that are yet to come.
        if self.reply_has_speech and self.session.current_speech:
            self.session.interrupt(force=True)
        self.reply_has_speech = False

    def resume(self) -> None:
        self.is_held = False
        resume(self.session)
        while self.withheld:
            self.take(types.LiveServerMessage(server_content=self.withheld.popleft()))
