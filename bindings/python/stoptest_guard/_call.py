"""A tool, a call to it, and the guard's link to a session."""

import datetime
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Behavior = Literal["unset", "blocking", "non-blocking"]


@dataclass(frozen=True)
class Tool:
    """What `@tool` says of a function."""

    name: str
    read: bool = False
    prepares: bool = False
    undoes: str | None = None
    key: tuple[str, ...] | None = None

    def _request(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "tool": self.name,
            "args": args,
            "key": self.key,
            "read": self.read,
            "undoes": self.undoes,
            "today": datetime.date.today().isoformat(),
        }


@dataclass
class Call:
    """The model's request to run a tool."""

    tool: Tool
    #: As the model gave them, without what a framework adds.
    args: Mapping[str, Any]
    #: Runs the tool's own code.
    body: Callable[[], Awaitable[Any]]
    #: The server's id. The guard makes one up for a call that has none.
    id: str = ""
    #: As the tool was declared. With the model's name, it says whether an interruption kills the call.
    behavior: Behavior = "unset"
    model: str = ""


class Link:
    """What the guard needs of a session. An adapter overrides these; only `run_call` may wait."""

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

    def on_outcome(self, call: Call, response: Any) -> None:
        """A call has its outcome, whether it is live or not. For a live one, `respond` follows."""

    def hold_playback(self) -> None:
        """Pauses the speaker, and queues what arrives."""

    def drop_playback(self) -> None:
        """Discards what is queued."""

    def resume_playback(self) -> None:
        """Plays the queue again."""
