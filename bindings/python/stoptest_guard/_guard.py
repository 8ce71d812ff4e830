"""Runs the engine on the event loop: keeps its timer, and carries out its orders."""

import asyncio
import inspect
import itertools
import json
import logging
import time
from collections import deque
from collections.abc import Coroutine, Mapping
from contextvars import ContextVar
from typing import Any

from stoptest_guard import _native
from stoptest_guard._call import Call, Link, tool_of
from stoptest_guard._classifier import Classifier
from stoptest_guard._job import Job

log = logging.getLogger(__package__)

# As many as the engine remembers, and so may give the result of again.
MOST_JOBS = 1024


class Guard:
    """The guard of one conversation. Keep it over a reconnect, and never share it between callers.

    `grace` is the least time in seconds from a call to its commit. `classifier` reads the user in
    place of `english`, and may take up to `classifier_timeout`; one that is not async runs in a thread.
    With `observe` it holds and changes nothing, and logs what it would have done.
    """

    def __init__(
        self,
        *,
        grace: float = 1.5,
        transcript_timeout: float = 3.0,
        classifier: Classifier | None = None,
        classifier_timeout: float = 5.0,
        observe: bool = False,
    ) -> None:
        if classifier is not None and not callable(classifier):
            raise TypeError("the classifier must be a function of an utterance and a subject")
        settings = {
            "grace": grace,
            "transcript_timeout": transcript_timeout,
            "classifier_timeout": classifier_timeout,
            "own_classifier": classifier is not None,
            "observe": observe,
        }
        self.observes = observe
        self._engine = _native.Engine(json.dumps(settings, allow_nan=False))
        self._classifier = classifier
        self._link: Link | None = None
        #: The task that attached it, until it has been put to use.
        self._unused_in: asyncio.Task[Any] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due: float | None = None
        self._began = time.monotonic()
        self._orders: deque[dict[str, Any]] = deque()
        self._tickets = itertools.count()
        self._jobs: dict[int, Job] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def attach(self, link: Link) -> None:
        """Links it to a session, and makes it the guard of marked tools in this task and those it starts."""
        if not isinstance(link, Link):
            raise TypeError(
                f"attach() takes a Link, not {type(link).__name__}. For a framework's session or a socket, "
                "use stoptest_guard.genai, .openai, .openai_agents, .pipecat, .livekit, .adk or .frames"
            )
        self._attach(link, {"type": "link"})

    # What happened. Report these for a session that has only a `Link`.

    def speech_started(self) -> None:
        """Voice detection, the server's or your own, heard the user begin."""
        self._report({"type": "speech_started"})

    def speech_ended(self) -> None:
        self._report({"type": "speech_ended"})

    def transcript(self, text: str) -> None:
        """The user's spoken words, or the next fragment of them."""
        self._report({"type": "transcript", "text": text})

    def typed(self, text: str) -> None:
        """The user typed this, and you sent it to the model."""
        self._report({"type": "typed", "text": text})

    def interrupted(self) -> None:
        """The server interrupted the model's turn."""
        self._report({"type": "interrupted"})

    def cancelled(self, call_id: str) -> None:
        """The server cancelled this call. The user's words decide about its job."""
        self._report({"type": "cancelled", "id": call_id})

    def model_spoke(self, text: str | None = None) -> None:
        """A piece of the model's speech arrived, with these words. Report it before you queue it."""
        self._report({"type": "model_spoke", "text": text})

    def generation_complete(self) -> None:
        self._report({"type": "generation_complete"})

    def turn_complete(self) -> None:
        self._report({"type": "turn_complete"})

    def disconnected(self) -> None:
        """The connection is lost. Jobs go on, and their outcomes wait."""
        self._report({"type": "disconnected"})

    def connected(self, *, resumed: bool) -> None:
        """There is a connection again. Unless it `resumed` the session, outcomes go out as notes."""
        self._report({"type": "connected", "resumed": resumed})

    def undone(self, function: object, /, **args: Any) -> None:
        """You reversed this call to a marked function, or found that it never took effect."""
        self._send({"type": "undone", "request": tool_of(function)._request(args)})

    async def finish(self) -> None:
        """Waits for the jobs that are under way. A caller who hangs up has withdrawn nothing."""
        self._report({"type": "finish"})
        while pending := self._tasks | {job.answer for job in self._jobs.values() if not job.answer.done()}:
            await asyncio.wait(pending - {asyncio.current_task()})

    # Whose tools a task calls.

    def _attach(self, link: Link, event: Mapping[str, Any]) -> None:
        self._link = link
        task = asyncio.current_task() if _running_loop() else None
        others = [each for each in current_guards.get() if each is not self and each._unused_in is task]
        current_guards.set((*others, self) if task else (self,))
        self._unused_in = task
        self._send(event)

    def _make_current(self) -> None:
        self._unused_in = None
        if current_guards.get() != (self,):
            current_guards.set((self,))

    def _report(self, event: Mapping[str, Any]) -> None:
        self._make_current()
        self._send(event)

    # Calls.

    async def _call(self, call: Call) -> Any:
        """Gives what a marked function is to return, also if the server has dropped its call by then."""
        if self._loop and self._loop.is_running() and self._loop is not _running_loop():
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._call(call), self._loop))
        job = self._start(call)
        if self.observes:
            return await job.run()
        try:
            return await asyncio.shield(job.answer)
        except asyncio.CancelledError:
            job.report({"type": "abandoned"})
            raise

    def _start(self, call: Call) -> Job:
        ticket = next(self._tickets)
        job = self._jobs[ticket] = Job(call, lambda event: self._send({**event, "call": ticket}))
        if self.observes:
            job.may_commit.set_result(True)
            job.answer.set_result(None)
        oldest = next(iter(self._jobs))
        if len(self._jobs) > MOST_JOBS and self._jobs[oldest].answer.done():
            del self._jobs[oldest]
        request = call.tool._request(call.args, call.receiver)
        declared = {"behavior": call.behavior, "model": call.model}
        try:
            job.report({"type": "call", "id": call.id, "request": request, **declared})
        except BaseException:
            del self._jobs[ticket]
            raise
        return job

    # The engine.

    def _send(self, event: Mapping[str, Any]) -> None:
        loop = _running_loop()
        if loop is not self._loop and self._loop and self._loop.is_running():
            # Voice detection often has a thread of its own.
            self._loop.call_soon_threadsafe(self._send, event)
            return
        self._loop = loop or self._loop
        answer = json.loads(self._engine.handle(time.monotonic() - self._began, json.dumps(event)))
        self._set_timer(answer["deadline"], loop)
        # An order may lead to another event, whose own orders must wait their turn.
        is_outermost = not self._orders
        self._orders += answer["outputs"]
        while is_outermost and self._orders:
            try:
                self._carry_out(self._orders[0])
            except Exception:
                # The other orders may be what stops a commit.
                log.exception("could not carry out %s", self._orders[0]["type"])
            finally:
                self._orders.popleft()

    def _set_timer(self, due: float | None, loop: asyncio.AbstractEventLoop | None) -> None:
        if due == self._timer_due or loop is None:
            return
        if self._timer:
            self._timer.cancel()
        self._timer_due = due
        if due is not None:
            self._timer = loop.call_later(self._began + due - time.monotonic(), self._tick)

    def _tick(self) -> None:
        self._timer = self._timer_due = None
        self._send({"type": "tick"})

    def _carry_out(self, order: dict[str, Any]) -> None:
        match order:
            case {"type": "prepare", "call": ticket}:
                job = self._jobs[ticket]
                job.context.run(self._spawn, job.run_apart())
            case {"type": "commit" | "abort" as word, "call": ticket}:
                self._jobs[ticket].may_commit.set_result(word == "commit")
            case {"type": "answer", "call": ticket}:
                self._answer(self._jobs[ticket], order)
            case {"type": "classify"}:
                self._spawn(self._classify(order["question"], order["utterance"], order["subject"]))
            case {"type": "log", "text": text}:
                log.warning("the guard %s", text)
            case {"type": "note", "text": text} if self._link:
                self._link.send_note(text)
            case {"type": method, **arguments} if self._link:
                getattr(self._link, method)(**arguments)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _answer(self, job: Job, order: dict[str, Any]) -> None:
        if not job.answer.done():
            ran = self._jobs.get(order["result_of"])
            job.answer.set_result(ran.result if ran else order["response"])
        if order["live"] and self._link:
            self._link.respond(job.call, order["response"])

    async def _classify(self, question: int, utterance: str, subject: str) -> None:
        assert self._classifier is not None
        answer = {"type": "classified", "question": question}
        try:
            intent = await asyncio.to_thread(self._classifier, utterance, subject)
            self._send({**answer, "intent": await intent if inspect.isawaitable(intent) else intent})
        except Exception:
            log.exception("the classifier failed, so the guard is unsure of the user's words")
            self._send({**answer, "intent": "unsure"})


#: More than one, where a task has attached several and nothing shows which is meant.
current_guards: ContextVar[tuple[Guard, ...]] = ContextVar("stoptest_guard.guards", default=())


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
