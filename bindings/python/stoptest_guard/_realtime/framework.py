"""A connection whose calls a framework runs. The guard answers those that reach a marked function."""

import asyncio
from collections import deque
from typing import Any

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard
from stoptest_guard._realtime.connection import Connection
from stoptest_guard._realtime.events import MOST_CALLS


class FrameworkConnection(Connection):
    def __init__(self, guard: Guard) -> None:
        super().__init__(guard)
        #: The framework must neither answer these calls nor ask for a reply to them.
        self.guarded_calls: deque[str] = deque(maxlen=MOST_CALLS)

    def follow(self, last: Connection) -> None:
        super().follow(last)
        if isinstance(last, FrameworkConnection):
            self.apps_calls = last.apps_calls
            self.guarded_calls = last.guarded_calls

    def outcome_of(self, call: Call) -> asyncio.Future[Any]:
        """Gives the guard a call that the framework has brought to a marked function."""
        call.behavior = "non-blocking"
        if call.id not in self.apps_calls:
            return self.guard.start(call)
        self.guarded_calls.append(call.id)
        outcome = self.guard.start(call)
        if call.id not in self.seen_calls:  # it came on the connection before
            self.guard.cancelled(call.id)
        return outcome
