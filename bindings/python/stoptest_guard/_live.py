"""One connection of the google-genai SDK under the guard. Pipecat and ADK sit on that too."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from google.genai import live, types

from stoptest_guard._call import Call, Link
from stoptest_guard._gemini import behaviors_of, report, texts_of
from stoptest_guard._guard import Guard

log = logging.getLogger(__package__)

# Messages that wait for the app, or for playback to resume: many minutes of speech.
MOST_WAITING = 4096


class Connection(Link):
    """Reads the server ahead of the app, so that the guard hears at once and can keep speech back."""

    def __init__(
        self, guard: Guard, session: live.AsyncSession, model: str, config: types.LiveConnectConfig
    ) -> None:
        self.guard = guard
        self.session = session
        self.model = model
        self.behaviors = behaviors_of(config.tools)
        self.resumed = bool(config.session_resumption and config.session_resumption.handle)
        self.workers: list[asyncio.Task[None]] = []
        self.seen_ids: deque[str] = deque(maxlen=MOST_WAITING)
        # The detectors that hear the user now.
        self.voices: set[str] = set()
        # The guard sends a few things for each call, and bounds the calls.
        self.outbox: asyncio.Queue[types.FunctionResponse | str] = asyncio.Queue()
        self.inbox: deque[types.LiveServerMessage | Exception] = deque(maxlen=2 * MOST_WAITING)
        self.has_mail = asyncio.Event()
        self.withheld: deque[types.LiveServerMessage] | None = None
        self.app_has_speech = False
        if isinstance(guard._link, Connection):
            self.follow(guard._link)

    def follow(self, last: "Connection") -> None:
        """Takes over what outlasts a connection."""
        self.withheld = None if last.withheld is None else last.withheld.copy()
        self.app_has_speech = last.app_has_speech
        if self.resumed:
            self.seen_ids = last.seen_ids

    def start(self) -> None:
        if not self.workers:
            self.workers = [asyncio.create_task(self.read()), asyncio.create_task(self.write())]
            self.guard.connected(resumed=self.resumed)

    def close(self) -> None:
        for worker in self.workers:
            worker.cancel()
        self.report_loss()

    def report_loss(self) -> None:
        self.voices.clear()
        # After `goAway`, the app may have opened its next connection already.
        if self.guard._link is self:
            self.guard.disconnected()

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

    def on_message(self, message: types.LiveServerMessage) -> None:
        if message.server_content and message.server_content.interrupted:
            self.forget_speech()
        report(self.guard, self.without_early_end(message))
        if message.tool_call:
            new = [call for call in message.tool_call.function_calls or [] if self.is_new(call)]
            others = [call for call in new if not self.take(call)]
            message.tool_call = types.LiveServerToolCall(function_calls=others) if others else None
        self.withhold_speech(message)
        self.pass_on(message)

    def is_new(self, call: types.FunctionCall) -> bool:
        if call.id in self.seen_ids:
            return False
        if call.id:
            self.seen_ids.append(call.id)
        return True

    def take(self, call: types.FunctionCall) -> bool:
        """Sees each call as it arrives. Returns true to keep it from the app."""
        raise NotImplementedError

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
        self.app_has_speech |= _has_speech(message.server_content)
        return message

    # The user's voice. It has ended once no detector hears it.

    def on_voice(self, detector: str, speaking: bool) -> None:
        if speaking:
            self.voices.add(detector)
            self.guard.speech_started()
            return
        self.voices.discard(detector)
        if not self.voices:
            self.guard.speech_ended()

    def without_early_end(self, message: types.LiveServerMessage) -> types.LiveServerMessage:
        activity = message.voice_activity.voice_activity_type if message.voice_activity else None
        if activity == types.VoiceActivityType.ACTIVITY_START:
            self.voices.add("server")
        elif activity == types.VoiceActivityType.ACTIVITY_END:
            self.voices.discard("server")
            if self.voices:
                return message.model_copy(update={"voice_activity": None})
        return message

    # To the server.

    async def write(self) -> None:
        while True:
            item = await self.outbox.get()
            try:
                if isinstance(item, str):
                    await self.write_note(item)
                else:
                    await self.session.send_tool_response(function_responses=item)
            except Exception:
                log.info("could not send, and will again on the next connection", exc_info=True)

    async def write_note(self, text: str) -> None:
        await self.session.send_client_content(
            turns=types.Content(role="user", parts=[types.Part(text=text)])
        )

    def send_note(self, text: str) -> None:
        self.outbox.put_nowait(text)

    # The speaker.

    def hold_playback(self) -> None:
        if self.withheld is None:
            self.withheld = deque(maxlen=MOST_WAITING)
            for unread in self.inbox:
                if not isinstance(unread, Exception):
                    self.withhold_speech(unread)

    def withhold_speech(self, message: types.LiveServerMessage) -> None:
        content = message.server_content
        if self.withheld is None or content is None:
            return
        if content.interrupted:
            self.withheld.clear()
        # The end of a turn goes on now, and again behind its speech: frameworks close a reply by it.
        if _has_speech(content) or (self.withheld and content.turn_complete):
            speech = types.LiveServerContent(
                model_turn=content.model_turn,
                output_transcription=content.output_transcription,
                turn_complete=content.turn_complete,
            )
            self.withheld.append(types.LiveServerMessage(server_content=speech))
            content.model_turn = content.output_transcription = None

    def drop_playback(self) -> None:
        if self.app_has_speech:
            self.pass_on(types.LiveServerMessage(server_content=types.LiveServerContent(interrupted=True)))
        self.forget_speech()

    def forget_speech(self) -> None:
        self.app_has_speech = False
        if self.withheld:
            self.withheld.clear()

    def resume_playback(self) -> None:
        withheld, self.withheld = self.withheld, None
        for message in withheld or []:
            self.pass_on(message)


def _has_speech(content: types.LiveServerContent | None) -> bool:
    return bool(content and (content.model_turn or content.output_transcription))


def function_response(call: Call, response: Any) -> types.FunctionResponse:
    # An empty object would tell the model nothing.
    body = response if isinstance(response, dict) and response else {"result": response or "done"}
    return types.FunctionResponse(id=call.id, name=call.tool.name, response=body)


def turn_on_transcripts(config: types.LiveConnectConfig) -> None:
    config.input_audio_transcription = config.input_audio_transcription or types.AudioTranscriptionConfig()
    config.output_audio_transcription = config.output_audio_transcription or types.AudioTranscriptionConfig()


class GuardedSession(live.AsyncSession):
    """The SDK's session, by which the guard also learns what the app sends."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._session = connection.session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    async def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        self._connection.start()
        while True:
            message = await self._connection.next_message()
            yield message
            if message.server_content and message.server_content.turn_complete:
                return

    async def send_client_content(self, *, turns: Any = None, turn_complete: bool = True) -> None:
        await self._session.send_client_content(turns=turns, turn_complete=turn_complete)
        self._sent_turn(texts_of(turns), turn_complete)

    async def send_realtime_input(self, **sent: Any) -> None:
        await self._session.send_realtime_input(**sent)
        if sent.get("text"):
            self._typed(sent["text"])
        if sent.get("activity_start") is not None:
            self._connection.on_voice("app", speaking=True)
        if sent.get("activity_end") is not None:
            self._connection.on_voice("app", speaking=False)

    async def close(self) -> None:
        await self._session.close()

    def _sent_turn(self, texts: list[str], turn_complete: bool) -> None:
        if turn_complete and texts:
            self._typed(" ".join(texts))

    def _typed(self, text: str) -> None:
        self._connection.guard.typed(text)
