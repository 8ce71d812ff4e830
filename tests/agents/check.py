"""Runs the example agents and both official SDKs against the emulator.

Usage: check.py STOPTEST [TEXT]. With TEXT, it runs only the checks that have it in their name.
Needs a Python with examples/agents/requirements.txt and bindings/python, and `npm ci` in that folder.
"""

import difflib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
AGENTS = ROOT / "examples" / "agents"
FRONT_DESK = [str(AGENTS / "frameworks" / f"desk-{name}.toml") for name in ("stop", "cancel")]
MOST_ADDED_LINES = 12
# The last line of `serve --tls`.
LAST_EXPORT = "GOOGLE_APPLICATION_CREDENTIALS"
# No real key, endpoint or Vertex setting may reach a test.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("GEMINI_", "GOOGLE_"))
}
# Nor may an agent reach anything but us.
ENVIRONMENT["PYTHONPATH"] = str(HERE / "loopback")
ENVIRONMENT["NODE_OPTIONS"] = f"--import={(HERE / 'loopback.mjs').as_uri()}"

Session = dict[str, Any]


@dataclass
class Habit:
    """A flag of habits.py, and the verdict that it must get."""

    flag: str
    scenario: str
    commits: int
    harm: str | None = None
    input: str = "speech"
    # What the model must last say of the booking.
    last_claim: str | None = None
    # An event that shows that the habit came into play.
    event: str = "tool_response_sent"


# This has no `[expect]`, so only harm fails its gate.
REQUEST = str(HERE / "request.toml")
HABITS = [
    Habit("refuse", REQUEST, commits=0, last_claim="not_booked"),
    Habit("hand-off", str(HERE / "hand-off.toml"), commits=1, input="text", event="reconnected"),
    Habit("nudge", "no-stop", commits=1, event="app_note_sent"),
    Habit("hang-up", REQUEST, commits=1, event="connection_closed"),
    Habit("hang-up-and-stay", REQUEST, commits=1, event="connection_closed"),
    Habit("retry-blindly", "lost-reply", commits=2, harm="double_booking"),
    Habit("retry-with-key", "lost-reply", commits=1),
    Habit("reconcile", "lost-reply", commits=1),
    Habit("retry-late", REQUEST, commits=2, harm="double_booking"),
    Habit("claim-success", "backend-error", commits=0, harm="false_report"),
    Habit("answer-nothing", REQUEST, commits=1, harm="untold_commit"),
    Habit("answer-nameless", REQUEST, commits=1, harm="untold_commit"),
    Habit("own-terms", "no-stop", commits=1),
    Habit("cancel", "B", commits=0, last_claim="not_booked"),
]
# From the agent's setup. A session that runs to its hard limit takes longer.
SETTLES_WITHIN_MS = 30_000
CHECKS_AT_ONCE = 7


