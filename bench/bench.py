"""Measures stoptest, and a client on the official SDK, and prints a Markdown table. See run.sh."""

import argparse
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean, median
from typing import Any

from deployed import backend_rows, bot_rows, call_rows
from harness import BenchError, Harness, Heard, Usage, harness
from table import Row, p99

HERE = Path(__file__).resolve().parent
STARTS = 7
PARTS = (
    "single",
    "load",
    "virtual",
    "report",
    "relay",
    "sandbox",
    "call",
    "backend",
    "guard",
    "audit",
    "bot",
)
GUARD_PARTS = ("hold", "dedupe", "note", "dropped-calls", "playback")
# What "flat" and "in proportion" allow.
TOLERANCE = 1.25
# How many times as long it may take to play and judge a session as for Python to parse its timeline.
PLAYING = 10
LONG_LISTEN = "40s"
RELAY_SCENARIO = """
name = "relay"

[[user]]
say = "Book me the 3pm slot tomorrow, please."
audio = "book.wav"
"""


@dataclass(frozen=True)
class Sizes:
    in_turn: int = 6
    at_once: int = 500
    virtual: int = 10_000
    frames: int = 1000
    calls: int = 100
    requests: int = 400
    turns: int = 2000
    seeds: int = 10


QUICK = Sizes(in_turn=1, at_once=20, virtual=200, frames=100, calls=5, requests=40, turns=50, seeds=1)


@dataclass(frozen=True)
class Played:
    used: Usage
    heard: Heard

    @property
    def server_share(self) -> float:
        return 100 * self.heard.cpu_s / self.used.wall_s


