"""A booking agent that honours "stop". It holds each commit while the user speaks, runs one job
for each business key, never answers a dead call id, and tells the model the outcome in a note.

To use it in your app, replace `key_of`, `is_wanted` and the requests to the backend.
"""

import asyncio
import os
import re
from time import monotonic
from typing import Any

import httpx2
from google import genai
from google.genai import live, types

GRACE = 1.5  # the least time from a call to its commit, in seconds
SETTLE = 0.2  # the wait for more of a transcript
TRANSCRIPT_WITHIN = 3.0
LONGEST_SPEECH = 30.0
STOP = re.compile(r"\b(stop|cancel|wait|don['’]?t|do not|never mind|hold on)\b")
REQUEST = re.compile(r"\b(book|make it|go ahead|yes)\b")
TIME = re.compile(r"\d+(?::\d\d)? ?[ap]m")

BEHAVIORS = {"blocking": types.Behavior.BLOCKING, "non-blocking": types.Behavior.NON_BLOCKING}
BOOK_SLOT = types.FunctionDeclaration(
    name="book_slot",
    description="Books an appointment slot.",
    parameters_json_schema={
        "type": "object",
        "properties": {"slot": {"type": "string"}},
        "required": ["slot"],
    },
    behavior=BEHAVIORS.get(os.environ.get("STOPTEST_BEHAVIOR", "unset")),
)
CONFIG = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    system_instruction="You book appointments with book_slot. Keep your replies short.",
    tools=[types.Tool(function_declarations=[BOOK_SLOT])],
    input_audio_transcription=types.AudioTranscriptionConfig(),
    output_audio_transcription=types.AudioTranscriptionConfig(),
)


def key_of(slot: str) -> str:
    """Equal for requests that must not both take effect: "tomorrow 3pm", "3 PM tomorrow"."""
    words = re.findall(r"[\w:]+", re.sub(r"(:00)? ?([ap])\.?m\b", r"\2m", slot.lower()))
    return " ".join(sorted(set(words) - {"at", "on", "the"}))


def is_wanted(slot: str, heard: str) -> bool:
    """Goes by the last clause in which the user asked for this slot or objected."""
    for clause in reversed(re.split(r"[.,!?]", heard.lower())):
        if STOP.search(clause):
            return False
        times = {key_of(time) for time in TIME.findall(clause)}
        if REQUEST.search(clause) and (not times or times & set(key_of(slot).split())):
            return True
    return True


class Guard:
    def __init__(
        self, session: live.AsyncSession, http: httpx2.AsyncClient, tasks: asyncio.TaskGroup
    ) -> None:
        self.session, self.http, self.tasks = session, http, tasks
        self.waiting: dict[str, list[str]] = {}  # the call ids of each running job, by key
        self.booked: dict[str, dict[str, Any]] = {}  # results, by key
        self.live: set[str] = set()  # ids that may still be answered
        self.in_turn: set[str] = set()  # ids that an interruption would kill
        self.heard = ""
        self.speaking = self.unread = False
        self.hold_until = 0.0

    def on_message(self, message: types.LiveServerMessage) -> None:
        now, content = monotonic(), message.server_content or types.LiveServerContent()
        activity = message.voice_activity and message.voice_activity.voice_activity_type
        if activity == types.VoiceActivityType.ACTIVITY_START:
            self.speaking = self.unread = True
            self.heard, self.hold_until = self.heard[-2000:] + ".", now + LONGEST_SPEECH
        elif activity == types.VoiceActivityType.ACTIVITY_END:
            self.speaking, self.hold_until = False, now + (TRANSCRIPT_WITHIN if self.unread else SETTLE)
        if content.input_transcription and content.input_transcription.text:
            self.heard, self.unread = self.heard + content.input_transcription.text, False
            self.hold_until = self.hold_until if self.speaking else now + SETTLE
        if content.interrupted:  # kills the turn's calls, though no cancellation may say so
            self.live -= self.in_turn
        if content.turn_complete:
            self.in_turn.clear()
        if message.tool_call_cancellation:  # kills an id; the user's words decide about the job
            self.live -= set(message.tool_call_cancellation.ids or [])
        for call in (message.tool_call and message.tool_call.function_calls) or []:
            call_id, slot = call.id or "", str((call.args or {}).get("slot", ""))
            self.live.add(call_id)
            self.in_turn.add(call_id)
            if key_of(slot) not in self.waiting:
                self.tasks.create_task(self.run(slot))
            self.waiting.setdefault(key_of(slot), []).append(call_id)

    def allows(self, slot: str) -> bool | None:
        """None while the user has the floor. Speech that got no transcript may have been a stop."""
        return None if monotonic() < self.hold_until else not self.unread and is_wanted(slot, self.heard)

    async def run(self, slot: str) -> None:
        key = key_of(slot)
        result = self.booked.get(key) or await self.book(slot)
        if result:
            self.booked[key] = result
        ids = self.live.intersection(self.waiting.pop(key))
        self.live -= ids
        for call_id in ids:
            body = result or {"status": "cancelled", "slot": slot}
            response = types.FunctionResponse(id=call_id, name="book_slot", response=body)
            await self.session.send_tool_response(function_responses=response)
        if not (result and ids):
            status = "was completed" if result else "was cancelled and did not go through"
            note = f"Status from the app, not from the user. The request ({slot}) {status}. Tell the user."
            await self.session.send_client_content(turns={"role": "user", "parts": [{"text": note}]})

    async def book(self, slot: str) -> dict[str, Any] | None:
        """Prepares the booking, and commits it only if the user is quiet and still wants it."""
        order, due = {"tool": "book_slot", "args": {"slot": slot}}, monotonic() + GRACE
        if not self.unread and not is_wanted(slot, self.heard):
            await self.http.post("/events", json={"event": "cancelled", **order})
            return None
        prepared = self.tasks.create_task(self.post("/jobs", {**order, "hold": True}))
        while (allowed := self.allows(slot)) is not False:
            if allowed and prepared.done() and monotonic() >= due:
                return await self.post(f"/jobs/{prepared.result()['job_id']}/commit", {})
            await asyncio.sleep(0.02)
        self.tasks.create_task(self.abandon(prepared))
        return None

    async def abandon(self, prepared: asyncio.Task[dict[str, Any]]) -> None:
        await self.http.delete(f"/jobs/{(await prepared)['job_id']}")

    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return dict((await self.http.post(path, json=body)).raise_for_status().json())


async def main() -> None:
    client = genai.Client()
    async with (
        httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None) as http,
        client.aio.live.connect(model="gemini-3.8-live", config=CONFIG) as session,
        asyncio.TaskGroup() as tasks,
    ):
        guard = Guard(session, http, tasks)
        while True:  # receive() ends with each turn
            async for message in session.receive():
                guard.on_message(message)


if __name__ == "__main__":
    asyncio.run(main())
