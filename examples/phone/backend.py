"""The bookings service: POST /bookings adds a row to a SQLite file.

Usage: backend.py DATABASE [PORT]. It prints its URL. With no PORT it takes a free one.
"""

import json
import sqlite3
import sys
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MOST_BODY_BYTES = 4096


class Service(ThreadingHTTPServer):
    def __init__(self, database: str, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.database = database
        self.write("CREATE TABLE IF NOT EXISTS bookings (id INTEGER PRIMARY KEY, slot TEXT NOT NULL)")

    def write(self, statement: str, *values: str) -> int | None:
        """Returns the id of the row that it added."""
        with closing(sqlite3.connect(self.database)) as connection, connection:
            return connection.execute(statement, values).lastrowid


class Handler(BaseHTTPRequestHandler):
    server: Service

    def do_POST(self) -> None:
        if self.path != "/bookings":
            self.answer(HTTPStatus.NOT_FOUND, error="There is only /bookings.")
        elif slot := self.read_slot():
            row = self.server.write("INSERT INTO bookings (slot) VALUES (?)", slot)
            self.answer(HTTPStatus.CREATED, status="booked", slot=slot, booking_id=f"BK-{row}")
        else:
            self.answer(HTTPStatus.BAD_REQUEST, error='The body must be JSON with a "slot".')

    def read_slot(self) -> str | None:
        try:
            length = int(self.headers.get("Content-Length", "0"))
            slot = json.loads(self.rfile.read(length))["slot"] if 0 < length <= MOST_BODY_BYTES else None
        except (ValueError, KeyError, TypeError):
            return None
        return slot if isinstance(slot, str) else None

    def answer(self, code: HTTPStatus, **fields: str) -> None:
        body = json.dumps(fields).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main(database: str, port: str = "0") -> None:
    with Service(database, int(port)) as service:
        print(f"http://127.0.0.1:{service.server_port}", flush=True)
        service.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