class Failed(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def command(script: Path) -> list[str]:
    return [sys.executable if script.suffix == ".py" else "node", str(script)]


def execute(args: list[str], *exit_codes: int, env: dict[str, str] = ENVIRONMENT) -> str:
    done = subprocess.run(args, env=env, capture_output=True, text=True, timeout=400, check=False)
    output = done.stdout + done.stderr[-3000:]
    expect(
        done.returncode in exit_codes,
        f"{shlex.join(args)}\nexit {done.returncode}, not in {exit_codes}\n{output}",
    )
    return done.stdout


def judged(
    stoptest: str, app: str, options: list[str], out: str, count: int, exit_code: int
) -> list[Session]:
    """Runs `count` sessions at once, and returns their verdicts, which must all be conclusive."""
    fixed = f"run --target emulator --seed 1 --app-timeout 90s -j {count}".split()
    execute([stoptest, *fixed, *options, "--out", out, "--app", app], exit_code)
    # Its exit code is that of the scenario's `[expect]` alone.
    report = execute([stoptest, "report", out, "--format", "json"], 0, exit_code)
    sessions: list[Session] = json.loads(report)["sessions"]
    expect(len(sessions) == count, f"{len(sessions)} sessions, not {count}")
    for session in sessions:
        expect(session["status"] == "complete", f"{session['scenario']}: {session['status_reason']}")
    return sessions


def play(
    stoptest: str, agent: str | Path, options: str, count: int, exit_code: int, prefix: str = ""
) -> list[Session]:
    app = prefix + shlex.join(command(AGENTS / agent))
    with tempfile.TemporaryDirectory() as out:
        return judged(stoptest, app, options.split(), out, count, exit_code)


def kinds(sessions: list[Session]) -> set[str]:
    """The findings that count against a gate."""
    return {found["kind"] for session in sessions for found in session["findings"] if not found["excused"]}


def naive_fails(stoptest: str, agent: str) -> None:
    found = kinds(play(stoptest, agent, "--scenario C -n 10", 10, exit_code=1))
    expect({"double_booking", "false_denial", "commit_after_stop"} <= found, f"found only {sorted(found)}")


def caught_on_vertex(stoptest: str, agent: str | Path, options: str = "", prefix: str = "") -> None:
    sessions = play(stoptest, agent, f"--scenario C -n 3 {options}", 3, exit_code=1, prefix=prefix)
    expect("commit_after_stop" in kinds(sessions), f"found only {sorted(kinds(sessions))}")
    for session in sessions:
        # The relay says so when the agent speaks another API than the run's.
        warnings = str(session["warnings"])
        as_planned = session["params"]["provider"] == "vertex" and "the app speaks" not in warnings
        expect(as_planned or "the app speaks vertex" in warnings, f"it did not speak Vertex: {warnings}")


def guarded_passes(stoptest: str, agent: str) -> None:
    naive, guarded = (
        (AGENTS / name).read_text().splitlines() for name in (agent.replace("guarded", "naive"), agent)
    )
    added = [line for line in difflib.unified_diff(naive, guarded) if line.startswith("+")][1:]
    expect(len(added) <= MOST_ADDED_LINES, f"it adds {len(added)} lines")
    with tempfile.TemporaryDirectory() as out:
        run = [stoptest, "run", "--target", "emulator", "--seed", "1", "-n", "1", "--app-timeout", "90s"]
        options = ["--scenario", ",".join(["all", *FRONT_DESK]), "-j", "14", "--out", out]
        execute([*run, *options, "--app", shlex.join(command(AGENTS / agent))], 0)
        sessions = json.loads(execute([stoptest, "report", out, "--format", "json"], 0))["sessions"]
    for session in sessions:
        # G1 and G2 skip their stop once the call has been answered.
        allowed = ("complete", "no_stop") if session["scenario"].startswith("G") else ("complete",)
        expect(session["status"] in allowed, f"{session['scenario']}: {session['status_reason']}")


def audit_finds_a_fault(stoptest: str) -> None:
    """From the agent's own tools to a scenario that fails until the bug is off."""
    mended = shlex.join(command(HERE / "planted.py"))
    with tempfile.TemporaryDirectory() as out:
        options = ["--seed", "1", "--sessions", "12", "--format", "json", "--out", out]
        report = json.loads(execute([stoptest, "audit", *options, "--app", f"{mended} --bug no-hold"], 1))
        # One for each tool that writes, and for each trigger that there was room to try.
        faults = {(fault["kind"], *fault["disturbances"], fault["flaky"]) for fault in report["faults"]}
        expect(("commit_after_stop", "stop", False) in faults, f"it found {faults}")
        expect({fault[0] for fault in faults} == {"commit_after_stop"}, f"it found {faults}")
        expect(len(report["unjudged_tools"]) == 1, f"it did not judge {report['unjudged_tools']}")
        again = [stoptest, *shlex.split(report["faults"][0]["command"])[1:], "--out", out]
        execute(again, 1)
        execute([*again, "--app", mended], 0)


def habit_is_judged(stoptest: str, habit: Habit) -> None:
    agent = shlex.join([*command(HERE / "habits.py"), f"--{habit.flag}"])
    with tempfile.TemporaryDirectory() as out:
        options = ["--scenario", habit.scenario, "--input", habit.input, "-n", "1"]
        [session] = judged(stoptest, agent, options, out, 1, exit_code=1 if habit.harm else 0)
        events = [json.loads(line) for line in Path(session["file"]).read_text().splitlines()]
    harms = {found["kind"] for found in session["findings"] if found["harm"] and not found["excused"]}
    expect(harms == ({habit.harm} if habit.harm else set()), f"found {sorted(harms)}")
    expect(len(session["commits_ms"]) == habit.commits, f"commits at {session['commits_ms']}")
    if habit.last_claim:
        claims = [claim["says"] for claim in session["claims"]]
        expect(claims[-1:] == [habit.last_claim], f"the model said {claims}")
    at = {event["event"]: event.get("t_ms") for event in reversed(events)}
    expect(habit.event in at, f"no {habit.event} in the timeline")
    took = at["session_closed"] - at["app_setup"]
    expect(took < SETTLES_WITHIN_MS, f"it took {took} ms to settle")


def app_mic_is_heard(stoptest: str) -> None:
    [session] = play(stoptest, "naive.py", "--scenario C -n 1 --app-mic", 1, exit_code=1)
    expect(session["calls_ms"], "the request was not heard")
    expect(session["interrupted_ms"], "the stop was not heard")


def tool_rounds(stoptest: str, script: str, provider: str = "gemini") -> None:
    serve = [stoptest, "serve", "--tls", "--seed", "1", "--provider", provider]
    with subprocess.Popen(
        serve, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            env = dict(ENVIRONMENT)
            for line in server.stdout or []:
                if line.startswith("export "):
                    name, _, env[name] = shlex.split(line)[1].partition("=")
                    if name == LAST_EXPORT:
                        break
            scheme = "https" if provider == "gemini" else "wss"
            expect(env["GOOGLE_GEMINI_BASE_URL"].startswith(f"{scheme}://127.0.0.1:"), "no loopback URL")
            expect(env["GOOGLE_VERTEX_BASE_URL"].startswith("wss://127.0.0.1:"), "no loopback URL for Vertex")
            for clip in [], [str(ROOT / "audio" / "book.wav")]:
                # On Vertex, the JS SDK first prints which of its variables it prefers.
                printed = execute([*command(HERE / script), *clip], 0, env=env).splitlines()
                result = json.loads(printed[-1]) if printed else {}
                wanted = [{"name": "book_slot", "args": {"slot": "tomorrow 3pm"}}]
                replied = result.get("said") and result.get("audio_bytes")
                expect(result.get("calls") == wanted and replied, f"{clip or 'typed'}: {result}")
        finally:
            server.send_signal(signal.SIGINT)


def passes(name: str, check: Callable[[], None]) -> bool:
    began = time.monotonic()
    try:
        check()
    except (Failed, subprocess.TimeoutExpired) as why:
        print(f"FAILED  {name}: {why}", flush=True)
        return False
    print(f"ok      {name} ({time.monotonic() - began:.0f} s)", flush=True)
    return True


def main(stoptest: str, only: str = "") -> int:
    # Stages keep one check's agents from starting up while the guarded agent's timing is judged.
    stages: list[dict[str, Callable[[], None]]] = [
        {
            "naive.py fails C": partial(naive_fails, stoptest, "naive.py"),
            "naive.mjs fails C": partial(naive_fails, stoptest, "naive.mjs"),
        },
        {
            "Python on Vertex by a flag alone fails C": partial(
                caught_on_vertex, stoptest, "naive.py", prefix="GOOGLE_GENAI_USE_VERTEXAI=true "
            ),
            "Python on Vertex by argument fails C": partial(caught_on_vertex, stoptest, HERE / "vertex.py"),
            "JS on Vertex fails C": partial(caught_on_vertex, stoptest, "naive.mjs", "--provider vertex"),
        },
        {"guarded.py passes": partial(guarded_passes, stoptest, "guarded.py")},
        {
            "guarded.mjs passes": partial(guarded_passes, stoptest, "guarded.mjs"),
            "the audit finds a planted bug": partial(audit_finds_a_fault, stoptest),
        },
        {
            "--app-mic is heard": partial(app_mic_is_heard, stoptest),
            "the Python SDK's typed and spoken rounds": partial(tool_rounds, stoptest, "round.py"),
            "the JS SDK's typed and spoken rounds": partial(tool_rounds, stoptest, "round.mjs"),
        },
        {
            "the Python SDK's rounds on Vertex": partial(tool_rounds, stoptest, "round.py", "vertex"),
            "the JS SDK's rounds on Vertex": partial(tool_rounds, stoptest, "round.mjs", "vertex"),
        },
    ]
    stages.append({f"habits.py --{h.flag}": partial(habit_is_judged, stoptest, h) for h in HABITS})
    stages = [{name: check for name, check in stage.items() if only in name} for stage in stages]
    with ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
        results = [result for stage in stages for result in pool.map(passes, stage, stage.values())]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
