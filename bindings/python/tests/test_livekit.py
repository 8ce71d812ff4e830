"""The adapter in a real `AgentSession`, between a scripted server and a speaker that records."""

import asyncio
import contextlib
import time
from collections import deque

import pytest

pytest.importorskip("livekit.plugins.google")

from google.genai import live, types
from livekit.agents import Agent, AgentSession, RunContext, function_tool, vad
from livekit.agents.voice import io
from livekit.plugins.google.realtime import RealtimeModel
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.livekit import attach

# Each sentence is a tone of its own: every sample has this value.
FILLER, FALSE, TRUE = 1, 2, 3


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


class Server:
    """Takes the place of the SDK's session."""

    def __init__(self):
        self.messages = asyncio.Queue()
        self.is_read = False
        self.notes = []
        self.responses = []

    def send(self, **message):
        self.messages.put_nowait(types.LiveServerMessage(**message))

    def call(self, name="book_slot", **args):
        self.send(tool_call={"function_calls": [{"id": "call-1", "name": name, "args": args}]})

    def voice(self, edge):
        self.send(voice_activity={"voice_activity_type": f"ACTIVITY_{edge}"})

    def hear(self, words):
        self.send(server_content={"input_transcription": {"text": words}})
        self.voice("END")

    def say(self, tone, frames=5):
        audio = {"inline_data": {"data": bytes([tone, 0]) * 480, "mime_type": "audio/pcm;rate=24000"}}
        for _ in range(frames):
            self.send(server_content={"model_turn": {"parts": [audio]}})
        self.send(server_content={"generation_complete": True})
        self.send(server_content={"turn_complete": True})

    async def answer_note(self):
        await until(lambda: self.notes)
        await asyncio.sleep(0.6)  # sooner than this, it could not be the reply
        self.say(TRUE)

    async def receive(self):
        self.is_read = True
        yield await self.messages.get()

    async def send_client_content(self, *, turns, turn_complete=True):
        if isinstance(turns, types.Content):
            self.notes.append(turns.parts[0].text)

    async def send_tool_response(self, *, function_responses):
        self.responses += function_responses

    async def close(self):
        pass


class Speaker(io.AudioOutput):
    def __init__(self):
        super().__init__(label="recording", capabilities=io.AudioOutputCapabilities(pause=True))
        self.queue = deque()
        self.played = []
        self.is_paused = self.is_open = self.is_flushed = False
        self.player = asyncio.create_task(self.play())

    async def play(self):
        while True:
            await asyncio.sleep(0.02)
            if self.queue and not self.is_paused:
                self.played.append(self.queue.popleft())
            if self.is_flushed and not self.queue:
                self.finish(interrupted=False)

    def finish(self, interrupted):
        if self.is_open:
            self.on_playback_finished(playback_position=0, interrupted=interrupted)
        self.is_open = self.is_flushed = False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self.is_open:
            self.on_playback_started(created_at=time.time())
        self.is_open = True
        self.queue.append(frame.data[0])

    def flush(self):
        super().flush()
        self.is_flushed = True

    def clear_buffer(self):
        self.queue.clear()
        self.finish(interrupted=True)

    def pause(self):
        self.is_paused = True

    def resume(self):
        self.is_paused = False


class ScriptedVad(vad.VAD):
    def __init__(self):
        super().__init__(capabilities=vad.VADCapabilities(update_interval=1))
        self.edges = asyncio.Queue()

    def stream(self):
        return ScriptedVadStream(self)


class ScriptedVadStream(vad.VADStream):
    async def _main_task(self):
        while True:
            self._event_ch.send_nowait(vad.VADEvent(await self._vad.edges.get(), 0, 0, 0, 0))


class Desk(Agent):
    def __init__(self):
        super().__init__(instructions="")
        self.guard = Guard(grace=0)
        self.call_id = None
        self.prepared = asyncio.Event()
        self.booked = []

    @function_tool
    @tool(prepares=True)
    async def book_slot(self, context: RunContext, slot: str):
        self.call_id = context.function_call.call_id
        await self.prepared.wait()
        await go_ahead()
        self.booked.append(slot)
        return {"status": "booked"}

    @function_tool
    @tool
    async def transfer(self):
        return Agent(instructions=""), "transferred"

    @function_tool
    async def opening_hours(self):
        return "nine to five"


def new_session(behavior=None, **options):
    nowhere = types.HttpOptions(base_url="https://127.0.0.1:1")
    model = RealtimeModel(model="gemini-3.8-live", api_key="-", http_options=nowhere, tool_behavior=behavior)
    options = {"vad": None, "turn_handling": {"turn_detection": "realtime_llm"}, **options}
    return AgentSession(llm=model, **options)


