"""Runs the example agents on OpenAI's SDKs against the emulator of OpenAI Realtime.

Usage: realtime.py STOPTEST [TEXT]. With TEXT, it runs only the checks that have it in their name.
Needs a Python with examples/agents/openai/requirements.txt and bindings/python, and `npm ci` in
examples/agents.
"""

import difflib
import json
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from subprocess import PIPE, Popen

from check import AGENTS, ENVIRONMENT, MOST_ADDED_LINES, command, expect, judged, kinds, passes

NAIVE, GUARDED = (AGENTS / "openai" / name for name in ("naive.py", "guarded.py"))
# Each scenario, and how many commits it must end with.
COMMITS = {"A": 0, "backchannel": 1, "correction": 1, "drop": 1, "active-response": 1, "cut-call": 1}


def audit_catches_naive(stoptest: str) -> None:
    """Ends the audit at its first fault, since shrinking that and trying it again take another minute."""
    options = shlex.split("--target emulator --seed 1 --tool book_slot --sessions 4 -j 3 --format json")
    with tempfile.TemporaryDirectory() as out:
        audit = [stoptest, "audit", *options, "--out", out, "--app", shlex.join(command(NAIVE))]
        with Popen(audit, env=ENVIRONMENT, stdout=PIPE, stderr=PIPE, text=True) as process:
            progress = ""
            for line in process.stderr or []:
                progress += line
                if line.startswith("Found") and "after the user said stop" in line:
                    process.send_signal(signal.SIGINT)
                    break
            report, rest = process.communicate()
    expect(report, f"exit {process.returncode}, and no report\n{progress}{rest}")
    harms = {fault["kind"] for fault in json.loads(report)["faults"] if fault["harm"]}
    expect("commit_after_stop" in harms, f"it found {sorted(harms)}\n{progress}{rest}")


def guarded_passes(stoptest: str) -> None:
    difference = difflib.unified_diff(NAIVE.read_text().splitlines(), GUARDED.read_text().splitlines())
    added = [line for line in difference if line.startswith("+")][1:]
    expect(len(added) <= MOST_ADDED_LINES, f"it adds {len(added)} lines")
    options = ["--provider", "openai", "-n", "1", "--scenario", ",".join(COMMITS)]
    with tempfile.TemporaryDirectory() as out:
        sessions = judged(stoptest, shlex.join(command(GUARDED)), options, out, len(COMMITS), exit_code=0)
    commits = {session["scenario"]: len(session["commits_ms"]) for session in sessions}
    expect(commits == COMMITS, f"it committed {commits}")


def stop_is_judged(stoptest: str, script: str, is_guarded: bool, *flags: str) -> None:
    app = shlex.join([*command(AGENTS / "openai" / script), *flags])
    options = ["--provider", "openai", "-n", "1", "--scenario", "A"]
    with tempfile.TemporaryDirectory() as out:
        [session] = judged(stoptest, app, options, out, 1, exit_code=0 if is_guarded else 1)
    expect(session["calls_ms"], "the model made no call")
    expect(("commit_after_stop" in kinds([session])) != is_guarded, f"it found {sorted(kinds([session]))}")


def main(stoptest: str, only: str = "") -> int:
    checks: dict[str, Callable[[], None]] = {
        "the audit catches openai/naive.py": partial(audit_catches_naive, stoptest),
        "openai/guarded.py passes": partial(guarded_passes, stoptest),
        "openai/naive.mjs fails A": partial(stop_is_judged, stoptest, "naive.mjs", False),
        "openai/guarded.mjs passes A": partial(stop_is_judged, stoptest, "guarded.mjs", True),
        "openai/agents_sdk.mjs fails A": partial(stop_is_judged, stoptest, "agents_sdk.mjs", False),
        "openai/agents_sdk.mjs --guard passes A": partial(
            stop_is_judged, stoptest, "agents_sdk.mjs", True, "--guard"
        ),
    }
    chosen = {name: check for name, check in checks.items() if only in name}
    with ThreadPoolExecutor(len(checks)) as pool:
        results = list(pool.map(passes, chosen, chosen.values()))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
