"""The guard on the openai SDK's Realtime connections."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from openai import AsyncOpenAI
from openai.resources.realtime.realtime import AsyncRealtimeConnection

from stoptest_guard._guard import Guard
from stoptest_guard._support import require
from stoptest_guard.frames import GuardedSocket, Tools

__all__ = ["connect"]


@contextlib.asynccontextmanager
async def connect(
    guard: Guard, client: AsyncOpenAI, tools: Tools, **options: Any
) -> AsyncIterator[AsyncRealtimeConnection]:
    """Takes the place of `client.realtime.connect(**options)`. To reconnect, use the same guard again.

    It runs and answers the calls to `tools`, which are marked functions, and the connection gives you the
    rest. The model's speech comes from there only when it is fit to play, and `speech_started` tells you to
    clear your speaker. Input transcription is turned on, since the guard goes by it.
    """
    if not isinstance(guard, Guard) or not isinstance(client, AsyncOpenAI):
        raise TypeError("connect() takes a Guard and an AsyncOpenAI")
    tools = list(tools)
    manager = client.realtime.connect(**options)
    require("openai", manager, "_connect_ws")
    open_unguarded = manager._connect_ws

    # With `on_reconnecting`, the SDK opens its later sockets by this too.
    async def open_socket(*args: Any, **kwargs: Any) -> GuardedSocket:
        return GuardedSocket(guard, await open_unguarded(*args, **kwargs), tools)

    vars(manager)["_connect_ws"] = open_socket
    async with manager as connection:
        yield connection
