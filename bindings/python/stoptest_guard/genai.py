"""The guard on the google-genai SDK's Live sessions."""

import functools
from contextlib import AbstractAsyncContextManager

from google import genai
from google.genai import live, types

from stoptest_guard._genai import guarding
from stoptest_guard._guard import Guard
from stoptest_guard.frames import GuardedSocket, Tools

__all__ = ["connect"]


def connect(
    guard: Guard,
    client: genai.Client,
    tools: Tools,
    *,
    model: str,
    config: types.LiveConnectConfigOrDict | None = None,
) -> AbstractAsyncContextManager[live.AsyncSession]:
    """Takes the place of `client.aio.live.connect`. To reconnect, use it again with the same guard.

    It runs and answers the calls to `tools`, which are marked functions, and `receive()` gives you the
    rest. The model's speech comes from there only when it is fit to play, and `interrupted` tells you to
    clear your speaker. Both transcriptions are turned on, since the guard goes by them.
    """
    wrap = functools.partial(GuardedSocket, guard, tools=tools)
    return guarding(wrap, client.aio.live.connect, model=model, config=config)
