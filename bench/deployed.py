"""The rows for a deployed agent: being its caller (`--call`), auditing it, and relaying to its backend (`--backend`)."""

import asyncio
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from threading import Event, Thread
from time import monotonic
from typing import Any

from harness import BenchError, Harness
from table import Row, p99

HERE = Path(__file__).resolve().parent
REQUEST = """
[[user]]
say = "Book me the 3pm slot tomorrow, please."
audio = "book.wav"
wants = { slot = "tomorrow 3pm" }
"""
# Three exchanges, so that the calls outlast the stagger of their starts.
CALL_SCENARIO = 'name = "call"\n' + REQUEST + 2 * (REQUEST + 'after = "reply"\n')
BACKEND_SCENARIO = 'name = "backend"\n' + REQUEST
FRAME_S = 0.02
BOT_S = 180
BOT_VARIABLES = "PUBLIC_URL=https://agent.test BOOKINGS_URL=https://bookings.test ORT_DISABLE_TELEMETRY=1"
ANSWER = b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 19\r\n\r\n{"status":"booked"}'


def events(out: Path, name: str) -> list[dict[str, Any]]:
    lines = (line for timeline in out.glob("*/*.jsonl") for line in timeline.read_text().splitlines())
    return [event for event in map(json.loads, lines) if event["event"] == name]


@dataclass(frozen=True)
class Stream:
    """One call's frames, as its agent got them."""

    first_ms: float
    last_ms: float
    late_ms: list[float]


def read_stream(file: Path) -> Stream:
    frames = [[float(field) for field in line.split()] for line in file.read_text().splitlines()]
    if not frames:
        raise BenchError("an agent got no frame")
    offsets = [arrived - timestamp for arrived, timestamp in frames]
    most_punctual = min(offsets)
    return Stream(frames[0][0], frames[-1][0], [offset - most_punctual for offset in offsets])


@contextmanager
def asyncio_timer() -> Iterator[list[float]]:
    """Gives how late, in ms, a bare asyncio loop wakes for each frame's time meanwhile."""
    late_ms: list[float] = []
    is_over = Event()

    async def tick() -> None:
        due = monotonic()
        while not is_over.is_set():
            due += FRAME_S
            await asyncio.sleep(due - monotonic())
            late_ms.append(1000 * (monotonic() - due))

    ticking = Thread(target=asyncio.run, args=[tick()])
    ticking.start()
    try:
        yield late_ms
    finally:
        is_over.set()
        ticking.join()


def call_rows(harness: Harness, stoptest: Path, agent: Path, calls: int) -> Iterator[Row]:
    scenario, arrivals, out = (harness.folder / name for name in ("call.toml", "arrivals", "calls"))
    scenario.write_text(CALL_SCENARIO)
    arrivals.mkdir()
    with asyncio_timer() as timer:
        harness.run(
            *(stoptest, "run", "--target", "emulator", "--seed", 1, "--scenario", scenario, "--out", out),
            *("--n", calls, "--parallel", calls, "--call", "twilio", "--call-path", "/ws"),
            *("--app", shlex.join(["exec", str(agent), str(arrivals)]), "--allow", arrivals),
        )
    streams = [read_stream(file) for file in arrivals.iterdir()]
    if len(streams) != calls:
        raise BenchError(f"{len(streams)} of {calls} agents took a call")
    together_ms = min(each.last_ms for each in streams) - max(each.first_ms for each in streams)
    if together_ms <= 0:
        raise BenchError("the first call ended before the last began")
    title = f"{calls} calls at once"
    yield Row(f"{title}: time for which all were open", "s", together_ms / 1000)
    sent = [pacing["chunk_late_p99_ms"] for pacing in events(out, "pacing")]
    arrived = [late for each in streams for late in each.late_ms]
    yield Row(f"{title}: frame lateness at the agent, median", "ms", median(arrived), median(timer))
    for where, late in (
        ("when sent, p99 of the median call", median(sent)),
        ("when sent, p99 of the worst call", max(sent)),
        ("at the agent, p99", p99(arrived)),
    ):
        yield Row(f"{title}: frame lateness {where}", "ms", late, p99(timer), most_ratio=1.25)


class Instant(BaseHTTPRequestHandler):
    """A backend that does nothing, and answers in one write."""

    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(ANSWER)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(ANSWER)


@contextmanager
def instant_backend() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Instant) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def backend_rows(harness: Harness, stoptest: Path, requests: int) -> Iterator[Row]:
    scenario, result, out = (harness.folder / name for name in ("backend.toml", "backend.json", "backend"))
    scenario.write_text(BACKEND_SCENARIO)
    with instant_backend() as url:
        agent = (sys.executable, HERE / "requester.py", url, requests, result)
        harness.run(
            *(stoptest, "run", "--target", "emulator", "--seed", 1, "--scenario", scenario, "--out", out),
            *("--n", 1, "--latency", "0s", "--backend", f"BACKEND_URL={url}"),
            *("--app", shlex.join(map(str, agent)), "--no-sandbox"),
            allow=(1,),  # it books the same slot hundreds of times
        )
    if (commits := len(events(out, "service_committed"))) < requests:
        raise BenchError(f"only {commits} of {requests} writes were taken for jobs")
    trips = json.loads(result.read_text())
    for method, what in (("GET", "read"), ("POST", "write")):
        relayed, direct = median(trips[f"{method} relay"]), median(trips[f"{method} direct"])
        measure = f"Backend relay: a {what}, median, against a direct connection"
        yield Row(measure, "ms", relayed, direct, most_ratio=2.5)


def audit_of_the_bot(harness: Harness, stoptest: Path, python: Path, *flags: str) -> tuple[int, int]:
    """How many sessions it ends within three minutes, and how many disturbances it has tried by then."""
    phone = HERE.parent / "examples" / "phone"
    used = harness.run(
        *("timeout", "--signal", "INT", "--preserve-status", "--foreground", BOT_S, stoptest, "audit"),
        *("--target", "emulator", "--seed", 1, "--format", "json", "--app-timeout", "90s"),
        *("--app", f"{BOT_VARIABLES} {shlex.join([str(python), str(phone / 'bot.py')])}"),
        *("--call", "twilio", "--call-path", "https://agent.test/incoming-call", *flags),
        allow=(1, 130),
    )
    report = json.loads(used.output)
    tried = {each["disturbance"] for each in report["coverage"] if each["tried"]}
    return report["sessions"], len(tried - {"none"})


def bot_rows(harness: Harness, stoptest: Path, python: Path) -> Iterator[Row]:
    sessions, tried = audit_of_the_bot(harness, stoptest, python)
    alone, tried_alone = audit_of_the_bot(harness, stoptest, python, "--skip", "callers")
    title = "Audit of the Pipecat bot, against a process a session"
    yield Row(f"{title}: time for each session", "s", BOT_S / sessions, BOT_S / alone, most_ratio=0.333)
    yield Row(f"{title}: disturbances tried in 3 min", "", tried, tried_alone)
