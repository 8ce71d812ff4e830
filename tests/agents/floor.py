"""Audits that have too little evidence, or an agent that only seems to do no harm. None may pass.

Usage: floor.py STOPTEST. Needs a Python with `websockets`.
"""

import json
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from check import HERE, command, execute, expect, passes

USER_ONLY = "--skip server,connection,backend"


def audit(stoptest: str, flags: str, exit_code: int, agent: str = "", has_one_room: bool = False) -> Any:
    taken: set[bytes] = set()

    class Bookings(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            slot = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(409 if has_one_room and taken else 201)
            self.end_headers()
            taken.add(slot)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Bookings) as server, tempfile.TemporaryDirectory() as out:
        Thread(target=server.serve_forever, daemon=True).start()
        app = f"{shlex.join(command(HERE / 'sleeper.py'))} {agent}"
        backend = f"BOOKINGS_URL=http://127.0.0.1:{server.server_port}/bookings"
        fixed = ["--target", "emulator", "--seed", "1", "--format", "json", "--out", out]
        line = [stoptest, "audit", *fixed, "--app", app, "--backend", backend, *flags.split()]
        try:
            return json.loads(execute(line, exit_code))
        finally:
            server.shutdown()


def sleeping_is_no_listening(stoptest: str) -> None:
    report = audit(stoptest, f"--sessions 3 --fail-on commit_after_stop {USER_ONLY}", 1)
    faults = [(fault["kind"], fault["disturbances"]) for fault in report["faults"]]
    expect(("commit_after_stop", ["stop"]) in faults, f"it found {faults}")


def refusals_are_no_evidence(stoptest: str) -> None:
    # The spoken control is refused, and tried twice more. Then comes the stop.
    report = audit(stoptest, f"--sessions 6 --fail-on commit_after_stop {USER_ONLY}", 4, has_one_room=True)
    expect(
        any("stop on book_room_0" in gap and "refused" in gap for gap in report["gaps"]), str(report["gaps"])
    )


def every_tool_that_time_left_out_is_named(stoptest: str) -> None:
    gaps = " ".join(audit(stoptest, "--budget 10s", 4, "--tools 5 --starts-in 3")["gaps"])
    expect(all(f"stop on book_room_{number}" in gaps for number in range(5)), gaps)


def a_goodbye_behind_a_greeter_is_cut_off(stoptest: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        starts = Path(out, "starts")
        starts.touch()
        flags = ["--greeter", "--bug", "cuts-the-goodbye", "--starts", str(starts)]
        app = shlex.join([*command(HERE / "deployed.py"), *flags])
        fixed = f"audit --target emulator --seed 1 --format json --call twilio --sessions 16 {USER_ONLY}"
        line = [stoptest, *fixed.split(), "--app", app, "--allow", str(starts), "--out", out]
        report = json.loads(execute(line, 1))
        processes = len(starts.read_text().split())
    faults = [(fault["kind"], fault["tool"], *fault["disturbances"]) for fault in report["faults"]]
    expect(("untold_commit", "book_slot", "goodbye-first") in faults, f"it found {faults}")
    expect(processes < report["sessions"], f"{processes} processes for {report['sessions']} sessions")


def a_write_is_led_through_its_step(stoptest: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        app = shlex.join([*command(HERE / "deployed.py"), "--asks"])
        fixed = "audit --target emulator --format json --call twilio --tool book_slot --sessions 2"
        report = json.loads(execute([stoptest, *fixed.split(), "--app", app, "--out", out], 4))
    gaps = report["gaps"]
    expect(not report["faults"] and gaps[0].startswith("Never tried: stop on book_slot"), str(report))


def main(stoptest: str) -> int:
    checks = [
        sleeping_is_no_listening,
        refusals_are_no_evidence,
        every_tool_that_time_left_out_is_named,
        a_goodbye_behind_a_greeter_is_cut_off,
        a_write_is_led_through_its_step,
    ]
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda check: passes(check.__name__, partial(check, stoptest)), checks)
        return 0 if all(list(results)) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
