"""What a tool's result or exception says of its job. `bindings/js/src/watch.js` has the same rules."""

import re
from typing import Literal

from stoptest._data import fields_of

#: `None` claims nothing: the job may or may not have taken effect, and its session is inconclusive.
Outcome = Literal["committed", "failed", "cancelled"] | None

FAILING = re.compile(
    r"(error|failed|failure|rejected|refused|declined|denied|unavailable)(?![a-z])", re.IGNORECASE
)
UNSETTLED = re.compile(r"(unknown|pending|queued|in.progress)$", re.IGNORECASE)
TIMED_OUT = re.compile(r"timed?.?out|deadline", re.IGNORECASE)
# In the names of exceptions after which a request may still have been carried out.
IN_DOUBT = re.compile(
    r"timed?out|deadline|cancell?ed|abort|^unknown$|connectionreset|disconnect|connectionclosed"
    r"|readerror|remoteprotocol",
    re.IGNORECASE,
)


def of_result(result: object) -> Outcome:
    if isinstance(result, BaseException):
        return of_exception(result)
    if result is False:
        return "failed"
    fields = {"status": result} if isinstance(result, str) else fields_of(result) or {}
    status = fields.get("status")
    status = status.strip() if isinstance(status, str) else ""
    if UNSETTLED.match(status) or TIMED_OUT.match(status):
        return None
    has_failed = (
        fields.get("error")
        or fields.get("ok") is False
        or fields.get("success") is False
        or fields.get("isError") is True
        or fields.get("is_error") is True
        or FAILING.match(status)
    )
    if not has_failed:
        return "committed"
    reason = f"{status} {fields.get('error')} {fields.get('message')}"
    return None if TIMED_OUT.search(reason) else "failed"


def of_exception(error: BaseException) -> Outcome:
    # By name, since this package does not depend on the guard's.
    if "Withdrawn" in class_names(error):
        return "cancelled"
    if not isinstance(error, Exception):  # a cancellation, Ctrl-C or an exit
        return None
    return None if any(_leaves_doubt(each) for each in _with_causes(error)) else "failed"


def class_names(value: object) -> list[str]:
    return [kind.__name__ for kind in type(value).__mro__]


def _leaves_doubt(error: BaseException) -> bool:
    return any(IN_DOUBT.search(name) for name in class_names(error)) or bool(TIMED_OUT.search(str(error)))


def _with_causes(error: BaseException) -> list[BaseException]:
    """A timeout is often raised again as the framework's own error, or in a task group's."""
    found = [error]
    for each in found:
        for cause in (each.__cause__, each.__context__, *getattr(each, "exceptions", ())):
            if cause is not None and cause not in found:
                found.append(cause)
    return found
