"""The guard on a raw socket to Gemini Live or OpenAI Realtime, or on OpenAI's sideband.

Wrap a `websockets` connection in `GuardedSocket`. For any other, give each frame to `Frames`.
"""

import asyncio
import contextlib
import functools
import inspect
import json
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any, NamedTuple

from stoptest_guard._call import Call, Link, tool_of
from stoptest_guard._guard import Guard
from stoptest_guard._job import current_job
from stoptest_guard._tool import marked_names, run

__all__ = ["Due", "Frames", "GuardedSocket"]

log = logging.getLogger(__package__)

Frame = str | bytes | Mapping[str, Any]
Tools = Iterable[Callable[..., Any]]

# Frames that wait for the app: many minutes of speech.
MOST_WAITING = 16384


class Due(NamedTuple):
    """Frames as JSON text, in order."""

    #: For the server.
    send: list[str]
    #: For the app, in place of what the server sent.
    play: list[str]


class _Connection(Link):
    """One connection under the guard. It takes the place of any other that the guard had."""

    #: For the engine.
    options: Mapping[str, Any] = {}

    def __init__(self, guard: Guard, tools: Tools | None = None) -> None:
        if not isinstance(guard, Guard):
            raise TypeError(f"the first argument is a Guard, not {guard!r}")
        self.guard = guard
        self._tools = {tool_of(function).name: function for function in tools or ()}
        self._outbox: deque[str] = deque(maxlen=MOST_WAITING)
        self._inbox: deque[str] = deque(maxlen=MOST_WAITING)
        self._has_output = asyncio.Event()
        self._has_input = asyncio.Event()
        marked = list(marked_names if tools is None else self._tools)
        options = {**self.options, "marked": marked, "runs_tools": tools is not None}
        guard._attach(self, {"type": "open", "options": options})

    def _take(self, way: str, frame: Frame) -> None:
        if isinstance(frame, Mapping):
            frame = json.dumps(frame)
        text = frame if isinstance(frame, str) else frame.decode(errors="replace")
        if self.guard._link is self:
            self.guard._report({"type": way, "frame": text})
        elif way == "from_server":
            self.to_app(text)
        else:
            self.to_server(text)

    def _closed(self) -> None:
        # The app may have opened its next connection already.
        if self.guard._link is self:
            self.guard._send({"type": "closed"})

    # The guard's orders.

    def to_server(self, frame: str) -> None:
        self._outbox.append(frame)
        self._has_output.set()

    def to_app(self, frame: str) -> None:
        self._inbox.append(frame)
        self._has_input.set()

    def run(self, id: str, name: str, args: dict[str, Any]) -> None:
        function: Any = self._tools[name]
        receiver = [function.__self__] if inspect.ismethod(function) else []
        own_code = functools.partial(function.stoptest_function, *receiver, **args)
        job = self.guard._start(Call(tool_of(function), args, functools.partial(run, own_code), id))
        if self.guard.observes:
            self.guard._spawn(job.run_apart())


class Frames(_Connection):
    """The guard on one connection, with no I/O. Give it each frame, and send and play what it returns.

    With `tools`, which are marked functions, it runs and answers the calls to those. Without, the app
    calls its marked functions and answers as before, and must go on reading meanwhile.
    """

    def __init__(self, guard: Guard, tools: Tools | None = None) -> None:
        super().__init__(guard, tools)
        self._has_input = self._has_output

    def from_server(self, frame: Frame) -> Due:
        self._take("from_server", frame)
        return self._due_now()

    def from_app(self, frame: Frame) -> Due:
        """Takes the place of sending `frame`."""
        self._take("from_app", frame)
        return self._due_now()

    async def due(self) -> Due:
        """Waits for what a timer or a tool brings about. Keep a task that calls this in a loop."""
        while not self._outbox and not self._inbox:
            self._has_output.clear()
            await self._has_output.wait()
        return self._due_now()

    def close(self) -> None:
        self._closed()

    def _due_now(self) -> Due:
        due = Due(list(self._outbox), list(self._inbox))
        self._outbox.clear()
        self._inbox.clear()
        return due


class GuardedSocket(_Connection):
    """Takes the place of a `websockets` connection that has just opened. `tools` is as for `Frames`.

    It reads ahead of the app, so that the guard hears a stop while the app waits for a tool.
    """

    def __init__(self, guard: Guard, socket: Any, tools: Tools | None = None) -> None:
        self._socket = socket
        super().__init__(guard, tools)
        self._ending: Exception | None = None
        self._writing = asyncio.Lock()
        self._reader = asyncio.create_task(self._read_ahead())
        self._writer = asyncio.create_task(self._write_behind())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    async def recv(self, decode: bool | None = None) -> Any:
        # An app starts its tools from the task that reads, which a tool may have started in its turn.
        self.guard._make_current()
        current_job.set(None)
        while not self._inbox:
            if self._ending:
                raise self._ending
            self._has_input.clear()
            await self._has_input.wait()
        frame = self._inbox.popleft()
        return frame.encode() if decode is False else frame

    async def __aiter__(self) -> AsyncIterator[Any]:
        from websockets.exceptions import ConnectionClosedOK

        with contextlib.suppress(ConnectionClosedOK):
            while True:
                yield await self.recv()

    async def send(self, frame: str | bytes, **_: Any) -> None:
        self._take("from_app", frame)
        await self._flush()

    async def close(self, *args: Any, **kwargs: Any) -> None:
        self._closed()
        await self._socket.close(*args, **kwargs)

    async def _read(self) -> Any:
        return await self._socket.recv()

    async def _write(self, frame: str) -> None:
        await self._socket.send(frame)

    async def _read_ahead(self) -> None:
        try:
            while True:
                self._take("from_server", await self._read())
        except Exception as error:  # noqa: BLE001, since recv() raises it in the app
            self._closed()
            self._ending = error
            self._has_input.set()
        finally:
            self._writer.cancel()

    async def _write_behind(self) -> None:
        while await self._has_output.wait():
            self._has_output.clear()
            try:
                await self._flush()
            except Exception:
                log.info("could not send, and will again on the next connection", exc_info=True)

    async def _flush(self) -> None:
        async with self._writing:
            while self._outbox:
                await self._write(self._outbox.popleft())
