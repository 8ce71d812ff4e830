"""Calls an agent of examples/phone on the emulator, plain and guarded, with its own backend.

Usage: check.py STOPTEST [bridge|bot]. The default is bridge.
Needs a Python with that agent's requirements and bindings/python.
"""

import json
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from agents.check import ROOT, Session, command, execute, expect, kinds, passes

PHONE = ROOT / "examples" / "phone"
PUBLIC_URL = "https://agent.test"


@dataclass(frozen=True)
class Trial:
    """An agent, and a backend of its own with an empty database."""

    stoptest: str
    app: str
    backend_url: str
    folder: Path

    def play(self, verb: str, options: str, exit_code: int) -> str:
        fixed = ["--target", "emulator", "--seed", "1", "--app-timeout", "90s", "-j", "4", "--call", "twilio"]
        routes = [
            "--call-path",
            f"{PUBLIC_URL}/incoming-call",
            "--backend",
            f"BOOKINGS_URL={self.backend_url}",
        ]
        places = ["--app", self.app, "--out", str(self.folder)]
        return execute([self.stoptest, verb, *fixed, *routes, *places, *options.split()], exit_code)

    def run(self, scenarios: str, exit_code: int) -> list[Session]:
        # With no route given, a run may book once more to learn it, and leave a row of no session's.
        config = self.folder / "stoptest.toml"
        config.write_text('[[tool]]\nname = "book_slot"\ncommit = "POST /bookings"\n')
        self.play("run", f"-n 1 --scenario {scenarios} --config {config}", exit_code)
        report = execute([self.stoptest, "report", str(self.folder), "--format", "json"], 0, exit_code)
        sessions: list[Session] = json.loads(report)["sessions"]
        expect(len(sessions) == len(scenarios.split(",")), f"{len(sessions)} sessions for {scenarios}")
        return sessions

    def rows(self) -> Counter[str]:
        with closing(sqlite3.connect(self.folder / "bookings.db")) as database:
            return Counter(slot for (slot,) in database.execute("SELECT slot FROM bookings"))


@contextmanager
def trial_of(stoptest: str, agent: str, settings: str = "") -> Iterator[Trial]:
    app = f"PUBLIC_URL={PUBLIC_URL} {settings} {shlex.join(command(PHONE / f'{agent}.py'))}"
    with tempfile.TemporaryDirectory() as folder:
        serve = [*command(PHONE / "backend.py"), f"{folder}/bookings.db"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as backend:
            try:
                assert backend.stdout
                yield Trial(stoptest, app, backend.stdout.readline().strip(), Path(folder))
            finally:
                backend.terminate()


def events(session: Session, name: str) -> list[dict[str, Any]]:
    lines = Path(session["file"]).read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == name]


def expect_rows_to_agree(trial: Trial, sessions: list[Session]) -> None:
    for session in sessions:
        expect(session["status"] == "complete", f"{session['scenario']}: {session['status_reason']}")
    commits = Counter(event["slot"] for each in sessions for event in events(each, "service_committed"))
    expect(commits and commits == trial.rows(), f"the commits are {commits}, and the rows {trial.rows()}")


def audit_finds_harm(stoptest: str, agent: str) -> None:
    # Two controls, and the server's likeliest disturbance. A stop takes longer to shrink, and C has one.
    options = "--sessions 3 --skip user,connection,backend --format json"
    with trial_of(stoptest, agent) as trial:
        report = json.loads(trial.play("audit", options, exit_code=1))
    found = {fault["kind"] for fault in report["faults"] if fault["harm"] and not fault["flaky"]}
    expect("double_booking" in found, f"it found {sorted(found)}")


def plain_books_after_a_stop(stoptest: str, agent: str) -> None:
    with trial_of(stoptest, agent) as trial:
        sessions = trial.run("C,backend-error", exit_code=1)
        expect_rows_to_agree(trial, sessions)
    expect("commit_after_stop" in kinds(sessions), f"found only {sorted(kinds(sessions))}")


def guarded_passes(stoptest: str, agent: str) -> None:
    with trial_of(stoptest, f"{agent}_guarded") as trial:
        sessions = trial.run("C,hang-up", exit_code=0)
        expect_rows_to_agree(trial, sessions)
    commits = {session["scenario"]: len(session["commits_ms"]) for session in sessions}
    expect(commits == {"C": 0, "hang-up": 1}, f"the commits are {commits}")


def another_token_is_refused(stoptest: str, agent: str) -> None:
    """Shows that the other checks passed Twilio's validator on the strength of our signature."""
    with trial_of(stoptest, agent, "TWILIO_AUTH_TOKEN=another") as trial:
        [session] = trial.run("C", exit_code=4)
    expect("403" in session["status_reason"], f"the reason is {session['status_reason']}")


def main(stoptest: str, agent: str = "bridge") -> int:
    checks: dict[str, Callable[[str, str], None]] = {
        "fails the audit": audit_finds_harm,
        "refuses a signature by another token": another_token_is_refused,
        "books after a stop, and its rows agree": plain_books_after_a_stop,
        "passes with the guard, and its rows agree": guarded_passes,
    }
    names = [f"{agent}.py {name}" for name in checks]
    # The audit mostly waits, and takes as long as the others together.
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(passes, names, [partial(each, stoptest, agent) for each in checks.values()]))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
