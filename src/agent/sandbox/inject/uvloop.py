"""Takes uvloop's place in a sandbox with no network of its own, where uvloop's look-ups would fail."""

import asyncio
from asyncio import DefaultEventLoopPolicy as EventLoopPolicy
from asyncio import SelectorEventLoop as Loop
from asyncio import SelectorEventLoop as new_event_loop
from asyncio import run

__all__ = ["EventLoopPolicy", "Loop", "install", "new_event_loop", "run"]


def install() -> None:
    asyncio.set_event_loop_policy(EventLoopPolicy())
