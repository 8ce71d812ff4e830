"""Gets the model to reply to what we tell it, although the server runs one response at a time."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import Event, field

# Seconds for the server to begin its own response to the user.
OWN_RESPONSE_WITHIN = 1.0
# Seconds before we ask again, when a response that we know nothing of was in the way.
RETRY_AFTER = 0.25
MOST_WAITING = 64


@dataclass
class _Response:
    id: str | None
    is_cancelled: bool = False
    #: It has begun a call, which a cancellation would cut.
    is_calling: bool = False


class Replies:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self.send = send
        self.loop = asyncio.get_running_loop()
        self.active: _Response | None = None
        self.is_owed = False
        #: The `response.create` that the server has yet to answer.
        self.asked: Event | None = None
        self.asked_for_a_note = False
        self.user_is_speaking = False
        self.pause: asyncio.TimerHandle | None = None
        self.notes: deque[str] = deque(maxlen=MOST_WAITING)
        self.unheard_items: deque[str] = deque(maxlen=MOST_WAITING)
        # A response that begins before the server has confirmed an item knows nothing of it.
        self.unconfirmed: deque[str] = deque(maxlen=MOST_WAITING)

    # From the guard.

    def tell(self, creation: Event) -> None:
        """Sends an item now, and has the model reply as soon as it can."""
        self.send(creation)
        self.on_item_sent(creation["item"])
        self.owe()

    def owe(self) -> None:
        self.is_owed = True
        self.advance_soon()

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.advance_soon()

    def retract(self, item_id: str) -> None:
        """Takes speech that nobody heard out of the model's context."""
        self.unheard_items.append(item_id)
        self.advance_soon()

    @property
    def is_overruled(self) -> bool:
        """Whether what the model says now is to give way to a note."""
        return bool(self.notes)

    # From the app.

    def on_item_sent(self, item: Any) -> None:
        if mark := _mark_of(item):
            self.unconfirmed.append(mark)

    def takes_over(self, create: Event) -> bool:
        """A plain `response.create` is merged with ours. One with options goes out as it is."""
        self.end_pause()
        if create.get("response"):
            self.asked = self.asked or create
            return False
        self.owe()
        return True

    # From the server.

    def on_event(self, event: Event) -> None:
        match event["type"]:
            case events.SPEECH_STARTED:
                self.user_is_speaking = True
            case events.SPEECH_STOPPED | "input_audio_buffer.cleared" if self.user_is_speaking:
                self.user_is_speaking = False
                self.pause_for(OWN_RESPONSE_WITHIN)
            case "conversation.item.added" if _mark_of(event.get("item")) in self.unconfirmed:
                self.unconfirmed.remove(_mark_of(event["item"]))
            case "response.created":
                self.on_created(field(event, "response", "id"))
            case "response.output_item.added" if self.active and events.is_call(event.get("item")):
                self.active.is_calling = True
            case "response.done" if self.active and self.active.id == field(event, "response", "id"):
                self.active = None
                self.advance_soon()
            case "error":
                self.on_error(field(event, "error", "code"), field(event, "error", "event_id"))

    def on_created(self, response_id: str | None) -> None:
        self.active = _Response(response_id)
        self.asked, self.asked_for_a_note = None, False
        self.is_owed &= bool(self.unconfirmed)
        self.end_pause()

    def on_error(self, code: str | None, cause: str | None) -> None:
        if self.asked and self.asked.get("event_id") == cause:
            self.asked, self.asked_for_a_note = None, False
        if code == "conversation_already_has_active_response" and events.is_own(cause):
            self.is_owed = True
            self.pause_for(RETRY_AFTER)
        self.advance_soon()

    # What goes out.

    def pause_for(self, seconds: float) -> None:
        self.end_pause()
        self.pause = self.loop.call_later(seconds, self.end_pause)

    def end_pause(self) -> None:
        if self.pause:
            self.pause.cancel()
        self.pause = None
        self.advance_soon()

    def advance_soon(self) -> None:
        """The guard often gives an outcome and a note at once, and those are to share a reply."""
        self.loop.call_soon(self.advance)

    def advance(self) -> None:
        if self.active:
            self.make_way(self.active)
        elif not self.asked:
            self.send_waiting()

    def make_way(self, response: _Response) -> None:
        if self.notes and not response.is_cancelled and not response.is_calling:
            response.is_cancelled = True
            self.send(events.make("response.cancel", response_id=response.id))

    def send_waiting(self) -> None:
        while self.unheard_items:
            item_id = self.unheard_items.popleft()
            self.send(
                events.make("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=0)
            )
        has_note = bool(self.notes)
        while self.notes:
            self.tell(events.note(self.notes.popleft()))
        if self.is_owed and not self.user_is_speaking and not self.pause:
            self.is_owed = False
            self.unconfirmed.clear()
            self.asked, self.asked_for_a_note = events.make("response.create"), has_note
            self.send(self.asked)


def _mark_of(item: Any) -> str:
    """By what an item that a client sent is known when the server confirms it."""
    is_output = field(item, "type") == "function_call_output"
    return str(item.get("call_id")) if is_output else events.text_of(item)
