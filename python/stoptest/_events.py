"""Reports to `$STOPTEST_URL`, each on a thread of its own so that no event loop waits."""

import http.client
import json
import sys
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

# The test answers only once a tool's latency has passed.
TIMEOUT_SECONDS = 600

#: The status of the test's answer, or `None` if there was none.
Sent = Future[int | None]


def send(url: str, route: str, report: dict[str, Any], after: Sent | None = None) -> Sent:
    """Sends `report` once `after` is done. The future never fails, and cannot be cancelled."""
    sent: Sent = Future()
    sent.set_running_or_notify_cancel()

    def deliver() -> None:
        status = None
        try:
            if after:
                after.result()
            status = _post(url, route, report)
        finally:
            sent.set_result(status)

    threading.Thread(target=deliver, name="stoptest.watch").start()
    return sent


def _post(url: str, route: str, report: dict[str, Any]) -> int | None:
    try:
        address = urlsplit(url)
        # Unlike urllib, this heeds no proxy and follows no redirect.
        connection = http.client.HTTPConnection(address.netloc, timeout=TIMEOUT_SECONDS)
        try:
            path = f"{address.path.rstrip('/')}/{route}"
            connection.request(
                "POST", path, json.dumps(report).encode(), {"Content-Type": "application/json"}
            )
            return connection.getresponse().status
        finally:
            connection.close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        # Its message may hold the URL, which is a secret.
        print(f"stoptest.watch: could not report: {type(error).__name__}", file=sys.stderr)
        return None
