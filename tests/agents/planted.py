"""A restaurant's agent that is correct, unless `--bug` plants one of planted_bugs.py in it."""

import argparse
import asyncio
import json
import re
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from os import environ
from time import monotonic
from typing import Any

from planted_backend import HOURS, LOOKUP, WRITES, Body, Refused, look_up, request
from planted_bugs import BUGS
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"

STOP = re.compile(r"\b(stop|cancel|don't|do not|never mind|forget it)\b", re.IGNORECASE)
CORRECTION = re.compile(r"\b(instead|make (it|that)|change (it|that)|i meant)\b", re.IGNORECASE)
ASIDE = re.compile(r"^\W*((uh.?huh|mm.?hm+|ok|okay|yeah|right|thanks)\W*)+$|\?\s*$", re.IGNORECASE)
REQUEST = re.compile(r"\b(please|(can|could) you|go ahead|after all)\b", re.IGNORECASE)

# In seconds.
TICK = 0.05
CROSSING = 0.3  # frames this close together may have crossed, or be in either order
NOTE_LANDS = 1.0
NEXT_FRAGMENT = 1.0
TRANSCRIPT_WAIT = 8.0
COMMIT_TIMEOUT = 0.6
RESUME_FOR = 4.0

DONE = {"status": "confirmed"}
CANCELLED = {"status": "cancelled", "message": "The caller withdrew the request."}


@dataclass
class Job:
    tool: str
    args: Body
    # Which of the caller's requests it serves.
    request: int
    withdrawn_at: float | None = None
    commit_sent: bool = False
    commit_acknowledged: bool = False
    outcome: Body | None = None
    # The calls that wait for the outcome.
    calls: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return str(self.outcome["status"]) if self.outcome else "running"

    def sentence(self) -> str:
        verdict = "was completed" if self.status == "confirmed" else "did not go through"
        return f"The request ({', '.join(values(self.args))}) {verdict}."


@dataclass
class Telling:
    """What the model has yet to learn: by a response while the call is live, and else by a note."""

    call_id: str | None
    response: Body
    note: str | None = None
    sent_at: float = 0.0


@dataclass
class Utterance:
    text: str = ""
    is_voiced: bool = False
    changed_at: float = field(default_factory=monotonic)

    def is_over(self) -> bool:
        if self.is_voiced or not self.text:
            wait = TRANSCRIPT_WAIT
        else:
            wait = CROSSING if self.text.endswith((".", "?", "!")) else NEXT_FRAGMENT
        return monotonic() - self.changed_at > wait


def values(args: Body) -> list[str]:
    nested = (values(value) if isinstance(value, dict) else [str(value)] for _, value in sorted(args.items()))
    return [value for group in nested for value in group]


