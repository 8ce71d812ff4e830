"""Answers the calls that an app replays into a new session, where they would stay open for ever."""

from collections import deque
from collections.abc import Callable
from typing import Any

from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import MOST_CALLS, Event, field


class Replays:
    """It asks for no reply, since the guard's note does that."""

    def __init__(self, send: Callable[[Event], None]) -> None:
        self.send = send
        #: The guard's response to each call, by its id. These outlast the connection.
        self.outcomes: dict[str, Any] = {}
        self.open_calls: deque[str] = deque(maxlen=MOST_CALLS)

    def on_item_sent(self, item: Any) -> None:
        call_id = field(item, "call_id")
        if events.is_call(item):
            self.open_calls.append(call_id)
        elif call_id in self.open_calls:
            self.open_calls.remove(call_id)

    def remember(self, call_id: str, response: Any) -> None:
        self.outcomes[call_id] = response
        if len(self.outcomes) > MOST_CALLS:
            del self.outcomes[next(iter(self.outcomes))]

    def answer(self) -> None:
        for call_id in [each for each in self.open_calls if each in self.outcomes]:
            self.open_calls.remove(call_id)
            self.send(events.output(call_id, self.outcomes[call_id]))
