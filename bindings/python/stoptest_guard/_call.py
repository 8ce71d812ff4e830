"""A tool, a call to it, and the guard's link to a session."""

import datetime
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from stoptest_guard._data import comparable

Behavior = Literal["unset", "blocking", "non-blocking"]


@dataclass(frozen=True)
class Tool:
    """What `@tool` says of a function."""

    name: str
    read: bool = False
    prepares: bool = False
    undoes: str | None = None
    key: tuple[str, ...] | None = None
    repeats: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def _request(self, args: Mapping[str, Any], receiver: object = None) -> dict[str, Any]:
        known = comparable(args)
        return {
            "tool": self.name,
            "args": known,
            "opaque": [name for name in args if name not in known],
            "defaults": self.defaults,
            "key": self.key,
            "receiver": None if receiver is None else [type(receiver).__qualname__, id(receiver)],
            "read": self.read,
            "repeats": self.repeats,
            "undoes": self.undoes,
            "today": datetime.date.today().isoformat(),
        }


def tool_of(function: object) -> Tool:
    """What `@tool` said of `function`."""
    marked = getattr(function, "stoptest_tool", None)
    if not isinstance(marked, Tool):
        raise TypeError(f"{function!r} is not marked with @stoptest_guard.tool")
    return marked


@dataclass
class Call:
    """The model's request to run a tool."""

    tool: Tool
    args: Mapping[str, Any]
    #: Runs the tool's own code.
    body: Callable[[], Awaitable[Any]]
    #: The server's id, where that is known.
    id: str | None = None
    #: As the tool was declared. With the model's name, it says whether an interruption kills the call.
    behavior: Behavior = "unset"
    model: str = ""
    #: The object whose method the tool is.
    receiver: object = None


class Link:
    """What the guard needs of a session. Only `run_call` may wait."""

    #: Whether the app would have run a tool that is not async in a thread.
    runs_in_threads = False

    def send_note(self, text: str) -> None:
        """Sends `text` to the model as a user turn that asks for a reply."""
        raise NotImplementedError("a Link must say how to send a note")

    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        """May amend a call to a marked function, which was `given` these arguments."""

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        """Gives the guard a call to a marked function, and returns what that function is to return."""
        self.on_call(call, given)
        return await start(call)

    def respond(self, call: Call, response: Any) -> None:
        """A live call has its answer. This comes again for one that a lost connection may have taken."""

    def hold_playback(self) -> None:
        """Pauses the speaker, and queues what arrives."""

    def drop_playback(self) -> None:
        """Discards what is queued."""

    def resume_playback(self) -> None:
        """Plays the queue again."""
