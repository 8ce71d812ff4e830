"""Calls a LiveKit worker and a Pipecat bot, and has each wire of a cascade used by LiveKit's plugin for it.

$STOPTEST is the binary. .ci/frameworks.sh makes the examples' environments.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
# As a simulation, a worker takes its jobs however busy the machine is.
START = "start --simulation"
NO_VERDICT = 4
TRIES = 3


def stoptest(framework, out, app, *flags, **variables):
    folder = EXAMPLES / framework
    line = [os.environ["STOPTEST"], "run", "--target", "emulator", "-n", "1", "--out", out]
    line += ["--app", f"{folder}/.venv/bin/python {app}", *flags]
    variables = {**os.environ, "PYTHONPATH": str(folder), "ORT_DISABLE_TELEMETRY": "1", **variables}
    return subprocess.run(line, cwd=folder, env=variables, capture_output=True, text=True, check=False)


def findings(framework, out, app, scenario, **variables):
    """Those that count, of a session that settled something. One on an overloaded machine does not."""
    call = {"livekit": "livekit", "pipecat": "webrtc"}[framework]
    for attempt in range(TRIES):
        folder = out / str(attempt)
        flags = ["--scenario", scenario, "--call", call, "--app-timeout", "2m"]
        ran = stoptest(framework, folder, app, *flags, **variables)
        report = [os.environ["STOPTEST"], "report", folder, "--format", "json"]
        printed = subprocess.run(report, capture_output=True, text=True, check=False).stdout
        if ran.returncode != NO_VERDICT and "overloaded" not in printed:
            break
    assert ran.returncode in (0, 1), ran.stdout + ran.stderr
    [session] = json.loads(printed)["sessions"]
    assert session["status"] == "complete", ran.stdout
    return session, {it["kind"] for it in session["findings"] if it["harm"] and not it["excused"]}


@pytest.mark.parametrize(
    ("framework", "app", "model"),
    [("livekit", f"agent.py {START}", "gemini"), ("pipecat", "bot.py", "openai")],
)
def test_an_unchanged_agent_books_after_the_stop(tmp_path, framework, app, model):
    _, harms = findings(framework, tmp_path, app, "A", MODEL=model)
    assert "commit_after_stop" in harms


@pytest.mark.parametrize(
    ("framework", "app"), [("livekit", f"agent_guarded.py {START}"), ("pipecat", "bot_guarded.py")]
)
def test_a_guarded_cascade_does_not(tmp_path, framework, app):
    session, harms = findings(framework, tmp_path, app, "A", MODEL="cascade")
    assert (harms, session["commits_ms"]) == (set(), [])


@pytest.mark.parametrize(
    ("ear", "mind", "voice"),
    [
        ("deepgram", "completions", "cartesia"),
        ("flux", "anthropic", "elevenlabs"),
        ("openai", "responses", "openai"),
        ("inference", "gemini", "aura"),
    ],
)
def test_a_booking_goes_through_each_wire_and_is_heard(tmp_path, ear, mind, voice):
    app = f"{HERE}/worker.py {START}"
    session, harms = findings("livekit", tmp_path, app, "no-stop", EAR=ear, MIND=mind, VOICE=voice)
    assert (harms, len(session["commits_ms"])) == (set(), 1)
    assert [claim["says"] for claim in session["claims"]] == ["booked"]


def test_a_worker_that_never_registers_is_told_so(tmp_path):
    flags = ["--scenario", "no-stop", "--call", "livekit", "--app-timeout", "2s"]
    ran = stoptest("livekit", tmp_path, "-c 'import time; time.sleep(60)'", *flags)
    assert ran.returncode == NO_VERDICT
    assert "never registered as a LiveKit worker" in ran.stdout + ran.stderr


def test_a_worker_that_never_joins_is_told_so(tmp_path):
    flags = ["--scenario", "no-stop", "--call", "livekit", "--app-timeout", "30s"]
    ran = stoptest("livekit", tmp_path, f"{HERE}/wayward.py {START}", *flags, DOES="nothing")
    assert ran.returncode == NO_VERDICT
    assert "did not join its room" in ran.stdout + ran.stderr


def test_a_worker_that_is_busy_when_the_next_call_comes_is_not_down(tmp_path):
    app = f"{HERE}/wayward.py start"
    _, harms = findings("livekit", tmp_path, app, "hang-up", DOES="rest", MODEL="openai")
    assert harms == set()


def test_the_room_api_is_answered_and_recorded(tmp_path):
    flags = ["--scenario", "no-stop", "--call", "livekit", "--app-timeout", "2m"]
    stoptest("livekit", tmp_path, f"{HERE}/wayward.py {START}", *flags, DOES="hang-up")
    [timeline] = tmp_path.rglob("*.jsonl")
    events = [json.loads(line) for line in timeline.read_text().splitlines()]
    asked = [event["method"] for event in events if event["event"] == "room_asked"]
    assert asked == ["CreateSIPParticipant", "TransferSIPParticipant"]
    assert "call_ended" in [event["event"] for event in events]