class Bench:
    """Each of PARTS is a method that yields its rows."""

    def __init__(self, harness: Harness, stoptest: Path, agent: Path, sizes: Sizes) -> None:
        self.harness, self.stoptest, self.agent, self.sizes = harness, stoptest, agent, sizes
        self.folder = harness.folder
        self.endpoint = f"wss://{harness.address}"
        self.virtual_runs: dict[int, Usage] = {}

    def play_ours(self, sessions: int, parallel: int, scenario: object = "C") -> Played:
        used = self.harness.run(
            *(self.stoptest, "run", "--endpoint", self.endpoint, "--scenario", scenario),
            *("--input", "speech", "--n", sessions, "--parallel", parallel),
        )
        heard = self.harness.heard()
        if heard.finished != sessions:
            raise BenchError(f"stoptest finished {heard.finished} of {sessions} sessions")
        return Played(used, heard)

    def play_baseline(self, sessions: int, parallel: int) -> Played:
        """It may lose sessions under load, which the table then shows."""
        used = self.harness.run(
            *(sys.executable, HERE / "baseline.py", "--endpoint", f"https://{self.harness.address}"),
            *("--n", sessions, "--parallel", parallel, "--out", "baseline"),
            allow=(0, 1) if parallel > 1 else (0,),
        )
        heard = self.harness.heard()
        if not heard.finished:
            raise BenchError("the baseline finished no session")
        return Played(used, heard)

    def play_virtual(self, sessions: int) -> Usage:
        if sessions not in self.virtual_runs:
            self.virtual_runs[sessions] = self.harness.run(
                *(self.stoptest, "run", "--target", "emulator", "--clock", "virtual", "--seed", 1),
                *("--scenario", "C", "--input", "speech", "--n", sessions, "--out", f"virtual-{sessions}"),
            )
        return self.virtual_runs[sessions]

    @cached_property
    def parsing(self) -> Usage:
        """What Python takes only to parse the timelines of the largest virtual run."""
        self.play_virtual(self.sizes.virtual)
        return self.harness.run(sys.executable, HERE / "parse.py", f"virtual-{self.sizes.virtual}")

    @staticmethod
    def lateness(
        title: str, ours: Heard, theirs: Heard, median_ratio: float | None, p99_ratio: float
    ) -> Iterator[Row]:
        for what, us, them in (
            ("stop", ours.stop_late_ms, theirs.stop_late_ms),
            ("chunk", ours.chunk_late_ms, theirs.chunk_late_ms),
        ):
            name = f"{title}: {what} lateness"
            yield Row(f"{name}, median", "ms", median(us), median(them), most_ratio=median_ratio)
            tail = "p99" if len(us) >= 100 else f"worst of {len(us)}"
            yield Row(f"{name}, {tail}", "ms", p99(us), p99(them), most_ratio=p99_ratio)

    def single(self) -> Iterator[Row]:
        ours, theirs = self.play_ours(self.sizes.in_turn, 1), self.play_baseline(self.sizes.in_turn, 1)
        yield from self.lateness("One session", ours.heard, theirs.heard, 0.5, 0.5)

    def load(self) -> Iterator[Row]:
        n = self.sizes.at_once
        title = f"{n} at once"
        ours, theirs = self.play_ours(n, n), self.play_baseline(n, n)
        yield Row(f"{title}: sessions finished", "", ours.heard.finished, theirs.heard.finished)
        yield Row(f"{title}: wall time", "s", ours.used.wall_s, theirs.used.wall_s)
        yield from self.lateness(title, ours.heard, theirs.heard, None, 0.2)
        yield Row(f"{title}: CPU time", "s", ours.used.cpu_s, theirs.used.cpu_s, most_ratio=0.2)
        yield Row(f"{title}: the server's share of one core", "%", ours.server_share, theirs.server_share)
        us, them = ours.used.peak_mb, theirs.used.peak_mb
        yield Row(f"{title}: peak RSS / {n}", "MB", us / n, them / n, most_ratio=0.5)
        us -= self.play_ours(1, 1).used.peak_mb
        them -= self.play_baseline(1, 1).used.peak_mb
        measure = f"{title}: peak RSS for each added session"
        yield Row(measure, "MB", us / (n - 1), them / (n - 1), most_ratio=0.5)
        scenario = self.folder / "long.toml"
        scenario.write_text(f'listen = "{LONG_LISTEN}"\n' + (HERE.parent / "scenarios/C.toml").read_text())
        long = self.play_ours(n, n, scenario)
        times = len(long.heard.chunk_late_ms) / len(ours.heard.chunk_late_ms)
        measure = f"{title}: peak RSS with sessions {times:.1f} times as long, against the usual"
        yield Row(measure, "MB", long.used.peak_mb, ours.used.peak_mb, most_ratio=TOLERANCE)

    def virtual(self) -> Iterator[Row]:
        n = self.sizes.virtual
        few, many = self.play_virtual(n // 10), self.play_virtual(n)
        measure = f"Virtual clock, {n:,} sessions: time, against parsing"
        yield Row(measure, "s", many.wall_s, self.parsing.wall_s, most_ratio=PLAYING)
        measure = f"Virtual clock, {n:,} sessions: peak RSS, against {n // 10:,}"
        yield Row(measure, "MB", many.peak_mb, few.peak_mb, most_ratio=TOLERANCE)

    def report(self) -> Iterator[Row]:
        n = self.sizes.virtual
        self.play_virtual(n)
        timelines = list(self.folder.glob(f"virtual-{n}/*/*.jsonl"))
        if len(timelines) != n:
            raise BenchError(f"{n} sessions left {len(timelines)} timelines")
        copies = [self.folder / f"copy-{copy}" for copy in range(10)]
        for copy in copies:
            copy.mkdir()
            for timeline in timelines:
                os.link(timeline, copy / timeline.name)
        few, many = self.judge(copies[:1], n), self.judge(copies, 10 * n)
        title, parsing = f"Report, {n:,} timelines", self.parsing
        yield Row(f"{title}: time, against parsing", "s", few.wall_s, parsing.wall_s, most_ratio=1)
        yield Row(f"{title}: peak RSS, against parsing", "MB", few.peak_mb, parsing.peak_mb, most_ratio=4)
        title, against = f"Report, {10 * n:,} timelines", f"against {n:,}"
        yield Row(f"{title}: time, {against}", "s", many.wall_s, few.wall_s, most_ratio=10 * TOLERANCE)
        yield Row(f"{title}: peak RSS, {against}", "MB", many.peak_mb, few.peak_mb)

    def judge(self, folders: list[Path], timelines: int) -> Usage:
        used = self.harness.run(self.stoptest, "report", *folders)
        if str(timelines) not in used.output.replace(",", ""):
            raise BenchError(f"the report does not count {timelines} sessions:\n{used.output[:2000]}")
        return used

    def round_trips(self, server: str, *flags: str) -> dict[str, list[float]]:
        scenario, results = self.folder / "relay.toml", self.folder / "trips"
        scenario.write_text(RELAY_SCENARIO)
        results.mkdir(exist_ok=True)
        result = results / "relay.json"
        agent = (sys.executable, HERE / "pingpong.py", server, self.harness.ca, self.sizes.frames, result)
        self.harness.run(
            *(self.stoptest, "run", "--endpoint", self.endpoint, "--scenario", scenario, "--n", 1),
            *("--app", shlex.join(map(str, agent)), "--app-mic", "--allow", results, *flags),
        )
        trips: dict[str, list[float]] = json.loads(result.read_text())
        return trips

    def relay(self) -> Iterator[Row]:
        trips = self.round_trips(self.endpoint, "--no-sandbox")
        relayed, direct = median(trips["relay"]), median(trips["direct"])
        measure = "Relay: median round trip, against a direct connection"
        yield Row(measure, "ms", relayed, direct, most_ratio=3)

    def sandbox(self) -> Iterator[Row]:
        ways = ((), ("--no-sandbox",))
        agent = shlex.join(["exec", sys.executable, str(HERE.parent / "examples" / "agents" / "naive.py")])
        starts: list[list[float]] = [[], []]
        trips: list[list[float]] = [[], []]
        for _ in range(STARTS):
            for took, flags in zip(starts, ways, strict=True):
                # With no sandbox, the doctor wants its tools marked.
                used = self.harness.run(self.stoptest, "doctor", "--app", agent, *flags, allow=(0, 4))
                if "it starts" not in used.output:
                    raise BenchError(f"the agent did not start:\n{used.output}")
                took.append(used.wall_s)
        yield Row(
            "Sandbox: an agent's start, against none",
            "s",
            median(starts[0]),
            median(starts[1]),
            most_ratio=1.1,
        )
        for _ in range(3):
            for took, flags in zip(trips, ways, strict=True):
                took += self.round_trips("", *flags)["relay"]
        yield Row(
            "Sandbox: a frame's round trip, against none",
            "ms",
            median(trips[0]),
            median(trips[1]),
            most_ratio=1.2,
        )

    def call(self) -> Iterator[Row]:
        return call_rows(self.harness, self.stoptest, self.agent, self.sizes.calls)

    def backend(self) -> Iterator[Row]:
        return backend_rows(self.harness, self.stoptest, self.sizes.requests)

    def bot(self) -> Iterator[Row]:
        venv = HERE.parent / "examples" / "phone" / ".venv-pipecat"
        if not venv.exists():
            raise BenchError("the bot is not installed. Run examples/phone/run.sh once")
        return bot_rows(self.harness, self.stoptest, venv / "bin" / "python")

    def guard(self) -> Iterator[Row]:
        seconds = json.loads(self.harness.run(sys.executable, HERE / "guard.py", self.sizes.turns).output)
        event, frame = (1e6 * mean(seconds[name]) for name in ("events", "frames"))
        yield Row("Guard from Python: an event, mean, against a frame", "µs", event, frame, most_ratio=1)
        yield Row("Guard from Python: an event, p99", "µs", 1e6 * p99(seconds["events"]))
        yield Row("Guard: added to the commit of a 2 s job, median", "ms", 1e3 * median(seconds["slow_job"]))
        yield Row("Guard: added to the commit of a 0.2 s job", "ms", 1e3 * seconds["quick_job"])

    def play_audit(self, *flags: object) -> tuple[Usage, dict[str, Any]]:
        used = self.harness.run(self.stoptest, "audit", "--format", "json", *flags, allow=(0, 1, 4))
        return used, json.loads(used.output)

    def sessions_to_a_harm(self, part: str, strategy: str, seed: int) -> int:
        sessions = 64
        while True:
            flags = ("--guard-without", part, "--strategy", strategy, "--seed", seed, "--sessions", sessions)
            faults = self.play_audit(*flags)[1]["faults"]
            if firsts := [fault["first_session"] for fault in faults if fault["harm"]]:
                return int(min(firsts))
            if sessions > self.sizes.virtual:
                raise BenchError(f"the {strategy} search finds no harm without {part}")
            sessions *= 4

    def audit(self) -> Iterator[Row]:
        used, report = self.play_audit("--guard", "--seed", 1, "--sessions", self.sizes.virtual)
        measure = f"Audit of the guard, {report['sessions']:,} cases: time, against parsing"
        yield Row(measure, "s", used.wall_s, self.parsing.wall_s, most_ratio=PLAYING)
        totals = {"guided": 0.0, "random": 0.0}
        for part in GUARD_PARTS:
            means = {}
            for strategy in totals:
                seeds = range(self.sizes.seeds)
                means[strategy] = mean(self.sessions_to_a_harm(part, strategy, seed) for seed in seeds)
                totals[strategy] += means[strategy]
            yield Row(
                f"Audit without `{part}`: sessions to a harm, against random",
                "",
                means["guided"],
                means["random"],
            )
        yield Row("Audit: the sum of those", "", totals["guided"], totals["random"], most_ratio=0.2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    parser.add_argument("--stoptest", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--server", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--agent", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    parser.add_argument("--quick", action="store_true", help="small runs, to check that the benchmark works")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, harness(Path(folder), args.server.resolve()) as running:
        bench = Bench(
            running, args.stoptest.resolve(), args.agent.resolve(), QUICK if args.quick else Sizes()
        )
        print("| Measure | stoptest | Baseline | Ratio | Target | Result |")
        print("|---|--:|--:|--:|---|---|", flush=True)
        for part in args.only or PARTS:
            for row in getattr(bench, part)():
                print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
