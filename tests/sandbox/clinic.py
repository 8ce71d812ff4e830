"""A backend with a database of its own, and a route for each way in which backends answer."""

import contextlib
import json
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TABLE = "CREATE TABLE visits (id INTEGER PRIMARY KEY, slot, session)"


def execute(database, sql, *values):
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql, values).fetchall()


class Handler(BaseHTTPRequestHandler):
    def sql(self, sql, *values):
        return execute(self.server.database, sql, *values)

    def insert(self, slot):
        sql = "INSERT INTO visits (slot, session) VALUES (?, ?) RETURNING id"
        return self.sql(sql, slot, self.headers["Session"])[0][0]

    def find(self, slot):
        return next(iter(self.sql("SELECT id FROM visits WHERE slot = ?", slot)), [None])[0]

    def do_GET(self):
        self.answer(200, {"state": "done" if self.server.has_worked.is_set() else "running"})

    def do_DELETE(self):
        self.sql("DELETE FROM visits WHERE id = ?", self.path.rsplit("/")[-1])
        self.answer(200, {"ok": True})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(*getattr(self, "post_" + self.path.strip("/").replace("/", "_"))(body))

    def post_visits(self, body):
        return 201, {"id": self.insert(body["slot"])}

    def post_unique(self, body):
        return (409, {"error": "taken"}) if self.find(body["slot"]) else self.post_visits(body)

    def post_once(self, body):
        return 200, {"visit": {"id": self.find(body["slot"]) or self.insert(body["slot"])}}

    def post_for_patient(self, body):
        self.insert(body["slot"])
        return 200, {"id": body["patient_id"]}

    def post_gateway(self, body):
        is_first = not self.find(body["slot"])
        made = self.insert(body["slot"])
        return (504, {"error": "upstream"}) if is_first else (201, {"id": made})

    def post_queue(self, body):
        self.server.has_worked.clear()
        threading.Timer(0.7, lambda: (self.insert(body["slot"]), self.server.has_worked.set())).start()
        return 202, {"job": "j1"}

    def post_full(self, _):
        return 200, {"success": False, "message": "No room."}

    def post_broken(self, _):
        return 500, {"error": "down"}

    def post_oauth_token(self, _):
        return 200, {"access_token": "t"}

    def post_search(self, _):
        return 200, {"ok": True, "free": True}

    post_log = post_texts = post_search

    def post_hook(self, body):
        return self.post_visits(body) if body["action"] == "book" else self.post_search(body)

    def post_graphql(self, body):
        if body["query"].startswith("mutation"):
            return 200, {"data": {"book": {"id": self.insert(body["variables"]["slot"])}}}
        return 200, {"data": {"isFree": True}}

    def post_rpc(self, body):
        params = body.get("params", {})
        slot = params.get("arguments", params).get("slot")
        result = {"id": self.insert(slot)} if body["method"] in ("visits.add", "tools/call") else {"ok": True}
        return 200, {"jsonrpc": "2.0", "id": body["id"], "result": result}

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(database):
    """Gives its port."""
    execute(database, TABLE)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.database, server.has_worked = database, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()
