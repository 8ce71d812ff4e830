"""The adapter on a real runner, up to the events that it yields."""

import asyncio
import contextlib

import pytest

pytest.importorskip("google.adk")

from fake_gemini import FALSE, MODEL, TRUE, serve, until
from google.adk.agents import Agent, LiveRequestQueue, RunConfig
from google.adk.agents.run_config import ToolThreadPoolConfig
from google.adk.runners import InMemoryRunner
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from stoptest_guard import Guard, tool
from stoptest_guard.adk import run_live

booked = []


@tool
def book_slot(slot: str) -> dict:
    """Books a slot."""
    booked.append(slot)
    return {"booked": slot}


@tool
async def reserve(slot: str, tool_context: ToolContext) -> dict:
    """Reserves a slot."""
    tool_context.state["slot"] = slot
    booked.append(slot)
    return {"booked": slot}


def new_runner(**options):
    tools = [FunctionTool(book_slot), FunctionTool(reserve)]
    for each in tools:
        each.behavior = types.Behavior.BLOCKING
    return InMemoryRunner(Agent(name="booker", model=MODEL, tools=tools, **options))


class Caller:
    def __init__(self, sessions, runner=None, grace=0.2, **config):
        self.sessions = sessions
        self.runner = runner or new_runner()
        self.guard = Guard(grace=grace)
        self.config = RunConfig(**config)
        self.queue = LiveRequestQueue()
        self.played = []

    async def listen(self):
        session = await self.runner.session_service.create_session(app_name=self.runner.app_name, user_id="u")
        where = {"user_id": "u", "session_id": session.id, "live_request_queue": self.queue}
        async for event in run_live(self.guard, self.runner, run_config=self.config, **where):
            parts = event.content.parts if event.content else []
            self.played += [part.inline_data.data for part in parts if part.inline_data]

    @contextlib.asynccontextmanager
    async def running(self):
        before = len(self.sessions)
        listening = asyncio.create_task(self.listen())
        await until(lambda: len(self.sessions) > before)
        try:
            yield self
        finally:
            listening.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await listening


@pytest.fixture
def sessions(monkeypatch):
    booked.clear()
    return serve(monkeypatch)


def test_a_false_sentence_never_plays_and_a_dead_id_is_not_answered(sessions):
    async def talk():
        async with Caller(sessions).running() as caller:
            await sessions[0].lie_after_a_stop()
            await until(lambda: TRUE in caller.played)
        assert FALSE not in caller.played
        assert (booked, sessions[0].responses) == ([], [])

    asyncio.run(talk())


@pytest.mark.parametrize("pool", [None, ToolThreadPoolConfig()], ids=["loop", "threads"])
@pytest.mark.parametrize("name", ["book_slot", "reserve"])
def test_callers_share_a_runner_and_a_tool_of_either_kind(sessions, name, pool):
    async def talk():
        runner = new_runner(after_tool_callback=lambda tool_response, **_: {**tool_response, "seen": True})
        first, second = (Caller(sessions, runner, tool_thread_pool_config=pool) for _ in range(2))
        async with first.running(), second.running():
            for session in sessions:
                session.call("call-1", name)
                session.call("call-2", name)
            await until(lambda: all(len(session.responses) == 2 for session in sessions))
        assert booked == ["3pm", "3pm"]
        assert [each.response for each in sessions[0].responses] == [{"booked": "3pm", "seen": True}] * 2

    asyncio.run(talk())


def test_the_apps_own_detection_holds_a_job_and_a_typed_stop_withdraws_it(sessions):
    async def talk():
        async with Caller(sessions).running() as caller:
            caller.queue.send_activity_start()
            await asyncio.sleep(0.2)
            sessions[0].call("call-1")
            await asyncio.sleep(1)
            caller.queue.send_content(types.UserContent("Stop."))
            await until(lambda: sessions[0].responses)
        assert (booked, sessions[0].responses[0].response["status"]) == ([], "cancelled")

    asyncio.run(talk())


def test_a_note_does_not_overtake_a_response(sessions):
    async def talk():
        async with Caller(sessions, grace=30).running():
            sessions[0].call("call-1")
            await asyncio.sleep(0.5)
            sessions[0].user_begins()
            sessions[0].user_ends("Stop.")
            await until(lambda: sessions[0].notes)
        assert sessions[0].notes[0][1] == 1

    asyncio.run(talk())


def test_an_outcome_survives_a_reconnect(sessions):
    async def talk():
        async with Caller(sessions).running():
            sessions[0].call("call-1")
            sessions[0].drop()
            await until(lambda: len(sessions) == 2 and sessions[1].responses)
        assert [(each.id, each.name) for each in sessions[1].responses] == [("call-1", "book_slot")]

    asyncio.run(talk())


def test_a_version_that_is_not_supported_is_refused_by_name(sessions, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.2.0")
    with pytest.raises(RuntimeError, match=r"supports google-adk>=.*This is 1\.2\.0"):
        asyncio.run(Caller(sessions).listen())
