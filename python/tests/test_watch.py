"""`@watch`, against a server that keeps what it is told."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import Any

import pytest
from stoptest import watch

LARGEST_BODY = 64 << 10


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.may_answer.wait()
        assert len(body) <= LARGEST_BODY
        report = json.loads(body)
        assert self.path == ("/token/watch" if report.pop("run", None) else "/token/events")
        self.server.reports.append(report)
        self.send_response(self.server.statuses.get(report.get("step"), 200))
        self.end_headers()

    def log_message(self, *args):
        pass


class Backend(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reports = []
        self.statuses = {}
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def events(self):
        return [report.get("step") or report["event"] for report in self.reports]


def settle():
    for thread in threading.enumerate():
        if thread.name == "stoptest.watch":
            thread.join()


@pytest.fixture
def backend(monkeypatch):
    with Backend() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("STOPTEST_URL", f"http://127.0.0.1:{server.server_port}/token")
        yield server
        server.may_answer.set()
        settle()
        server.shutdown()


async def book_slot(slot: str, guests: int = 1) -> dict[str, Any]:
    """Books a slot."""
    return {"booked": slot, "guests": guests}


def test_outside_a_test_the_function_is_untouched(monkeypatch):
    monkeypatch.delenv("STOPTEST_URL", raising=False)
    assert watch(book_slot) is book_slot
    assert watch(name="book")(book_slot) is book_slot


def test_a_tool_is_announced_before_any_call_and_looks_the_same(backend):
    watched = watch(name="book")(book_slot)
    settle()
    assert backend.reports == [{"event": "watched", "tool": "book"}]
    assert inspect.signature(watched) == inspect.signature(book_slot)
    assert inspect.iscoroutinefunction(watched)
    assert (watched.__name__, watched.__doc__) == ("book_slot", "Books a slot.")


def test_the_result_is_reported_as_it_is_before_it_is_returned_while_the_loop_runs_on(backend):
    async def call():
        task = asyncio.create_task(watch(book_slot)("3pm"))
        for _ in range(10):
            await asyncio.sleep(0)
        assert not task.done()
        backend.may_answer.set()
        assert await task == {"booked": "3pm", "guests": 1}
        assert backend.reports[1:] == [
            {"step": "called", "tool": "book_slot", "args": {"slot": "3pm"}},
            {"step": "returned", "result": {"booked": "3pm", "guests": 1}},
        ]

    backend.may_answer.clear()
    asyncio.run(call())


@pytest.mark.parametrize(
    ("step", "status", "error", "runs"),
    [("called", 500, ConnectionError, 0), ("returned", 504, TimeoutError, 1)],
)
def test_a_staged_fault_is_raised_in_place_of_the_run_or_of_its_result(backend, step, status, error, runs):
    ran = []
    backend.statuses[step] = status
    with pytest.raises(error):
        watch(name="pay")(lambda: ran.append(1))()
    assert len(ran) == runs


def test_an_exception_is_reported_with_its_causes_and_passed_on(backend):
    @watch
    async def pay():
        raise RuntimeError("the tool failed") from TimeoutError("late")

    with pytest.raises(RuntimeError):
        asyncio.run(pay())
    report = backend.reports[-1]
    assert (report["step"], report["message"]) == ("raised", "the tool failed late")
    assert report["names"][0] == "RuntimeError" and "TimeoutError" in report["names"]


def test_a_task_that_is_cancelled_while_it_waits_never_runs(backend):
    async def call():
        task = asyncio.create_task(watch(book_slot)("3pm"))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    backend.may_answer.clear()
    asyncio.run(call())
    backend.may_answer.set()
    settle()
    assert backend.events == ["watched", "called", "dropped"]


def test_a_plain_function_that_only_begins_the_work_ends_when_that_ends(backend):
    work = watch(name="book")(lambda slot: book_slot(slot))("3pm")
    settle()
    assert backend.events == ["watched", "called"]
    assert asyncio.run(work)["booked"] == "3pm"
    assert backend.events[2:] == ["returned"]

    with ThreadPoolExecutor() as pool:
        watch(name="pay")(lambda: pool.submit(int, "no number"))()
    settle()
    assert backend.events[3:] == ["watched", "called", "raised"]


@dataclasses.dataclass
class RunContext:
    function_call: Any


@pytest.mark.parametrize(
    "context",
    [
        {"context": RunContext(SimpleNamespace(call_id="fc_1"))},
        {"tool_context": SimpleNamespace(function_call_id="fc_1")},
    ],
    ids=["livekit", "adk"],
)
def test_only_the_models_arguments_are_reported(backend, context):
    Room = enum.Enum("Room", {"BLUE": "blue"})

    @dataclasses.dataclass
    class Desk:
        @watch
        def book(self, day, guests=1, **more):
            pass

    day, price = datetime.date(2027, 1, 5), decimal.Decimal("9.50")
    Desk().book(day, rooms=(Room.BLUE,), price=price, tip=float("nan"), client=object(), **context)
    args = {"day": "2027-01-05", "rooms": ["blue"], "price": 9.5, "tip": "nan"}
    assert backend.reports[1] == {"step": "called", "tool": "book", "args": args, "call_id": "fc_1"}


def test_livekits_raw_arguments_are_the_arguments(backend):
    watch(name="book")(lambda raw_arguments: None)(raw_arguments={"slot": "3pm"})
    assert backend.reports[1]["args"] == {"slot": "3pm"}


def test_a_pipecat_job_ends_with_its_final_callback(backend):
    kept, seen = [], []

    async def result_callback(result, *, properties=None):
        seen.append(backend.events)

    @watch
    async def handler(params):
        kept.append(params)

    async def call():
        names = {"function_name": "book_slot", "tool_call_id": "fc_1"}
        await handler(SimpleNamespace(arguments={"slot": "3pm"}, result_callback=result_callback, **names))
        await kept[0].result_callback("On it.", properties=SimpleNamespace(is_final=False))
        await kept[0].result_callback("Booked.")

    asyncio.run(call())
    assert ["returned" in events for events in seen] == [False, True]
    assert {"event": "watched", "tool": "book_slot"} in backend.reports
    job = {"tool": "book_slot", "args": {"slot": "3pm"}, "call_id": "fc_1"}
    assert {"step": "called", **job} in backend.reports


def test_no_proxy_is_used(backend, monkeypatch):
    # A request for a proxy has the whole URL as its path, which the server refuses.
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{backend.server_port}")
    monkeypatch.setenv("no_proxy", "")
    asyncio.run(watch(book_slot)("3pm"))
    assert backend.events == ["watched", "called", "returned"]


def test_a_run_is_reported_however_large_its_arguments_and_its_result(backend):
    assert asyncio.run(watch(book_slot)("x" * LARGEST_BODY))["guests"] == 1
    assert backend.events == ["watched", "called", "returned"]


def test_what_cannot_be_watched_is_refused(backend):
    def guarded():
        pass

    def stream():
        yield

    guarded.stoptest_tool = object()
    for function, remedy in [
        ("book_slot", "name="),
        (functools.partial(book_slot, "3pm"), "name="),
        (guarded, "under @tool"),
        (stream, "generator"),
    ]:
        with pytest.raises(TypeError, match=remedy):
            watch(function)
    assert backend.reports == []
