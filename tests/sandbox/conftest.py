"""A project folder, and a mock of all that is real."""

import contextlib
import fcntl
import json
import os
import socket
import socketserver
import sqlite3
import subprocess
import textwrap
import threading
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ANSWER = b'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 20\r\n\r\n{"status": "booked"}'
PRELUDE = """
import json, os, urllib.request

def fetch(url, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, headers)))
"""


@pytest.fixture(autouse=True)
def only_in_a_mock_network():
    if not os.environ.get("IN_A_MOCK_NETWORK"):
        pytest.skip("run these by run.sh")


@pytest.fixture
def turn():
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def production(tmp_path, turn):
    """The names of what has reached the mock. There is one mock, so its tests take turns."""
    reached = set()

    class Stream(socketserver.StreamRequestHandler):
        def handle(self):
            if first := self.request.recv(65536):
                reached.add(first.split()[1].decode().rsplit("/")[-1])
                self.wfile.write(ANSWER)
                self.request.shutdown(socket.SHUT_WR)
                self.rfile.read()

    class Datagram(socketserver.BaseRequestHandler):
        def handle(self):
            reached.add("udp")

    class Everywhere(socketserver.ThreadingTCPServer):
        address_family, allow_reuse_address, daemon_threads = socket.AF_INET6, True, True

    unix = str(tmp_path / "db.sock")
    servers = [
        Everywhere(("::", 80), Stream),
        Everywhere(("::", 8080), Stream),
        socketserver.UDPServer(("", 8080), Datagram),
        socketserver.UnixStreamServer(unix, Stream),
        socketserver.UnixStreamServer("\0" + unix, Stream),
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
    yield reached
    for server in servers:
        server.shutdown()
        server.server_close()


class Project:
    def __init__(self, folder):
        self.folder = folder
        for name in "data", "../home", "../temporary":
            (folder / name).mkdir(parents=True)
        self.env = {**os.environ, "HOME": str(folder.parent / "home"), "PYTHONPATH": str(HERE)}
        self.env["TMPDIR"] = str(folder.parent / "temporary")
        self.query("CREATE TABLE bookings (slot)")

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.folder / "data/app.db")) as database:
            return database.execute(sql).fetchall()

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def agent(self, source):
        """The command of an agent with this tool."""
        self.write("tool.py", PRELUDE + textwrap.dedent(source))
        return f"python {HERE / 'agent.py'} tool.py"

    def stoptest(self, *words, exits, wrapper=()):
        """Returns all that it printed, on one line."""
        ran = subprocess.run(
            [*wrapper, "stoptest", *map(str, words)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert ran.returncode in (exits if isinstance(exits, tuple) else [exits]), (
            ran.stdout + ran.stderr + self.stored("*.log")
        )
        return " ".join((ran.stdout + ran.stderr).split())

    def run(self, app, *flags, exits, scenario="no-stop", wrapper=()):
        fixed = ["--target", "emulator", "--provider", "openai", "-n", "1", "--linger", "0s"]
        timing = ["--latency", "100ms"] if scenario == "no-stop" else []
        words = ["run", *fixed, *timing, "--scenario", scenario, "--app", app, *flags]
        return self.stoptest(*words, exits=exits, wrapper=wrapper)

    def sessions(self):
        line = ["stoptest", "report", "results", "--format", "json"]
        return json.loads(subprocess.run(line, cwd=self.folder, capture_output=True, check=False).stdout)[
            "sessions"
        ]

    def stored(self, pattern="*"):
        files = (self.folder / "results").rglob(pattern)
        return "".join(file.read_text() for file in files if file.is_file())

    def events(self, name):
        return [
            each for each in map(json.loads, self.stored("*.jsonl").splitlines()) if each["event"] == name
        ]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
