"""The package as an app uses it. The rules themselves are tested in Rust."""

import asyncio
import json
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest
from stoptest_guard import Engine, Guard, Link, Unknown, english, go_ahead, tool

TRACES = json.loads((Path(__file__).parents[2] / "traces.json").read_text())


class Notes(Link):
    def __init__(self):
        self.sent = []

    def send_note(self, text):
        self.sent.append(text)


def conversation(test):
    """Runs an async test with a guard that has no grace window, and its notes."""

    def run():
        async def attached():
            guard, notes = Guard(grace=0), Notes()
            guard.attach(notes)
            await asyncio.wait_for(test(guard, notes.sent), 60)

        asyncio.run(attached())

    return run


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def finish_saying(guard, words):
    guard.transcript(words)
    guard.speech_ended()


def booking(**options):
    booked = []

    @tool(**options)
    async def book_slot(slot):
        booked.append(slot)
        return {"booked": slot}

    return book_slot, booked


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace["name"])
def test_each_trace_gives_its_actions(trace):
    engine = Engine(trace["settings"])
    for now, event, actions in trace["steps"]:
        assert engine.handle(now, event) == actions


@conversation
async def test_a_plain_tool_is_held_while_the_user_speaks_and_runs_once(guard, notes):
    book_slot, booked = booking()
    guard.speech_started()
    calls = asyncio.gather(book_slot("tomorrow 3pm"), book_slot(slot="3 PM tomorrow"))
    await settle()
    assert booked == []
    finish_saying(guard, "Thanks.")
    assert await calls == [{"booked": "tomorrow 3pm"}] * 2
    assert booked == ["tomorrow 3pm"]


@conversation
async def test_a_preparing_tool_cleans_up_after_a_stop_whatever_it_catches(guard, notes):
    steps = []

    @tool(prepares=True)
    async def book_slot(slot):
        steps.append("prepared")
        try:
            await go_ahead(otherwise=lambda: steps.append("released"))
        except Exception:  # noqa: BLE001
            steps.append("caught")
        steps.append("committed")

    guard.speech_started()
    call = asyncio.create_task(book_slot("3pm"))
    await settle()
    finish_saying(guard, "Stop.")
    assert (await call)["status"] == "cancelled"
    await guard.finish()
    assert steps == ["prepared", "released"]


@conversation
async def test_a_read_passes_while_the_user_speaks_and_keeps_its_own_object(guard, notes):
    found = object()
    guard.speech_started()
    assert await tool(lambda day: found, name="find", read=True)("friday") is found


@conversation
async def test_a_failure_may_be_tried_again_and_an_unknown_outcome_may_not(guard, notes):
    for number, (ending, status, runs) in enumerate(
        [
            (ValueError("taken"), "failed", 2),
            (ConnectionRefusedError(), "failed", 2),
            ({"status": "failed", "why": "taken"}, "failed", 2),
            (TimeoutError(), "unknown", 1),
            (ConnectionResetError(), "unknown", 1),
            (Unknown(), "unknown", 1),
        ]
    ):
        ran = []

        @tool(key="bill")
        async def pay(bill, ending=ending, ran=ran):
            ran.append(bill)
            if isinstance(ending, Exception):
                raise ending
            return ending

        assert [(await pay(number))["status"] for _ in range(2)] == [status] * 2
        assert len(ran) == runs, ending


@conversation
async def test_a_job_outlives_its_cancelled_handler_and_is_told_in_a_note(guard, notes):
    book_slot, booked = booking()
    guard.speech_started()
    handler = asyncio.create_task(book_slot("3pm"))
    await settle()
    guard.interrupted()
    handler.cancel()
    finish_saying(guard, "Mm-hmm.")
    await settle()
    assert booked == ["3pm"]
    assert "was completed" in notes[0]


@conversation
async def test_a_new_session_is_told_what_committed_while_there_was_none(guard, notes):
    book_slot, booked = booking()
    guard.disconnected()
    call = asyncio.create_task(book_slot("3pm"))
    await settle()
    assert (booked, notes) == (["3pm"], [])
    guard.connected(resumed=False)
    assert await call == {"booked": "3pm"}
    assert "was completed" in notes[0]


@conversation
async def test_speech_may_be_reported_from_another_thread(guard, notes):
    book_slot, booked = booking()
    guard.turn_complete()
    detector = threading.Thread(target=guard.speech_started)
    detector.start()
    detector.join()
    call = asyncio.create_task(book_slot("3pm"))
    await settle()
    finish_saying(guard, "Stop.")
    assert ((await call)["status"], booked) == ("cancelled", [])


def test_callers_of_one_process_share_a_tool_and_nothing_else():
    book_slot, booked = booking()

    async def caller():
        Guard(grace=0).attach(Notes())
        await book_slot("3pm")

    async def both():
        await asyncio.gather(caller(), caller())
        with pytest.raises(RuntimeError, match="no guard"):
            await book_slot("3pm")

    asyncio.run(both())
    assert booked == ["3pm", "3pm"]


async def slow_stop(utterance, subject):
    await settle()
    return "stop"


@pytest.mark.parametrize(
    ("classifier", "status"),
    [
        (slow_stop, "cancelled"),
        (english, "unconfirmed"),
        (lambda *_: 1 / 0, "unconfirmed"),
        (max, "unconfirmed"),
    ],
)
def test_a_classifier_may_take_time_or_fail(classifier, status):
    async def call():
        guard = Guard(grace=0, classifier=classifier)
        guard.attach(Notes())
        guard.typed("Arrête.")
        return await booking()[0]("3pm")

    assert asyncio.run(call())["status"] == status


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Guard(grace=-1),
        lambda: Guard(grace=float("nan")),
        lambda: Guard(grace=1e300),
        lambda: Guard(grace="soon"),
        lambda: Guard(classifier="english"),
        lambda: Guard().attach(object()),
        lambda: Guard().transcript(None),
        lambda: Guard().transcript(b"stop"),
        lambda: Guard().connected(resumed="yes"),
        lambda: Guard().undone(print),
        lambda: Engine().handle(-1, {"type": "tick"}),
        lambda: Engine().handle(0, {"type": "nonsense"}),
        lambda: english(None, ""),
        lambda: tool("book_slot"),
        lambda: tool(lambda slot: None, key=["solt"]),
    ],
)
def test_a_bad_argument_is_an_ordinary_exception(mistake):
    with pytest.raises((TypeError, ValueError)):
        mistake()


@conversation
async def test_memory_stays_flat_over_thousands_of_turns(guard, notes):
    book_slot = tool(slow_stop, name="book")

    async def talk(first):
        for number in range(first, first + 1500):
            guard.speech_started()
            finish_saying(guard, "Book it.")
            await book_slot(f"room-{number}", "")
            guard.model_spoke("It is booked.")
            guard.turn_complete()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert await talk(0) + 50_000 > await talk(1500)
    finally:
        tracemalloc.stop()


def test_it_imports_no_framework():
    listed = "import stoptest_guard, sys; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", listed], capture_output=True, text=True, check=True
    ).stdout
    assert not {"google", "pipecat", "livekit"} & set(modules.split())
