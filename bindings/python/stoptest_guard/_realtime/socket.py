"""Takes the place of a `websockets` connection in an SDK."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from websockets.exceptions import ConnectionClosedOK

from stoptest_guard._realtime.connection import Connection


class GuardedSocket:
    def __init__(self, connection: Connection, socket: Any) -> None:
        self.connection = connection
        self._socket = socket
        connection.open(socket.recv, socket.send)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    async def recv(self, decode: bool | None = None) -> str | bytes:
        frame = json.dumps(await self.connection.receive())
        return frame.encode() if decode is False else frame

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        with contextlib.suppress(ConnectionClosedOK):
            while True:
                yield await self.recv()

    async def send(self, frame: str | bytes) -> None:
        if self.connection.lets_by(frame):
            await self._socket.send(frame)

    async def close(self, *args: Any, **kwargs: Any) -> None:
        self.connection.close(ConnectionClosedOK(None, None))
        await self._socket.close(*args, **kwargs)
