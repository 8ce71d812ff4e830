"""The guard on the google-genai SDK's Live sessions."""

import asyncio
import contextlib
import functools
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from google import genai
from google.genai import live, types

from stoptest_guard._call import Behavior, Call, Link, Tool
from stoptest_guard._gemini import behaviors_of, report, texts_of
from stoptest_guard._guard import Guard, tool_of
from stoptest_guard._tool import run

__all__ = ["connect"]
log = logging.getLogger(__package__)

# Messages that wait for the app, or for playback to resume: many minutes of speech.
MOST_WAITING = 4096
INTERRUPTED = types.LiveServerMessage(server_content=types.LiveServerContent(interrupted=True))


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
    config.input_audio_transcription = config.input_audio_transcription or types.AudioTranscriptionConfig()
    config.output_audio_transcription = config.output_audio_transcription or types.AudioTranscriptionConfig()
    async with client.aio.live.connect(model=model, config=config) as session:
        link = _SessionLink(guard, session, marked, model, behaviors_of(config.tools))
        guard.attach(link)
        guard.connected(resumed=bool(config.session_resumption and config.session_resumption.handle))
        workers = [asyncio.create_task(link.read()), asyncio.create_task(link.write())]
        try:
            yield _GuardedSession(guard, session, link)
        finally:
            for worker in workers:
                worker.cancel()
            link.report_loss()


class _SessionLink(Link):
    def __init__(
        self,
        guard: Guard,
        session: live.AsyncSession,
        tools: dict[str, Callable[..., Any]],
        model: str,
        behaviors: dict[str, Behavior],
    ) -> None:
        self.guard = guard
        self.session = session
        self.tools = tools
        self.model = model
        self.behaviors = behaviors
        self.seen_ids: deque[str] = deque(maxlen=MOST_WAITING)
        # The guard sends a few things for each call, and bounds the calls.
        self.outbox: asyncio.Queue[types.FunctionResponse | str] = asyncio.Queue()
        self.inbox: deque[types.LiveServerMessage | Exception] = deque(maxlen=2 * MOST_WAITING)
        self.has_mail = asyncio.Event()
        self.withheld: deque[types.LiveServerMessage] | None = None
        self.app_has_speech = False

    # From the server.

    async def read(self) -> None:
        try:
            while True:  # receive() ends with each turn
                async for message in self.session.receive():
                    self.on_message(message)
                await asyncio.sleep(0)
        except Exception as error:  # noqa: BLE001, since receive() raises it in the app
            self.report_loss()
            self.pass_on(error)

    def report_loss(self) -> None:
        # After `goAway`, the app may have opened its next connection already.
        if self.guard._link is self:
            self.guard.disconnected()

    def on_message(self, message: types.LiveServerMessage) -> None:
        content = message.server_content
        if content and content.interrupted:
            self.forget_speech()
        report(self.guard, message)
        if message.tool_call:
            others = [call for call in message.tool_call.function_calls or [] if not self.take(call)]
            message.tool_call = types.LiveServerToolCall(function_calls=others) if others else None
        if content and (content.model_turn or content.output_transcription):
            self.on_speech(message, content)
        else:
            self.pass_on(message)

    def on_speech(self, message: types.LiveServerMessage, content: types.LiveServerContent) -> None:
        if self.withheld is None:
            self.app_has_speech = True
            self.pass_on(message)
            return
        speech = types.LiveServerContent(
            model_turn=content.model_turn, output_transcription=content.output_transcription
        )
        self.withheld.append(types.LiveServerMessage(server_content=speech))
        content.model_turn = content.output_transcription = None
        self.pass_on(message)

    def take(self, call: types.FunctionCall) -> bool:
        """Gives the guard a call, unless that is for a tool which the app answers itself."""
        name, args, call_id = call.name or "", call.args or {}, call.id or ""
        if name in self.behaviors and name not in self.tools:
            return False
        if call_id in self.seen_ids:
            return True
        if call_id:
            self.seen_ids.append(call_id)
        if name in self.tools:
            function = self.tools[name]
            tool = tool_of(function)
            body = functools.partial(run, function.__dict__["stoptest_function"], **args)
        else:
            tool = Tool(name, read=True)
            body = functools.partial(run, lambda: {"error": f"There is no tool named {name}."})
        behavior = self.behaviors.get(name, "unset")
        self.guard.start(Call(tool, args, body, call_id, behavior, self.model))
        return True

    def pass_on(self, item: types.LiveServerMessage | Exception) -> None:
        self.inbox.append(item)
        self.has_mail.set()

    async def next_message(self) -> types.LiveServerMessage:
        while not self.inbox:
            self.has_mail.clear()
            await self.has_mail.wait()
        if isinstance(self.inbox[0], Exception):
            raise self.inbox[0]
        message = self.inbox.popleft()
        assert not isinstance(message, Exception)
        return message

    # To the server.

    async def write(self) -> None:
        while True:
            item = await self.outbox.get()
            try:
                if isinstance(item, str):
                    turn = types.Content(role="user", parts=[types.Part(text=item)])
                    await self.session.send_client_content(turns=turn)
                else:
                    await self.session.send_tool_response(function_responses=item)
            except Exception:
                log.info("could not send, and will again on the next connection", exc_info=True)

    def send_note(self, text: str) -> None:
        self.outbox.put_nowait(text)

    def respond(self, call: Call, response: Any) -> None:
        # An empty object would tell the model nothing.
        body = response if isinstance(response, dict) and response else {"result": response or "done"}
        self.outbox.put_nowait(types.FunctionResponse(id=call.id, name=call.tool.name, response=body))

    # The speaker.

    def hold_playback(self) -> None:
        if self.withheld is None:
            self.withheld = deque(maxlen=MOST_WAITING)

    def drop_playback(self) -> None:
        if self.app_has_speech:
            self.pass_on(INTERRUPTED)
        self.forget_speech()

    def forget_speech(self) -> None:
        self.app_has_speech = False
        if self.withheld:
            self.withheld.clear()

    def resume_playback(self) -> None:
        withheld, self.withheld = self.withheld, None
        for message in withheld or []:
            self.app_has_speech = True
            self.pass_on(message)


class _GuardedSession(live.AsyncSession):
    """The SDK's session, by which the guard also learns what the app sends."""

    def __init__(self, guard: Guard, session: live.AsyncSession, link: _SessionLink) -> None:
        self._guard = guard
        self._session = session
        self._link = link

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    async def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        while True:
            message = await self._link.next_message()
            yield message
            if message.server_content and message.server_content.turn_complete:
                return

    async def send_client_content(self, *, turns: Any = None, turn_complete: bool = True) -> None:
        await self._session.send_client_content(turns=turns, turn_complete=turn_complete)
        if turn_complete and (texts := texts_of(turns)):
            self._guard.typed(" ".join(texts))

    async def send_realtime_input(self, **sent: Any) -> None:
        await self._session.send_realtime_input(**sent)
        if sent.get("text"):
            self._guard.typed(sent["text"])
        if sent.get("activity_start") is not None:
            self._guard.speech_started()
        if sent.get("activity_end") is not None:
            self._guard.speech_ended()
