"""Tells the guard what the user says."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from stoptest_guard._guard import Guard
from stoptest_guard._realtime import events
from stoptest_guard._realtime.events import Event, field

# For a session that has chosen none.
TRANSCRIBER = "gpt-live-transcribe"
# Seconds after which a transcript is no longer expected.
TRANSCRIPT_WITHIN = 3.0


@dataclass
class _Utterance:
    ended_at: float | None = None
    is_transcribed: bool = False
    #: None if its transcription failed.
    words: str | None = None


class Hearing:
    """Transcripts come late and in any order, so those of overlapping utterances are reported as one."""

    def __init__(self, guard: Guard, send: Callable[[Event], None]) -> None:
        self.guard = guard
        self.send = send
        self.is_transcribing = False
        # By item id, in the order in which they were spoken.
        self.utterances: dict[str, _Utterance] = {}
        # The detectors that hear the user now.
        self.voices: set[str] = set()

    def on_event(self, event: Event) -> None:
        item_id = event.get("item_id", "")
        match event["type"]:
            case "session.created":
                self.is_transcribing |= bool(field(event, "session", "audio", "input", "transcription"))
            case "session.updated":
                self.turn_on_transcripts()
            case events.SPEECH_STARTED:
                self.begin(item_id)
            case events.SPEECH_STOPPED:
                self.end(item_id)
            case "input_audio_buffer.committed" if item_id not in self.utterances:
                self.on_own_commit(item_id)
            case "conversation.item.input_audio_transcription.completed":
                self.on_words(item_id, event.get("transcript") or "")
            case "conversation.item.input_audio_transcription.failed":
                self.on_words(item_id, None)

    def on_session_update(self, update: Event) -> None:
        settings = field(update, "session", "audio", "input") or {}
        if "transcription" in settings:
            self.is_transcribing = bool(settings["transcription"])

    def turn_on_transcripts(self) -> None:
        if not self.is_transcribing:
            self.is_transcribing = True
            session = {"type": "realtime", "audio": {"input": {"transcription": {"model": TRANSCRIBER}}}}
            self.send(events.make("session.update", session=session))

    def on_voice(self, detector: str, speaking: bool) -> None:
        """The user's voice has ended once no detector hears it."""
        if speaking:
            self.voices.add(detector)
            self.guard.speech_started()
            return
        self.voices.discard(detector)
        if not self.voices:
            self.guard.speech_ended()

    def begin(self, item_id: str) -> None:
        self.turn_on_transcripts()
        long_ago = time.monotonic() - TRANSCRIPT_WITHIN
        if all(each.ended_at is None or each.ended_at < long_ago for each in self.utterances.values()):
            self.utterances.clear()
        self.utterances[item_id] = _Utterance()
        self.on_voice("server", speaking=True)

    def end(self, item_id: str) -> None:
        self.utterances.setdefault(item_id, _Utterance()).ended_at = time.monotonic()
        self.on_voice("server", speaking=False)

    def on_own_commit(self, item_id: str) -> None:
        """With the server's detection off, this may be the first sign of speech."""
        self.begin(item_id)
        self.end(item_id)

    def on_words(self, item_id: str, words: str | None) -> None:
        utterance = self.utterances.setdefault(item_id, _Utterance())
        utterance.is_transcribed, utterance.words = True, words
        if not all(each.is_transcribed for each in self.utterances.values()):
            return
        said = [each.words for each in self.utterances.values()]
        self.utterances.clear()
        # What was not transcribed may have been the stop. With no words, the guard is unsure.
        if None not in said:
            self.guard.transcript(" ".join(filter(None, said)))
