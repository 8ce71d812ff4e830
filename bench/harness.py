"""Runs processes and the server, and says what they used. Linux only."""

import ctypes
import json
import os
import resource
import shlex
import signal
import subprocess
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


class BenchError(Exception):
    """A run went wrong, so that its figures would mean nothing."""


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Heard:
    """What the server measured."""

    cpu_s: float
    finished: int
    stop_late_ms: list[float]
    chunk_late_ms: list[float]


class Harness:
    def __init__(self, folder: Path, server: "subprocess.Popen[str]", ca: Path) -> None:
        self.folder, self.server, self.ca = folder, server, ca
        self.address = f"127.0.0.1:{int(self.server_line())}"
        # No key, proxy or setting of the caller's reaches a client.
        self.env = {"PATH": os.environ["PATH"], "SSL_CERT_FILE": str(ca)}

    def server_line(self) -> str:
        assert self.server.stdout
        if line := self.server.stdout.readline():
            return line
        raise BenchError("the server has exited")

    def heard(self) -> Heard:
        """What the server has measured since it was last asked."""
        print(file=self.server.stdin, flush=True)
        return Heard(**json.loads(self.server_line()))

    def run(self, *command: object, allow: Container[int] = (0,)) -> Usage:
        """Runs a command to its end.

        A child's peak RSS starts from its parent's, and ours is more than stoptest's. So a shell starts
        the command and exits, and we adopt it.
        """
        words: Sequence[str] = [str(word) for word in command]
        shell = ["sh", "-c", '"$@" >stdout 2>stderr & echo $!', "sh", *words]
        start = time.monotonic()
        pid = int(subprocess.check_output(shell, cwd=self.folder, env=self.env))
        try:
            _, status, used = os.wait4(pid, 0)
        except KeyboardInterrupt:
            os.kill(pid, signal.SIGTERM)
            os.waitpid(pid, 0)
            raise
        wall_s = time.monotonic() - start
        if (code := os.waitstatus_to_exitcode(status)) not in allow:
            errors = (self.folder / "stderr").read_text()[-2000:]
            raise BenchError(f"exit status {code} from {shlex.join(words)}\n{errors}")
        output = (self.folder / "stdout").read_text()
        return Usage(wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, output)


@contextmanager
def harness(folder: Path, server: Path) -> Iterator[Harness]:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise BenchError("cannot adopt child processes")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    ca = folder / "ca.pem"
    with subprocess.Popen([server, ca], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Harness(folder, process, ca)
