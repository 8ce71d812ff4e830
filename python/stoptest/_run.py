"""One run of a watched tool. It reports what happened, reads nothing, and waits as the test says."""

import asyncio
import copy
import inspect
import json
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any

from stoptest._data import class_names, to_json
from stoptest._events import Sent, send

# The test takes 64 KiB.
LONGEST_REPORT = 30_000


class Run:
    def __init__(self, url: str, call: dict[str, Any], after: Sent) -> None:
        self.url = url
        self.id = uuid.uuid4().hex
        self.has_ended = False
        self.has_callback = False
        self.sent = after
        if len(json.dumps(call)) > LONGEST_REPORT:
            call = {**call, "args": {}}
        self._send("called", **call)

    def _send(self, step: str, **fields: Any) -> Sent:
        self.sent = send(self.url, "watch", {"run": self.id, "step": step, **fields}, self.sent)
        return self.sent

    def _end(self, step: str, **fields: Any) -> Sent:
        """The first end counts."""
        if self.has_ended:
            return _answered()
        self.has_ended = True
        return self._send(step, **fields)

    def _returned(self, result: object) -> Sent:
        if isinstance(result, BaseException):
            return self._raised(result)
        # A Pipecat handler may leave the work, and the callback, to a task.
        if self.has_callback and result is None:
            return _answered()
        plain = to_json(result)
        return self._end("returned", result=plain if len(json.dumps(plain)) <= LONGEST_REPORT else "…")

    def _raised(self, error: BaseException) -> Sent:
        errors = _with_causes(error)
        names = [name for each in errors for name in class_names(each)]
        return self._end("raised", names=names, message=" ".join(map(str, errors))[:2000])

    async def follow(self, call: Callable[[], Awaitable[Any]]) -> Any:
        try:
            _heed(await asyncio.wrap_future(self.sent))
        except asyncio.CancelledError:
            self._end("dropped")
            raise
        return await self._await(call)

    async def _await(self, call: Callable[[], Awaitable[Any]]) -> Any:
        try:
            result = await call()
        except Exception as error:
            await asyncio.wrap_future(self._raised(error))
            raise
        except BaseException as error:
            self._raised(error)  # a cancellation is not kept waiting
            raise
        _heed(await asyncio.wrap_future(self._returned(result)))
        return result

    def follow_plain(self, call: Callable[[], Any]) -> Any:
        _heed(self.sent.result())
        try:
            result = call()
        except BaseException as error:
            self._raised(error).result()
            raise
        # A plain function may only have begun the work.
        if isinstance(result, asyncio.Future | Future):
            result.add_done_callback(self._end_with)
        elif inspect.isawaitable(result):
            return self._await(lambda: result)
        else:
            _heed(self._returned(result).result())
        return result

    def _end_with(self, future: asyncio.Future[Any] | Future[Any]) -> None:
        if not future.cancelled():
            self._returned(future.exception() or future.result())

    def end_by_callback(self, params: Any) -> Any:
        """A copy of Pipecat's `params`, whose `result_callback` first ends this run."""

        async def result_callback(result: Any, *args: Any, **kwargs: Any) -> Any:
            if getattr(kwargs.get("properties"), "is_final", True):
                self.has_callback = False
                _heed(await asyncio.wrap_future(self._returned(result)))
            return await params.result_callback(result, *args, **kwargs)

        self.has_callback = True
        ours = copy.copy(params)
        ours.result_callback = result_callback
        return ours


def _heed(status: int | None) -> None:
    """Raises the fault of the backend's that the test has staged, if any."""
    if status == HTTPStatus.INTERNAL_SERVER_ERROR:
        raise ConnectionRefusedError("the backend could not carry this out")
    if status == HTTPStatus.GATEWAY_TIMEOUT:
        raise TimeoutError("the backend did not answer in time")


def _answered() -> Sent:
    sent: Sent = Future()
    sent.set_result(None)
    return sent


def _with_causes(error: BaseException) -> list[BaseException]:
    """A timeout is often raised again as the framework's own error, or in a task group's."""
    found = [error]
    for each in found:
        for cause in (each.__cause__, each.__context__, *getattr(each, "exceptions", ())):
            if cause is not None and cause not in found:
                found.append(cause)
    return found
