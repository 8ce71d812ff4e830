"""Runs the engine on the event loop: keeps its timer, and carries out its actions."""

import asyncio
import inspect
import logging
import time
from collections import OrderedDict
from collections.abc import Coroutine, Mapping
from contextvars import ContextVar
from typing import Any

from stoptest_guard._call import Call, Link, Tool
from stoptest_guard._engine import Classifier, Engine
from stoptest_guard._job import Job

log = logging.getLogger(__package__)

# As many as the engine may answer again after a lost connection.
MOST_ANSWERED = 64


class Guard:
    """The guard of one conversation. Keep it over a reconnect, and never share it between callers.

    `grace` is the least time in seconds from a call to its commit. `classifier` reads the user in
    place of `english`, and may take up to `classifier_timeout`; one that is not async runs in a thread.
    """

    def __init__(
        self,
        *,
        grace: float = 1.5,
        transcript_timeout: float = 3.0,
        classifier: Classifier | None = None,
        classifier_timeout: float = 5.0,
    ) -> None:
        if classifier is not None and not callable(classifier):
            raise TypeError("the classifier must be a function of an utterance and a subject")
        self._engine = Engine(
            {
                "grace": grace,
                "transcript_timeout": transcript_timeout,
                "classifier_timeout": classifier_timeout,
                "own_classifier": classifier is not None,
            }
        )
        self._classifier = classifier
        self._link: Link | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due: float | None = None
        self._began = time.monotonic()
        self._calls_made = 0
        self._pending: dict[str, tuple[Call, asyncio.Future[Any]]] = {}
        self._answered: OrderedDict[str, Call] = OrderedDict()
        self._jobs: dict[int, Job] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def attach(self, link: Link) -> None:
        """Links it to a session, and makes it the guard of marked tools in this task and those it starts."""
        if not isinstance(link, Link):
            raise TypeError(
                f"attach() takes a Link, not {type(link).__name__}. "
                "For a framework's session, use stoptest_guard.genai, .openai, .openai_agents, .pipecat, "
                ".livekit or .adk"
            )
        self._link = link
        current_guard.set(self)

    # What happened. An adapter reports these; call them yourself for a session that has none.

    def speech_started(self) -> None:
        """Voice detection, the server's or your own, heard the user begin."""
        self._send({"type": "speech_started"})

    def speech_ended(self) -> None:
        self._send({"type": "speech_ended"})

    def transcript(self, text: str) -> None:
        """The user's spoken words, or the next fragment of them."""
        self._send({"type": "transcript", "text": text})

    def typed(self, text: str) -> None:
        """The user typed this, and you sent it to the model."""
        self._send({"type": "typed", "text": text})

    def interrupted(self) -> None:
        """The server interrupted the model's turn."""
        self._send({"type": "interrupted"})

    def cancelled(self, call_id: str) -> None:
        """The server cancelled this call. The user's words decide about its job."""
        self._send({"type": "cancelled", "id": call_id})

    def model_spoke(self, text: str | None = None) -> None:
        """A piece of the model's speech arrived, with these words. Report it before you queue it."""
        self._send({"type": "model_spoke", "text": text})

    def generation_complete(self) -> None:
        self._send({"type": "generation_complete"})

    def turn_complete(self) -> None:
        self._send({"type": "turn_complete"})

    def disconnected(self) -> None:
        """The connection is lost. Jobs go on, and their outcomes wait."""
        self._send({"type": "disconnected"})

    def connected(self, *, resumed: bool) -> None:
        """There is a connection again. Unless it `resumed` the session, outcomes go out as notes."""
        self._send({"type": "connected", "resumed": resumed})

    def undone(self, function: object, /, **args: Any) -> None:
        """You reversed this call to a marked function, or found that it never took effect."""
        self._send({"type": "undone", "request": tool_of(function)._request(args)})

    # Calls.

    def start(self, call: Call) -> asyncio.Future[Any]:
        """Takes a call. The future gives its response, also if the server has dropped it by then."""
        self._loop = asyncio.get_running_loop()
        if call.id in self._pending:
            return asyncio.shield(self._pending[call.id][1])
        self._calls_made += 1
        call.id = call.id or f"guard-{self._calls_made}"
        future: asyncio.Future[Any] = self._loop.create_future()
        self._pending[call.id] = (call, future)
        event = {"id": call.id, "behavior": call.behavior, "model": call.model}
        try:
            self._send({"type": "call", "request": call.tool._request(call.args), **event})
        except BaseException:
            self._pending.pop(call.id, None)
            raise
        # The job outlives a handler that its framework cancels.
        return asyncio.shield(future)

    async def finish(self) -> None:
        """Waits for the jobs that are under way. A caller who hangs up has withdrawn nothing."""
        self.disconnected()
        while self._tasks:
            await asyncio.wait(self._tasks)

    # The engine.

    def _send(self, event: Mapping[str, Any]) -> None:
        loop = _running_loop()
        if loop is None and self._loop is not None and self._loop.is_running():
            # Voice detection often has a thread of its own.
            self._loop.call_soon_threadsafe(self._send, event)
            return
        self._loop = loop or self._loop
        actions = self._engine.handle(self._now(), event)
        self._set_timer(loop)
        for action in actions:
            try:
                self._carry_out(action)
            except Exception:
                # The other actions may be what stops a commit.
                log.exception("could not carry out %s", action["type"])

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _set_timer(self, loop: asyncio.AbstractEventLoop | None) -> None:
        due = self._engine.deadline
        if due == self._timer_due or loop is None:
            return
        if self._timer:
            self._timer.cancel()
        self._timer_due = due
        self._timer = None if due is None else loop.call_later(due - self._now(), self._tick)

    def _tick(self) -> None:
        self._timer = self._timer_due = None
        self._send({"type": "tick"})

    def _carry_out(self, action: dict[str, Any]) -> None:
        match action["type"]:
            case "prepare":
                job = Job(action["job"], self._pending[action["call"]][0], self._send)
                self._jobs[job.number] = job
                self._spawn(self._run(job))
            case "commit" | "abort":
                self._jobs[action["job"]].decide(action["type"] == "commit")
            case "answer":
                self._answer(action)
            case "classify":
                self._spawn(self._classify(action["question"], action["utterance"], action["subject"]))
            case "note" if self._link:
                self._link.send_note(action["text"])
            case "hold_playback" | "drop_playback" | "resume_playback" if self._link:
                getattr(self._link, action["type"])()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, job: Job) -> None:
        current_guard.set(self)
        try:
            await job.run()
        finally:
            del self._jobs[job.number]

    def _answer(self, action: dict[str, Any]) -> None:
        job = self._jobs.get(action["job"])
        # The tool's own object while that is at hand. A later repeat gets it as JSON had it.
        response = job.result if job else action["response"]
        if action["call"] in self._pending:
            call, future = self._pending.pop(action["call"])
            future.set_result(response)
            self._answered[call.id] = call
            if len(self._answered) > MOST_ANSWERED:
                self._answered.popitem(last=False)
            if self._link:
                self._link.on_outcome(call, action["response"])
        if action["live"] and self._link:
            self._link.respond(self._answered[action["call"]], action["response"])

    async def _classify(self, question: int, utterance: str, subject: str) -> None:
        answer = {"type": "classified", "question": question}
        try:
            self._send({**answer, "intent": await self._read(utterance, subject)})
        except Exception:
            log.exception("the classifier failed, so the guard is unsure of the user's words")
            self._send({**answer, "intent": "unsure"})

    async def _read(self, utterance: str, subject: str) -> object:
        assert self._classifier is not None
        intent = await asyncio.to_thread(self._classifier, utterance, subject)
        return await intent if inspect.isawaitable(intent) else intent


current_guard: ContextVar[Guard | None] = ContextVar("stoptest_guard.guard", default=None)


def tool_of(function: object) -> Tool:
    """What `@tool` said of `function`."""
    marked = getattr(function, "stoptest_tool", None)
    if not isinstance(marked, Tool):
        raise TypeError(f"{function!r} is not marked with @stoptest_guard.tool")
    return marked


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
