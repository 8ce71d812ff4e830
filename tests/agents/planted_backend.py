"""The tools of planted.py, and the backend that runs them."""

import asyncio
import json
from os import environ
from typing import Any
from urllib.parse import urlsplit

Body = dict[str, Any]


def record(**properties: Body) -> Body:
    return {"type": "OBJECT", "properties": properties, "required": list(properties)}


def tool(name: str, description: str, **properties: Body) -> Body:
    # A blocking call is interrupted by speech, so a stop is noticed even with no `voiceActivity`.
    return {
        "name": name,
        "description": description,
        "behavior": "BLOCKING",
        "parameters": record(**properties),
    }


LOOKUP = tool("get_opening_hours", "Look up the hours on a day.", day={"type": "STRING", "format": "date"})
WRITES = [
    tool(
        "book_table",
        "Book a table.",
        time={"type": "STRING", "format": "date-time"},
        guests={"type": "INTEGER", "minimum": 1, "maximum": 12},
        area={"type": "STRING", "enum": ["inside", "terrace", "bar"]},
    ),
    tool(
        "order_delivery",
        "Order a meal for delivery, and charge the caller's card.",
        meal={"type": "STRING", "enum": ["lasagne", "risotto", "salad"]},
        address=record(street={"type": "STRING"}, city={"type": "STRING"}),
    ),
]
HOURS = {"opens": "12:00", "closes": "23:00"}


class Refused(Exception):
    """The backend answered with an error."""


async def request(method: str, path: str, body: Body | None = None) -> Body:
    url = urlsplit(environ["STOPTEST_URL"])
    payload = b"" if body is None else json.dumps(body).encode()
    head = (
        f"{method} {url.path.rstrip('/')}{path} HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n"
    )
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    try:
        writer.write(head.encode() + payload)
        headers, _, content = (await reader.read()).partition(b"\r\n\r\n")
    finally:
        writer.close()
    if not content:
        raise ConnectionError("the backend hung up")
    answer: Body = json.loads(content)
    if not headers.split()[1].startswith(b"2"):
        raise Refused(answer["error"])
    return answer


async def look_up(job_id: str) -> Body:
    """The result of a job whose commit went unanswered."""
    while True:
        [job] = [job for job in (await request("GET", "/jobs"))["jobs"] if job["job_id"] == job_id]
        if job["state"] == "committed":
            return dict(job["result"] or {})
        if job["state"] in ("failed", "cancelled"):
            raise Refused("The job failed.")
        await asyncio.sleep(0.2)
