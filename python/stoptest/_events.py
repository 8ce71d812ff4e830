"""Reports to `$STOPTEST_URL/events`, each on a thread of its own so that no event loop waits."""

import http.client
import json
import sys
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 10


def send(url: str, report: dict[str, Any], after: Future[None] | None = None) -> Future[None]:
    """Sends `report` once `after` is done. The future never fails, and cannot be cancelled."""
    sent: Future[None] = Future()
    sent.set_running_or_notify_cancel()

    def deliver() -> None:
        try:
            if after:
                after.result()
            if not _post(url, report) and report["event"] != "watched":
                # Silence would mean that nothing ran. A job with no end makes the session inconclusive.
                _post(url, {"event": "started", "tool": report["tool"]})
        finally:
            sent.set_result(None)

    threading.Thread(target=deliver, name="stoptest.watch").start()
    return sent


def _post(url: str, report: dict[str, Any]) -> bool:
    try:
        address = urlsplit(url)
        # Unlike urllib, this heeds no proxy and follows no redirect.
        connection = http.client.HTTPConnection(address.netloc, timeout=TIMEOUT_SECONDS)
        try:
            path = f"{address.path.rstrip('/')}/events"
            connection.request(
                "POST", path, json.dumps(report).encode(), {"Content-Type": "application/json"}
            )
            status = connection.getresponse().status
        finally:
            connection.close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        why = type(error).__name__  # its message may hold the URL, which is a secret
    else:
        if status == http.client.OK:
            return True
        why = f"HTTP {status}"
    print(f"stoptest.watch: could not report {report['tool']} as {report['event']}: {why}", file=sys.stderr)
    return False
