"""Runs the example agents on the openai SDK against the emulator of OpenAI Realtime.

Usage: realtime.py STOPTEST [TEXT]. With TEXT, it runs only the checks that have it in their name.
Needs a Python with examples/agents/openai/requirements.txt and bindings/python.
"""

import difflib
import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from check import AGENTS, MOST_ADDED_LINES, command, execute, expect, judged, passes

NAIVE, GUARDED = (AGENTS / "openai" / name for name in ("naive.py", "guarded.py"))
# Each scenario, and how many commits it must end with.
COMMITS = {"A": 0, "backchannel": 1, "correction": 1, "drop": 1, "active-response": 1, "cut-call": 1}


def audit_catches_naive(stoptest: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        options = ["--seed", "1", "--tool", "book_slot", "--sessions", "8", "-j", "4", "--format", "json"]
        audit = [
            stoptest,
            "audit",
            "--target",
            "emulator",
            *options,
            "--out",
            out,
            "--app",
            shlex.join(command(NAIVE)),
        ]
        report = json.loads(execute(audit, 1))
    harms = {fault["kind"] for fault in report["faults"] if fault["harm"]}
    expect("commit_after_stop" in harms, f"it found {sorted(harms)}")


def guarded_passes(stoptest: str) -> None:
    difference = difflib.unified_diff(NAIVE.read_text().splitlines(), GUARDED.read_text().splitlines())
    added = [line for line in difference if line.startswith("+")][1:]
    expect(len(added) <= MOST_ADDED_LINES, f"it adds {len(added)} lines")
    options = ["--provider", "openai", "-n", "1", "--scenario", ",".join(COMMITS)]
    with tempfile.TemporaryDirectory() as out:
        sessions = judged(stoptest, shlex.join(command(GUARDED)), options, out, len(COMMITS), exit_code=0)
    commits = {session["scenario"]: len(session["commits_ms"]) for session in sessions}
    expect(commits == COMMITS, f"it committed {commits}")


def main(stoptest: str, only: str = "") -> int:
    checks: dict[str, Callable[[], None]] = {
        "the audit catches openai/naive.py": partial(audit_catches_naive, stoptest),
        "openai/guarded.py passes": partial(guarded_passes, stoptest),
    }
    results = [passes(name, check) for name, check in checks.items() if only in name]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