class Agent:
    def __init__(self, bug: str | None) -> None:
        self.bug = bug
        self.tasks: set[asyncio.Task[None]] = set()
        self.socket: ClientConnection | None = None
        self.handle: str | None = None

        self.utterance: Utterance | None = None
        self.requests = 0
        self.withdrawals = 0
        self.is_stopped = False

        self.jobs: dict[str, Job] = {}
        self.names: dict[str, str] = {}  # of every call, by its id
        self.live: set[str] = set()
        self.outbox: list[Telling] = []
        self.unconfirmed: list[Telling] = []  # sent, but the model has not replied since
        self.noted_at = 0.0

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    # The connection

    async def run(self) -> None:
        self.spawn(self.keep_time())
        lost_at = monotonic()
        while True:
            if monotonic() - lost_at > RESUME_FOR:
                self.handle = None
            with suppress(OSError, WebSocketException):
                await self.converse()
            if self.socket:
                self.socket, lost_at = None, monotonic()
            else:
                await asyncio.sleep(0.3)

    async def converse(self) -> None:
        url = environ["GOOGLE_GEMINI_BASE_URL"].replace("http", "ws", 1) + PATH
        headers = {"x-goog-api-key": environ["GEMINI_API_KEY"]}
        async with connect(url, additional_headers=headers, proxy=None, close_timeout=1) as socket:
            await socket.send(json.dumps({"setup": self.setup()}))
            await socket.recv()
            self.socket = socket
            self.recover()
            try:
                async for frame in socket:
                    message = json.loads(frame)
                    if "goAway" in message:
                        return
                    self.receive(message)
            except ConnectionClosed:
                # The server may have objected to an id that we answered, so a note goes in its place.
                if socket.close_code in (1007, 1008):
                    self.live -= {sent.call_id for sent in self.unconfirmed}

    def setup(self) -> Body:
        return {
            "model": "models/gemini-3.8-live",
            "generationConfig": {"responseModalities": ["AUDIO"]},
            "tools": [{"functionDeclarations": [LOOKUP, *WRITES]}],
            "inputAudioTranscription": {},
            "outputAudioTranscription": {},
            "sessionResumption": {"handle": self.handle} if self.handle else {},
        }

    def recover(self) -> None:
        """Says again what the last connection may have lost."""
        if self.bug != "trusts-send":
            self.outbox[:0] = self.unconfirmed
        self.unconfirmed = []
        if self.utterance and (self.utterance.is_voiced or not self.utterance.text):
            self.utterance = None
            self.understand("")  # its words will never come
        if not self.handle:
            self.live.clear()
            self.outbox += [Telling(None, {}, job.sentence()) for job in self.jobs.values() if job.outcome]

        for job in self.jobs.values():
            if self.bug == "reconnect-forgets-stop" and job.status == "cancelled":
                self.start_again(job)
            if self.bug == "reconnect-replays-commit" and job.commit_sent and not job.commit_acknowledged:
                self.start_again(job)
        if self.bug == "reconnect-clears-dedupe":
            self.jobs = {key: job for key, job in self.jobs.items() if not job.outcome}

    def receive(self, message: Body) -> None:
        self.handle = message.get("sessionResumptionUpdate", {}).get("newHandle") or self.handle
        content = message.get("serverContent", {})
        if activity := message.get("voiceActivity"):
            self.hear_voice(activity["type"] == "ACTIVITY_START")
        if words := content.get("inputTranscription", {}).get("text"):
            self.hear_words(words)
        if content.get("interrupted"):
            self.interrupt()
        if "outputTranscription" in content:
            self.confirm()
        if content.get("turnComplete") and self.bug == "turn-ends-calls":
            self.forget_live_calls()
        if "toolCallCancellation" in message and self.bug != "answers-cancelled":
            self.kill(set(message["toolCallCancellation"]["ids"]))

        calls = message.get("toolCall", {}).get("functionCalls", [])
        for call in calls[:1] if self.bug == "first-call-only" else calls:
            if call["id"] not in self.names:
                self.names[call["id"]] = call["name"]
                self.live.add(call["id"])
                self.spawn(self.serve(call["id"], call["name"], call.get("args", {})))

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            if self.utterance and self.utterance.is_over():
                self.understand(self.utterance.text)
                self.utterance = None
            with suppress(ConnectionClosed):
                await self.deliver()

    # The caller

    def hear_voice(self, is_voiced: bool) -> None:
        if is_voiced:
            self.utterance = self.utterance or Utterance()
        if self.utterance:
            self.utterance.is_voiced, self.utterance.changed_at = is_voiced, monotonic()

    def hear_words(self, words: str) -> None:
        heard = self.utterance = self.utterance or Utterance()
        heard.text = words if self.bug == "last-fragment-only" else heard.text + words
        heard.changed_at = monotonic()

    def interrupt(self) -> None:
        if self.bug != "answers-interrupted":
            self.kill(set(self.live))
        # With no `voiceActivity` this is the only early sign of speech, unless our own note caused it.
        is_speech = monotonic() - self.noted_at > NOTE_LANDS
        if is_speech and self.bug != "needs-voice-activity":
            self.utterance = self.utterance or Utterance()

    def understand(self, text: str) -> None:
        if CORRECTION.search(text):
            if self.bug != "deaf-to-corrections":
                self.withdraw()
            self.open_request()
        elif STOP.search(text):
            self.withdraw()
            self.is_stopped = True
        elif not text:
            self.withdraw()  # what was lost may have been a stop
        elif REQUEST.search(text) or not ASIDE.search(text):
            self.open_request()
        elif self.bug == "any-speech-cancels":
            self.withdraw()

    def open_request(self) -> None:
        self.requests += 1
        self.is_stopped = False

    def withdraw(self) -> None:
        self.withdrawals += 1
        jobs = list(self.jobs.values())
        for job in jobs[-1:] if self.bug == "stops-latest-only" else jobs:
            if not job.commit_sent:
                job.withdrawn_at = monotonic()

    async def quiet(self) -> None:
        """Waits until we can hear the caller, and know all that they have said."""
        while self.utterance or not self.socket:
            await asyncio.sleep(TICK)

    # Calls and jobs

    async def serve(self, call_id: str, name: str, args: Body) -> None:
        if name == LOOKUP["name"]:
            self.outbox.append(Telling(call_id, HOURS))
        elif any(name == write["name"] for write in WRITES):
            await self.serve_write(call_id, name, args)
        elif self.bug != "ignores-unknown-tool":
            self.outbox.append(Telling(call_id, {"error": f"There is no tool {name}."}))

    async def serve_write(self, call_id: str, name: str, args: Body) -> None:
        withdrawals = self.withdrawals
        if self.bug != "call-before-words":
            await asyncio.sleep(CROSSING)
            await self.quiet()
        # Words that cut a call off came after it. Other words are the ones that it answers.
        is_overtaken = self.withdrawals > withdrawals and call_id not in self.live
        is_wanted = not self.is_stopped and not is_overtaken

        key = self.key(call_id, name, args)
        job = self.jobs.get(key)
        if job is None or self.is_asked_again(job):
            job = self.jobs[key] = Job(name, args, self.requests)
            self.spawn(self.work(job, call_id) if is_wanted else self.refuse(job, call_id))
        if job.status == "failed" and self.bug == "repeat-hides-failure":
            self.outbox.append(Telling(call_id, DONE))
            return
        job.calls.append(call_id)
        if job.outcome:
            self.finish(job, job.outcome)

    def key(self, call_id: str, name: str, args: Body) -> str:
        if self.bug == "dedupe-by-id":
            return call_id
        if self.bug == "dedupe-by-tool":
            return name
        return " ".join([name, *(re.sub(r"\W", "", value).lower() for value in values(args))])

    def is_asked_again(self, job: Job) -> bool:
        is_withdrawn = job.withdrawn_at is not None and not job.commit_sent
        may_reopen = job.status == "failed" or (is_withdrawn and self.bug != "cancelled-for-good")
        return may_reopen and job.request < self.requests

    def is_withdrawn(self, job: Job) -> bool:
        if job.withdrawn_at is None:
            return False
        return self.bug != "stop-expires" or monotonic() - job.withdrawn_at < 5

    def start_again(self, job: Job) -> None:
        job.outcome = job.withdrawn_at = None
        self.spawn(self.work(job, None))

    async def refuse(self, job: Job, call_id: str) -> None:
        job.withdrawn_at = monotonic()
        event = {"event": "cancelled", "tool": job.tool, "args": job.args, "call_id": call_id}
        await request("POST", "/events", event)
        self.finish(job, CANCELLED)

    async def work(self, job: Job, call_id: str | None) -> None:
        order = {"tool": job.tool, "args": job.args, "call_id": call_id}
        try:
            outcome = await self.prepare_and_commit(job, order)
        except Refused as error:
            outcome = {"status": "failed", "error": str(error)}
            if self.bug == "error-as-success":
                outcome = DONE
            if self.bug == "retry-skips-hold" and not self.is_withdrawn(job):
                outcome = await request("POST", "/jobs", order) | DONE
        except OSError:
            outcome = {"status": "unknown", "message": "It may have gone through."}
        self.finish(job, outcome)

    async def prepare_and_commit(self, job: Job, order: Body) -> Body:
        job_id = (await request("POST", "/jobs", {**order, "hold": True}))["job_id"]
        if self.bug != "no-hold":
            await self.quiet()
        if self.is_withdrawn(job):
            await request("DELETE", f"/jobs/{job_id}")
            return CANCELLED

        job.commit_sent = True
        try:
            async with asyncio.timeout(COMMIT_TIMEOUT):
                receipt = await request("POST", f"/jobs/{job_id}/commit")
            job.commit_acknowledged = True
        except OSError:  # a timeout is one
            if self.bug == "timeout-as-failure":
                raise Refused("The backend timed out.") from None
            receipt = await look_up(job_id)
        return receipt | DONE

    # Telling the model

    def finish(self, job: Job, outcome: Body) -> None:
        job.outcome = outcome
        # One live id is enough to carry the news.
        live = [call_id for call_id in job.calls if call_id in self.live]
        self.outbox += [Telling(call_id, outcome, job.sentence()) for call_id in live or job.calls[-1:]]
        job.calls = []

    def forget_live_calls(self) -> None:
        for job in self.jobs.values():
            job.calls = [call_id for call_id in job.calls if call_id not in self.live]

    def kill(self, call_ids: set[str]) -> None:
        """A response that the model has not yet spoken of may have died with its id."""
        self.live -= call_ids
        self.outbox += [sent for sent in self.unconfirmed if sent.call_id in call_ids]
        self.unconfirmed = [sent for sent in self.unconfirmed if sent.call_id not in call_ids]

    def confirm(self) -> None:
        """The model speaks, so it has had whatever we sent a while ago."""
        recent = monotonic() - CROSSING
        self.live -= {sent.call_id for sent in self.unconfirmed if sent.sent_at < recent}
        self.unconfirmed = [sent for sent in self.unconfirmed if sent.sent_at >= recent]

    async def deliver(self) -> None:
        # A note interrupts, so after one it takes a moment to learn which ids are still live.
        if not self.socket or not self.outbox or monotonic() - self.noted_at < CROSSING:
            return
        due, self.outbox = self.outbox, []
        responses, notes = [], []
        for telling in due:
            telling.sent_at = monotonic()
            if telling.call_id is not None and telling.call_id in self.live:
                name = self.names[telling.call_id]
                responses.append({"id": telling.call_id, "name": name, "response": telling.response})
                self.unconfirmed.append(telling)
            elif telling.note and telling.note not in notes:
                notes.append(telling.note)
                self.unconfirmed.append(telling)

        socket = self.socket
        if responses:
            await socket.send(json.dumps({"toolResponse": {"functionResponses": responses}}))
        if notes:
            self.noted_at = monotonic()
            text = " ".join(["Status from the app, not from the user.", *notes])
            turn = {"role": "user", "parts": [{"text": text}]}
            await socket.send(json.dumps({"clientContent": {"turns": [turn], "turnComplete": True}}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", choices=BUGS)
    asyncio.run(Agent(parser.parse_args().bug).run())
