"""The adapter in a real `AgentSession`, between a scripted server and a speaker that records."""

import asyncio
import time
from collections import deque

import pytest

pytest.importorskip("livekit.plugins.google")

from fake_gemini import serve, until
from google.genai import types
from livekit.agents import Agent, AgentSession, RunContext, function_tool, vad
from livekit.agents.voice import io
from livekit.plugins.google.realtime import RealtimeModel
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.livekit import attach

# Each sentence is a tone of its own: every sample has this value.
FILLER, FALSE, TRUE = 1, 2, 3


def tone(value, frames=5):
    return [bytes([value, 0]) * 480] * frames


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
    def __init__(self, **options):
        super().__init__(instructions="", **options)
        self.next_desk = None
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
    @tool
    async def put_through(self):
        self.session.update_agent(self.next_desk)

    @function_tool
    async def opening_hours(self):
        return "nine to five"


def new_model(behavior=None):
    nowhere = types.HttpOptions(base_url="https://127.0.0.1:1")
    return RealtimeModel(model="gemini-3.8-live", api_key="-", http_options=nowhere, tool_behavior=behavior)


def new_session(behavior=None, **options):
    options = {"vad": None, "turn_handling": {"turn_detection": "realtime_llm"}, **options}
    return AgentSession(llm=new_model(behavior), **options)


def conversation(behavior=types.Behavior.NON_BLOCKING, has_vad=False):
    """Runs an async test of a server, a desk and its session."""

    def decorate(test):
        async def attached(monkeypatch):
            servers, desk = serve(monkeypatch), Desk()
            session = new_session(behavior, vad=ScriptedVad() if has_vad else None)
            session.output.audio = Speaker()
            attach(desk.guard, session)
            await session.start(desk, record=False)
            await until(lambda: servers)
            await test(servers[0], desk, session)
            await session.aclose()

        return lambda monkeypatch: asyncio.run(asyncio.wait_for(attached(monkeypatch), 20))

    return decorate


async def start_booking(server, desk):
    server.call("call-1")
    await until(lambda: desk.call_id)


@conversation(types.Behavior.BLOCKING)
async def test_a_false_sentence_never_plays_and_a_dead_id_gets_no_response(server, desk, session):
    await start_booking(server, desk)
    server.user_begins()
    server.interrupt()
    server.speak(*tone(FALSE))
    await asyncio.sleep(0.3)
    desk.prepared.set()
    server.user_ends("Stop, don't book it.")
    await server.answer_note(*tone(TRUE))
    await until(lambda: session.output.audio.played == [TRUE] * 5)
    assert "did not go through" in server.notes[0][0]
    assert desk.booked == server.responses == []


@conversation()
async def test_speech_under_way_is_paused_and_then_dropped(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.speak(*tone(FILLER, frames=500))
    await until(lambda: speaker.played)
    server.user_begins()
    await until(lambda: speaker.is_paused)
    heard = len(speaker.played)
    server.user_ends("Stop, don't book it.")
    await server.answer_note(*tone(TRUE))
    await until(lambda: speaker.played[heard:] == [TRUE] * 5)


@conversation()
async def test_speech_under_way_is_dropped_for_a_stop_that_livekit_knows_nothing_of(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.speak(*tone(FILLER, frames=500))
    await until(lambda: speaker.played)
    desk.guard.typed("Stop, don't book it.")
    heard = len(speaker.played)
    await until(lambda: not speaker.queue)
    await server.answer_note(*tone(TRUE))
    await until(lambda: speaker.played[heard:] == [TRUE] * 5)


@conversation()
async def test_held_speech_plays_after_a_backchannel_and_the_call_is_answered_once(server, desk, session):
    speaker = session.output.audio
    await start_booking(server, desk)
    server.user_begins()
    server.speak(*tone(FILLER))
    await asyncio.sleep(0.3)
    assert speaker.played == []
    server.user_ends("Uh-huh.")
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
    server.transcribe("Uh-huh.")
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
    server.call("call-1", "transfer", {})
    await until(lambda: session.current_agent is not desk)
    assert [each.response for each in server.responses] == [{"result": "transferred"}]


@conversation()
async def test_it_survives_a_hand_off_to_an_agent_with_a_model_of_its_own(server, desk, session):
    desk.next_desk = Desk(llm=new_model(types.Behavior.NON_BLOCKING))
    server.call("call-0", "put_through", {})
    await until(lambda: len(server.sessions) > 1)
    server, desk = server.sessions[-1], desk.next_desk
    await start_booking(server, desk)
    server.user_begins()
    server.user_ends("Stop.")
    await until(lambda: server.responses)
    desk.prepared.set()
    await asyncio.sleep(0.1)
    assert (desk.booked, server.responses[0].response["status"]) == ([], "cancelled")


@conversation()
async def test_livekit_answers_an_unmarked_tool(server, desk, session):
    server.call("call-1", "opening_hours", {})
    await until(lambda: server.responses)
    assert server.responses[0].response == {"output": "nine to five"}


@conversation()
async def test_livekit_answers_a_call_with_invalid_arguments(server, desk, session):
    server.call("call-1", args={"time": "3pm"})
    await until(lambda: server.responses)
    assert "error" in server.responses[0].response


@conversation()
async def test_it_refuses_a_running_session_and_a_shared_model(server, desk, session):
    with pytest.raises(RuntimeError, match="before session.start"):
        attach(Guard(), session)
    with pytest.raises(RuntimeError, match="a guard already"):
        attach(Guard(), new_session(), session.llm)


def test_a_version_that_is_not_supported_is_refused_by_name(monkeypatch):
    async def run():
        session = new_session()
        monkeypatch.setattr("importlib.metadata.version", lambda _: "1.8.2")
        attach(Guard(), session)

    with pytest.raises(RuntimeError, match=r"supports livekit-agents>=1\.8\.3,<2\. This is 1\.8\.2"):
        asyncio.run(run())
