"""What the frameworks' cascades have in common."""

import itertools
from collections.abc import Callable

from stoptest_guard._call import Link
from stoptest_guard._guard import Guard


class CascadeLink(Link):
    """A link to a recogniser, a chat model and a voice. It takes the place of any other."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._requests = itertools.count()
        guard._attach(self, {"type": "cascade"})

    def model_is_asked(self) -> Callable[[str], None]:
        """Returns what to give the id of each call in the model's answer."""
        number = next(self._requests)
        self.guard._send({"type": "request", "number": number})
        return lambda id: self.guard._send({"type": "requested", "number": number, "id": id})

    def reply_failed(self) -> None:
        self.guard._send({"type": "reply_failed"})
