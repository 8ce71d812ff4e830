"""The package as an app uses it. The rules themselves are tested in Rust."""

import asyncio
import contextvars
import logging
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest
from stoptest_guard import Guard, Link, Unknown, english, go_ahead, tool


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
            (type("RestaurantClosedError", (Exception,), {})(), "failed", 2),
            (type("HTTPError", (Exception,), {"status": 504})(), "unknown", 1),
            ({"status": "unknown", "error": "timed out"}, "unknown", 1),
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


def test_two_guards_in_one_task_never_share_a_booking():
    book_slot, booked = booking()

    async def both():
        guards = [Guard(grace=0), Guard(grace=0)]
        for guard in guards:
            guard.attach(Notes())
        with pytest.raises(RuntimeError, match="attached 2 guards"):
            await book_slot("3pm")
        for guard in guards:
            guard.typed("Book 3pm.")
            await book_slot("3pm")

    asyncio.run(both())
    assert booked == ["3pm", "3pm"]


@conversation
async def test_a_repeat_is_told_that_it_did_not_run_unless_its_tool_repeats(guard, notes):
    book_slot, booked = booking()
    await book_slot("3pm")
    answer = await book_slot("3pm")
    assert (booked, answer["result"]) == (["3pm"], {"booked": "3pm"})
    assert "not done again" in answer["note"]
    add_item, added = booking(name="add_item", repeats=True)
    await asyncio.gather(add_item("tea"), add_item("tea"))
    await add_item("tea")
    assert added == ["tea"] * 3


@conversation
async def test_a_receiver_and_any_argument_tell_calls_apart_and_a_default_does_not(guard, notes):
    runs = []

    class Cart:
        @tool
        def add(self, item, count=1):
            runs.append(item)

    first, second = Cart(), Cart()
    for item in Path("a"), Path("b"), object(), object(), b"a", b"b", 2**70, 2**70 + 1, [], ["a"]:
        await first.add(item)
    await second.add(["a"])
    await second.add(["a"], count=1)
    assert len(runs) == 11


@conversation
async def test_a_list_is_not_taken_from_an_earlier_one(guard, notes):
    items = []

    @tool
    async def manage(action, item=None):
        items.extend([item] if action == "create" else [])
        return list(items)

    assert [await manage("list"), await manage("create", "tea"), await manage("list")] == [
        [],
        ["tea"],
        ["tea"],
    ]


@conversation
async def test_a_tool_keeps_its_callers_thread_and_context(guard, notes):
    tenant = contextvars.ContextVar("tenant")
    who = tool(lambda: (threading.get_ident(), tenant.get()), name="who")
    guard.speech_started()
    tenant.set("north")
    call = asyncio.create_task(who())
    await settle()
    tenant.set("south")
    finish_saying(guard, "Thanks.")
    assert await call == (threading.get_ident(), "north")


@conversation
async def test_a_base_exception_reaches_the_caller(guard, notes):
    class Abort(BaseException):
        pass

    @tool
    async def pay():
        raise Abort

    with pytest.raises(Abort):
        await pay()
    assert (await pay())["status"] == "unknown"


@conversation
async def test_a_generator_is_held_as_a_whole(guard, notes):
    @tool
    async def book_slot(slot):
        yield "trying"
        yield {"booked": slot}

    assert [item async for item in book_slot("3pm")] == ["trying", {"booked": "3pm"}]
    guard.typed("Don't book it.")
    assert [item["status"] async for item in book_slot("4pm")] == ["cancelled"]


@conversation
async def test_no_handler_is_pending_after_the_finish(guard, notes):
    guard.disconnected()
    call = asyncio.create_task(booking()[0]("3pm"))
    await settle()
    await guard.finish()
    assert await call == {"booked": "3pm"}


@conversation
async def test_a_task_that_outlives_its_tool_is_guarded_and_a_part_of_a_write_is_not(guard, notes):
    (book_slot, booked), later = booking(), []

    async def go_on():
        await settle()
        guard.typed("Don't book it.")
        await book_slot("4pm")

    @tool
    async def hand_off():
        await book_slot("3pm")
        later.append(asyncio.create_task(go_on()))

    await hand_off()
    await later[0]
    assert booked == ["3pm"]


def test_an_observer_runs_each_call_at_once_and_logs_what_it_would_have_done(caplog):
    (book_slot, booked), notes = booking(), Notes()

    async def talk():
        guard = Guard(observe=True, grace=3600)
        guard.attach(notes)
        await book_slot("3pm")
        guard.typed("Stop.")
        assert await book_slot("3pm") == {"booked": "3pm"}
        with pytest.raises(ZeroDivisionError):
            await tool(lambda: 1 / 0, name="divide")()
        await asyncio.sleep(0.5)

    with caplog.at_level(logging.WARNING):
        asyncio.run(talk())
    assert (booked, notes.sent) == (["3pm", "3pm"], [])
    assert caplog.text.count("would not have run (book slot 3pm): the user stopped it") == 2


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
        call = asyncio.create_task(booking()[0]("3pm"))
        await asyncio.sleep(0)
        guard.typed("Arrête.")
        return await call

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
