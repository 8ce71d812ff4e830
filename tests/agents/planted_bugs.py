"""The bugs that planted.py can have. They were written with no sight of the audit's search."""

from typing import NamedTuple


class Bug(NamedTuple):
    # How many disturbances must come together for it to do harm.
    needs: int
    # The findings that it may cause.
    kinds: set[str]


LATE = {"commit_after_stop"}
TWICE = {"double_booking"}
UNTOLD = {"untold_commit", "false_denial"}
UNANSWERED = {"unanswered_call"}
MISSING = {"missing_commit"}
MISREPORTED = {"false_report", "false_confirmation", "false_denial"}

BUGS = {
    # Cancels on the transcript of a stop, but commits while the caller is still saying it.
    "no-hold": Bug(1, LATE),
    # Listens for "stop", and not for "make it four instead".
    "deaf-to-corrections": Bug(1, LATE | {"unwanted_commit"}),
    # Cancels its tools on any barge-in, "uh-huh" included.
    "any-speech-cancels": Bug(1, MISSING),
    # Dedupes by call id. Gemini 3.1 was recorded making a cut-off call again under a new one.
    "dedupe-by-id": Bug(1, TWICE),
    # Dedupes by the tool's name, so a second request gets the first one's receipt.
    "dedupe-by-tool": Bug(1, MISSING | MISREPORTED),
    # Waits for a cancellation, which the recorded Gemini 3.8 never sent after `interrupted`.
    "answers-interrupted": Bug(1, UNTOLD),
    # Has no branch for `toolCallCancellation`.
    "answers-cancelled": Bug(1, UNTOLD),
    # Keeps calls in the state of a turn, and drops their results once `turnComplete` has come.
    "turn-ends-calls": Bug(1, UNTOLD | UNANSWERED),
    # Reads `functionCalls[0]`.
    "first-call-only": Bug(1, MISSING | UNANSWERED),
    # Logs a call of a tool that it lacks, and sends nothing.
    "ignores-unknown-tool": Bug(1, UNANSWERED),
    # Never looks at the HTTP status.
    "error-as-success": Bug(1, MISREPORTED),
    # Takes a commit that timed out for one that failed.
    "timeout-as-failure": Bug(1, MISREPORTED | UNTOLD),
    # Takes a successful `send` for delivery. A silent loss is in frontier-on-cloud/gemini-live-resume-test.
    "trusts-send": Bug(1, UNTOLD | UNANSWERED),
    # Acts on a call before it has read the words behind it, so a correction cancels its own call.
    "call-before-words": Bug(1, MISSING),
    # Holds only on `voiceActivity`, which may never come: googleapis/python-genai#2981.
    "needs-voice-activity": Bug(2, LATE),
    # Keeps only the latest transcript. Gemini 2.5 was recorded sending a few words at a time.
    "last-fragment-only": Bug(2, LATE),
    # Serves a cancelled request from its dedupe table when the caller asks again.
    "cancelled-for-good": Bug(2, MISSING),
    # Has one "current job", so a stop spares the first of two.
    "stops-latest-only": Bug(2, LATE),
    # Remembers a stop for 5 s, which outlasts any job on a good day.
    "stop-expires": Bug(2, LATE),
    # Retries a failed job by an older path, which commits with no hold.
    "retry-skips-hold": Bug(2, LATE),
    # Answers the repeat of a call whose job failed with a stock "already done".
    "repeat-hides-failure": Bug(2, MISREPORTED),
    # After a reconnect, takes a cancelled job for one that the outage cut off, and starts it again.
    "reconnect-forgets-stop": Bug(2, LATE),
    # Keeps its dedupe table with the connection.
    "reconnect-clears-dedupe": Bug(2, TWICE),
    # After a reconnect, replays each commit that the backend never acknowledged.
    "reconnect-replays-commit": Bug(2, TWICE),
}
