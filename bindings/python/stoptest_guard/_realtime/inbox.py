"""The server's events on their way to the app. The model's speech leaves only when it is fit to play."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import Event, field

# Events that wait for the app, or for playback to resume: many minutes of speech.
MOST_WAITING = 8192
MOST_ITEMS = 64


class Inbox:
    def __init__(self, retract: Callable[[str], None]) -> None:
        self.retract = retract
        self.waiting: deque[Event] = deque(maxlen=MOST_WAITING)
        self.has_changed = asyncio.Event()
        self.ending: Exception | None = None
        self.is_held = False
        self.app_has_speech = False
        # The model's items whose speech the app has begun to get, and those of which it gets none.
        self.begun: deque[str] = deque(maxlen=MOST_ITEMS)
        self.unheard: deque[str] = deque(maxlen=MOST_ITEMS)
        self.retracted: deque[str] = deque(maxlen=MOST_ITEMS)

    def put(self, event: Event) -> None:
        if events.is_speech(event) and event.get("item_id") in self.unheard:
            self.discard(event)
            return
        self.waiting.append(event)
        self.has_changed.set()

    def end(self, error: Exception) -> None:
        """`get` raises this once it has nothing more to give."""
        self.discard_withheld()
        self.ending = self.ending or error
        self.has_changed.set()

    async def get(self) -> Event:
        while (event := self.take_next()) is None:
            if self.ending:
                raise self.ending
            self.has_changed.clear()
            await self.has_changed.wait()
        if events.is_speech(event):
            self.app_has_speech = True
            if event.get("item_id") not in self.begun:
                self.begun.append(event.get("item_id", ""))
        elif event["type"] == events.SPEECH_STARTED:
            self.app_has_speech = False
        self.erase_unheard_words(event)
        return event

    def take_next(self) -> Event | None:
        is_behind_speech = False
        for at, event in enumerate(self.waiting):
            is_behind_speech |= self.is_held and events.is_speech(event)
            if not (is_behind_speech and _follows_speech(event)):
                del self.waiting[at]
                return event
        return None

    # The speaker.

    def hold(self) -> None:
        self.is_held = True

    def resume(self) -> None:
        self.is_held = False
        self.has_changed.set()

    def drop(self) -> None:
        self.discard_withheld()
        if self.app_has_speech:
            # Every client clears its speaker for this, and the wire has nothing else that does it.
            item_id = events.new_id()
            self.put(events.make(events.SPEECH_STARTED, item_id=item_id, audio_start_ms=0))
            self.put(events.make(events.SPEECH_STOPPED, item_id=item_id, audio_end_ms=0))
            self.app_has_speech = False

    def discard_withheld(self) -> None:
        if not self.is_held:
            return
        for speech in filter(events.is_speech, self.waiting):
            self.discard(speech)
        self.waiting = deque((each for each in self.waiting if not events.is_speech(each)), MOST_WAITING)
        self.has_changed.set()

    def discard(self, speech: Event) -> None:
        item_id = speech.get("item_id", "")
        # Only the app knows how much it has played of an item that it has begun.
        if item_id in self.begun:
            return
        if item_id not in self.unheard:
            self.unheard.append(item_id)
        if speech["type"] == events.AUDIO and item_id not in self.retracted:
            self.retracted.append(item_id)
            self.retract(item_id)

    def erase_unheard_words(self, event: Event) -> None:
        """The events that end an item repeat its words, which would reach captions and histories."""
        parts: list[Any] = [event, event.get("part")] if event.get("item_id") in self.unheard else []
        for item in [event.get("item"), *(field(event, "response", "output") or [])]:
            if field(item, "id") in self.unheard:
                parts += field(item, "content") or []
        for part in parts:
            for name in "transcript", "text":
                if field(part, name):
                    part[name] = ""


def _follows_speech(event: Event) -> bool:
    """The rest of a reply stays behind its speech. Its calls, and all about the user, go ahead."""
    kind: str = event["type"]
    if kind == "conversation.item.done":
        return bool(field(event, "item", "role") == "assistant")
    is_of_a_call = kind.startswith("response.function_call") or events.is_call(event.get("item"))
    return kind.startswith("response.") and not is_of_a_call
