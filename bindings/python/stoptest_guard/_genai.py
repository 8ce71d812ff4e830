"""Puts the guard on a socket that google-genai opens. Pipecat, LiveKit and ADK sit on that SDK too."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

from google.genai import live

from stoptest_guard._support import require
from stoptest_guard.frames import GuardedSocket

Wrap = Callable[[Any], GuardedSocket]

_wrap: ContextVar[Wrap | None] = ContextVar("stoptest_guard.genai", default=None)


@functools.cache
def hook_sockets() -> None:
    """The SDK opens its socket and sends the setup in one step. Any other socket passes straight by."""
    require("google-genai", live, "ws_connect")
    connect_unguarded = vars(live)["ws_connect"]

    @contextlib.asynccontextmanager
    async def connect(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        wrap = _wrap.get()
        async with connect_unguarded(*args, **kwargs) as socket:
            if wrap is None:
                yield socket
                return
            guarded = wrap(socket)
            try:
                yield guarded
            finally:
                guarded._closed()

    vars(live)["ws_connect"] = connect


@contextlib.asynccontextmanager
async def guarding(wrap: Wrap, connect: Callable[..., Any], *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
    """`async with connect(…)`, where `wrap` is given the socket that this opens."""
    hook_sockets()
    async with contextlib.AsyncExitStack() as stack:
        outer = _wrap.set(wrap)
        try:
            session = await stack.enter_async_context(connect(*args, **kwargs))
        finally:
            _wrap.reset(outer)
        yield session


def guard_client(client: Any, wrap: Wrap) -> None:
    """Guards each session that `client` opens from now on."""
    sdk = client.aio.live
    vars(sdk)["connect"] = functools.partial(guarding, wrap, sdk.connect)
