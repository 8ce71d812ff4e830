"""One connection under the guard, between the app and its socket."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from stoptest_guard._call import Call, Link
from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import MOST_CALLS, Event, field
from stoptest_guard._realtime.hearing import Hearing
from stoptest_guard._realtime.inbox import Inbox
from stoptest_guard._realtime.replays import Replays
from stoptest_guard._realtime.replies import Replies

log = logging.getLogger("stoptest_guard")

Read = Callable[[], Awaitable[str | bytes]]
Write = Callable[[str], Awaitable[None]]


class Connection(Link):
    """Reads the server ahead of the app, so that the guard hears at once and can keep speech back."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        # The guard sends a few things for each call, and bounds the calls.
        self.outbox: asyncio.Queue[Event] = asyncio.Queue()
        self.hearing = Hearing(guard, self.outbox.put_nowait)
        self.replies = Replies(self.outbox.put_nowait)
        self.replays = Replays(self.outbox.put_nowait)
        self.inbox = Inbox(self.replies.retract)
        self.workers: list[asyncio.Task[None]] = []
        self.is_set_up = False
        #: The last item that the app sent with its setup, if that is the user's text.
        self.opening_line = ""
        self.seen_calls: deque[str] = deque(maxlen=MOST_CALLS)
        self.apps_calls: deque[str] = deque(maxlen=MOST_CALLS)
        self.ends_of_arguments: deque[Event] = deque(maxlen=MOST_CALLS)
        # Responses that the app runs beside the conversation.
        self.has_asides = False
        self.asides: deque[str] = deque(maxlen=MOST_CALLS)

    def open(self, read: Read, write: Write) -> None:
        """`read` gives the socket's next frame, and raises at its end."""
        if isinstance(self.guard._link, Connection):
            self.follow(self.guard._link)
        self.guard.disconnected()
        self.guard.attach(self)
        self.workers = [asyncio.create_task(self.read(read)), asyncio.create_task(self.write(write))]

    def follow(self, last: "Connection") -> None:
        """Takes over what outlasts a connection."""
        self.replays.outcomes = last.replays.outcomes
        self.inbox.is_held = last.inbox.is_held
        self.inbox.app_has_speech = last.inbox.app_has_speech

    def close(self, ending: Exception) -> None:
        for worker in self.workers:
            worker.cancel()
        self.inbox.end(ending)
        # The app may have opened its next connection already.
        if self.guard._link is self:
            self.guard.disconnected()

    # From the server.

    async def read(self, read: Read) -> None:
        try:
            while True:
                if event := events.parse(await read()):
                    self.on_event(event)
        except Exception as error:  # noqa: BLE001, since receive() raises it in the app
            self.close(error)

    async def receive(self) -> Event:
        """The next event for the app."""
        # A framework starts its tools from the task that reads.
        current_guard.set(self.guard)
        return await self.inbox.get()

    def on_event(self, event: Event) -> None:
        if self.guard._link is not self or self.is_aside(event):
            self.inbox.put(event)
            return
        if not self.is_set_up and event["type"] not in ("session.created", "error"):
            # The app has sent its settings and any history by now, so a note comes after those.
            self.is_set_up = True
            self.guard.connected(resumed=False)
        if self.is_set_up:
            self.replays.answer()
        if event["type"] == events.SPEECH_STARTED:
            self.inbox.discard_withheld()
        self.replies.on_event(event)
        self.hearing.on_event(event)
        self.route(event)

    def is_aside(self, event: Event) -> bool:
        response_id = event.get("response_id") or field(event, "response", "id")
        is_new = self.has_asides and event["type"] == "response.created"
        if is_new and not field(event, "response", "conversation_id"):
            self.asides.append(response_id)
        return response_id in self.asides

    def route(self, event: Event) -> None:
        match event["type"]:
            case _ if events.is_speech(event):
                self.on_speech(event)
            case "response.function_call_arguments.done":
                # Some clients start the tool on this, which also comes for a call that was cut.
                self.ends_of_arguments.append(event)
            case "response.output_item.done" if events.is_call(event.get("item")):
                self.on_call_done(event)
            case "response.done":
                self.on_response_done(event)
            case "error" if events.is_own(field(event, "error", "event_id")):
                log.info("the server refused an event of the guard's: %s", event["error"])
            case _:
                self.inbox.put(event)

    def on_speech(self, event: Event) -> None:
        if self.replies.is_overruled:
            self.inbox.discard(event)
            return
        self.guard.model_spoke(None if event["type"] == events.AUDIO else event.get("delta"))
        self.inbox.put(event)

    def on_response_done(self, event: Event) -> None:
        if field(event, "response", "status") == "cancelled":
            self.inbox.discard_withheld()
            self.guard.interrupted()
        else:
            self.guard.generation_complete()
        self.guard.turn_complete()
        if items := field(event, "response", "output"):
            event["response"]["output"] = [
                item for item in items if not events.is_call(item) or item.get("call_id") in self.apps_calls
            ]
        self.inbox.put(event)

    # Calls.

    def on_call_done(self, event: Event) -> None:
        item = event["item"]
        call_id = item.get("call_id", "")
        ends = [each for each in self.ends_of_arguments if each.get("call_id") == call_id]
        for each in ends:
            self.ends_of_arguments.remove(each)
        if item.get("status") != "completed" or call_id in self.seen_calls:
            return
        self.seen_calls.append(call_id)
        if not self.take(call_id, item.get("name", ""), item.get("arguments", "")):
            self.apps_calls.append(call_id)
            for each in *ends, event:
                self.inbox.put(each)

    def take(self, call_id: str, name: str, arguments: str) -> bool:
        """Sees each whole call as it arrives. Returns true to keep it from the app."""
        return False

    def on_call(self, call: Call, given: Mapping[str, Any]) -> None:
        call.behavior = "non-blocking"

    # From the app.

    def lets_by(self, frame: str | bytes) -> bool:
        """Takes note of what the app sends. Returns whether that is to go to the server."""
        event = events.parse(frame) or {}
        match event.get("type"):
            case "session.update":
                self.hearing.on_session_update(event)
            case "conversation.item.create":
                return self.lets_item_by(event)
            case "response.create":
                return self.lets_create_by(event)
            case "response.cancel":
                # The app means the speech that it was told to drop, and would hit the note's reply.
                return not self.replies.asked_for_a_note
        return True

    def lets_item_by(self, creation: Event) -> bool:
        item = creation.get("item")
        self.replies.on_item_sent(item)
        self.replays.on_item_sent(item)
        text = events.text_of(item) if field(item, "role") == "user" else ""
        if not self.is_set_up:
            self.opening_line = text
        elif text:
            self.on_typed(text)
        return True

    def lets_create_by(self, create: Event) -> bool:
        if field(create, "response", "conversation") == "none":
            self.has_asides = True
            return True
        # It was no history, since the app asks for a reply to it.
        if self.opening_line and not self.is_set_up:
            self.on_typed(self.opening_line)
        self.opening_line = ""
        return not self.replies.takes_over(create)

    def on_typed(self, text: str) -> None:
        self.guard.typed(text)

    # From the guard.

    async def write(self, write: Write) -> None:
        while True:
            event = await self.outbox.get()
            try:
                await write(json.dumps(event))
            except Exception:
                log.info("could not send, and will tell the next session", exc_info=True)

    def on_outcome(self, call: Call, response: Any) -> None:
        self.replays.remember(call.id, response)
        self.replays.answer()

    def respond(self, call: Call, response: Any) -> None:
        # The app may itself call a marked function.
        if call.id in self.seen_calls:
            self.replies.tell(events.output(call.id, response))

    def send_note(self, text: str) -> None:
        self.replies.note(text)
        # Speech from before the note is no longer reported, so the next is its reply, however prompt.
        asyncio.get_running_loop().call_soon(self.guard.interrupted)

    def hold_playback(self) -> None:
        self.inbox.hold()

    def drop_playback(self) -> None:
        self.inbox.drop()

    def resume_playback(self) -> None:
        self.inbox.resume()