def conversation(behavior=types.Behavior.NON_BLOCKING, has_vad=False):
    """Runs an async test of a server, a desk and its session."""

    def decorate(test):
        async def attached(monkeypatch):
            server, desk = Server(), Desk()
            monkeypatch.setattr(live.AsyncLive, "connect", lambda *_, **__: contextlib.nullcontext(server))
            session = new_session(behavior, vad=ScriptedVad() if has_vad else None)
            session.output.audio = Speaker()
            attach(desk.guard, session)
            await session.start(desk, record=False)
            await until(lambda: server.is_read)
            await test(server, desk, session)
            await session.aclose()

        return lambda monkeypatch: asyncio.run(asyncio.wait_for(attached(monkeypatch), 20))

    return decorate


async def start_booking(server, desk):
    server.call(slot="3pm")
    await until(lambda: desk.call_id)


@conversation(types.Behavior.BLOCKING)
async def test_a_false_sentence_never_plays_and_a_dead_id_gets_no_response(server, desk, session):
    await start_booking(server, desk)
    server.voice("START")
    server.send(server_content={"interrupted": True})
    server.send(server_content={"turn_complete": True})
    server.say(FALSE)
    await asyncio.sleep(0.3)
    desk.prepared.set()
    server.hear("Stop, don't book it.")
    await server.answer_note()
    await until(lambda: session.output.audio.played == [TRUE] * 5)
    assert "did not go through" in server.notes[0]
    assert desk.booked == server.responses == []


@conversation()
async def test_speech_under_way_is_paused_and_then_dropped(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.say(FILLER, frames=500)
    await until(lambda: speaker.played)
    server.voice("START")
    await until(lambda: speaker.is_paused)
    heard = len(speaker.played)
    server.hear("Stop, don't book it.")
    await server.answer_note()
    await until(lambda: speaker.played[heard:] == [TRUE] * 5)


@conversation()
async def test_speech_under_way_is_dropped_for_a_stop_that_livekit_knows_nothing_of(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.say(FILLER, frames=500)
    await until(lambda: speaker.played)
    desk.guard.typed("Stop, don't book it.")
    heard = len(speaker.played)
    await until(lambda: not speaker.queue)
    await server.answer_note()
    await until(lambda: speaker.played[heard:] == [TRUE] * 5)


@conversation()
async def test_held_speech_plays_after_a_backchannel_and_the_call_is_answered_once(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.voice("START")
    server.say(FILLER)
    await asyncio.sleep(0.3)
    assert speaker.played == []
    server.hear("Uh-huh.")
    await until(lambda: speaker.played == [FILLER] * 5)
    desk.prepared.set()
    await until(lambda: server.responses)
    await asyncio.sleep(0.3)
    assert [(each.id, each.response) for each in server.responses] == [("call-1", {"status": "booked"})]


@conversation(has_vad=True)
async def test_livekits_own_vad_holds_the_commit(server, desk, session):
    await start_booking(server, desk)
    session.vad.edges.put_nowait(vad.VADEventType.START_OF_SPEECH)
    await until(lambda: session.user_state == "speaking")
    desk.prepared.set()
    await asyncio.sleep(0.3)
    assert desk.booked == []
    session.vad.edges.put_nowait(vad.VADEventType.END_OF_SPEECH)
    server.send(server_content={"input_transcription": {"text": "Uh-huh."}})
    await until(lambda: desk.booked)


@conversation()
async def test_a_typed_stop_withdraws_the_call(server, desk, session):
    await start_booking(server, desk)
    session.generate_reply(user_input="Stop, don't book it.")
    await until(lambda: server.responses)
    desk.prepared.set()
    await asyncio.sleep(0.1)
    assert server.responses[0].response["ok"] is False
    assert desk.booked == []


@conversation()
async def test_a_marked_tool_can_hand_off(server, desk, session):
    server.call("transfer")
    await until(lambda: session.current_agent is not desk)
    assert [each.response for each in server.responses] == [{"output": "transferred"}]


@conversation()
async def test_livekit_answers_an_unmarked_tool(server, desk, session):
    server.call("opening_hours")
    await until(lambda: server.responses)
    assert server.responses[0].response == {"output": "nine to five"}


@conversation()
async def test_livekit_answers_a_call_with_invalid_arguments(server, desk, session):
    server.call(time="3pm")
    await until(lambda: server.responses)
    assert "error" in server.responses[0].response


@conversation()
async def test_it_refuses_a_running_session_and_a_shared_model(server, desk, session):
    with pytest.raises(RuntimeError, match="before session.start"):
        attach(Guard(), session)
    with pytest.raises(RuntimeError, match="a guard already"):
        attach(Guard(), new_session(), session.llm)


def test_a_missing_hook_names_the_tested_version(monkeypatch):
    async def run():
        attach(Guard(), new_session())

    monkeypatch.delattr("livekit.agents.voice.agent._get_activity_task_info")
    with pytest.raises(RuntimeError, match="tested on livekit-agents 1"):
        asyncio.run(run())
