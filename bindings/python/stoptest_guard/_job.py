"""One run of a tool, and the word that lets it commit."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from stoptest_guard._call import Call

log = logging.getLogger(__package__)


class Withdrawn(BaseException):
    """`go_ahead` raises this for a request that must not commit. `except Exception` lets it by."""


class Unknown(Exception):
    """Raise this from a tool that cannot tell whether it took effect. It is not run again."""


class Job:
    def __init__(self, number: int, call: Call, report: Callable[[dict[str, Any]], None]) -> None:
        self.number = number
        self.call = call
        self.result: Any = None
        self._report = report
        self._may_commit: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._went_ahead = False

    def decide(self, may_commit: bool) -> None:
        if not self._may_commit.done():
            self._may_commit.set_result(may_commit)

    async def go_ahead(self) -> None:
        self._report({"type": "prepared", "job": self.number})
        if not await asyncio.shield(self._may_commit):
            raise Withdrawn
        self._went_ahead = True

    async def run(self) -> None:
        current_job.set(self)
        try:
            if not self.call.tool.prepares:
                await self.go_ahead()
            self.result = await self.call.body()
        except Withdrawn:
            pass
        except asyncio.CancelledError as error:
            self._raised(error)
            raise
        except Exception as error:
            log.exception("%s raised an exception", self.call.tool.name)
            self._raised(error)
        else:
            self._returned()

    def _returned(self) -> None:
        event = {"type": "returned", "job": self.number, "went_ahead": self._went_ahead}
        try:
            self._report({**event, "result": self.result})
        except (TypeError, ValueError, RecursionError):
            # It has no form in JSON, and has taken effect all the same.
            self._report({**event, "result": ascii(self.result)})

    def _raised(self, error: BaseException) -> None:
        causes = [error, error.__cause__] if error.__cause__ else [error]
        self._report(
            {
                "type": "raised",
                "job": self.number,
                "names": [kind.__name__ for cause in causes for kind in type(cause).__mro__],
                "message": str(error).encode(errors="replace").decode(),
                "may_have_committed": self._went_ahead and not self.call.tool.read,
            }
        )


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
