"""One run of a tool, and the word that lets it commit."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any

from stoptest_guard._call import Call
from stoptest_guard._data import told

log = logging.getLogger(__package__)


class Withdrawn(BaseException):
    """`go_ahead` raises this for a request that must not commit. `except Exception` lets it by."""


class Unknown(Exception):
    """Raise this from a tool that cannot tell whether it took effect. It is not run again."""


class Job:
    """A call, and the run that it may get."""

    def __init__(self, call: Call, report: Callable[[dict[str, Any]], None]) -> None:
        loop = asyncio.get_running_loop()
        self.call = call
        self.report = report
        #: The tool runs with its caller's context variables.
        self.context = copy_context()
        self.may_commit: asyncio.Future[bool] = loop.create_future()
        self.answer: asyncio.Future[Any] = loop.create_future()
        self.result: Any = None
        self.is_running = False
        self._went_ahead = False

    async def go_ahead(self) -> None:
        if not self.may_commit.done():
            self.report({"type": "prepared"})
        if not await asyncio.shield(self.may_commit):
            raise Withdrawn
        self._went_ahead = True

    async def run(self) -> Any:
        """Runs the tool, and tells the guard how that ended."""
        outer = current_job.set(self)
        self.is_running = True
        try:
            if not self.call.tool.prepares:
                await self.go_ahead()
            self.result = await self.call.body()
        except BaseException as error:
            self._raised(error)
            raise
        finally:
            self.is_running = False
            current_job.reset(outer)
        ending = {"tool": self.call.tool.name, "result": told(self.result), "went_ahead": self._went_ahead}
        self.report({"type": "returned", **ending})
        return self.result

    async def run_apart(self) -> None:
        """The same in a task of its own, which outlives a handler that its framework cancels."""
        try:
            await self.run()
        except Exception:
            log.exception("%s raised an exception", self.call.tool.name)
        except asyncio.CancelledError:
            raise
        except BaseException:  # noqa: BLE001, S110, since its caller has been given it
            pass

    def _raised(self, error: BaseException) -> None:
        causes = [error, error.__cause__] if error.__cause__ else [error]
        names = [kind.__name__ for cause in causes for kind in type(cause).__mro__]
        for holder in error, getattr(error, "response", None):
            names += [str(getattr(holder, name, "")) for name in ("status", "status_code")]
        if not isinstance(error, Exception):
            names.append(Unknown.__name__)
            self._pass_to_the_caller(error)
        may_have_committed = self._went_ahead and not self.call.tool.read
        ending = {"names": told(names), "message": told(error), "may_have_committed": may_have_committed}
        self.report({"type": "raised", **ending})

    def _pass_to_the_caller(self, error: BaseException) -> None:
        if self.answer.done() or isinstance(error, Withdrawn):
            return
        if isinstance(error, asyncio.CancelledError):
            self.answer.cancel()
        else:
            self.answer.set_exception(error)


current_job: ContextVar[Job | None] = ContextVar("stoptest_guard.job", default=None)


async def go_ahead(*, otherwise: Callable[[], object] | None = None) -> None:
    """In a tool with `prepares=True`: returns once it may commit, which it must then do at once.

    If the request is withdrawn, this runs `otherwise`, awaiting what that returns if it can be
    awaited, and raises `Withdrawn`.
    """
    job = current_job.get()
    if job is None:
        raise RuntimeError("go_ahead() is for a function marked with @tool(prepares=True)")
    try:
        await job.go_ahead()
    except (Withdrawn, asyncio.CancelledError):
        cleaning = otherwise() if otherwise else None
        if inspect.isawaitable(cleaning):
            await cleaning
        raise
