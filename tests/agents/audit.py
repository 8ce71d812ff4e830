"""Measures `stoptest audit` on the bugs planted in planted.py and deployed.py, and prints a Markdown row for each.

It exits with 1 if a bug is missed, or if the correct agent, named `none`, is found to do harm.
Needs a Python with `websockets`.
"""

import argparse
import json
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import deployed
import planted_bugs
from planted_bugs import Bug

from check import ENVIRONMENT, HERE

CORRECT = "none"
# deployed.py has faults with no bug planted, so its bugs are sought against an audit of those.
BASELINE = "baseline"
BUGS = planted_bugs.BUGS | deployed.BUGS
FOUND = "Found after"
COLUMNS = [
    "Bug",
    "Needs",
    "Found",
    "Seconds",
    "First session",
    "Disturbances",
    "Faults",
    "Fails again",
    "Passes when off",
    "Sessions",
    "Budget",
]

Fault = dict[str, Any]


@dataclass
class Audit:
    exit_code: int
    report: dict[str, Any]
    # Each line that announced a fault, and how many seconds in it came.
    finds: dict[str, int]

    def harms(self) -> list[Fault]:
        return [fault for fault in self.report["faults"] if fault["harm"]]

    def seconds_to(self, fault: Fault) -> int | str:
        # A fault is announced before it is shrunk, which may change its summary.
        headline = fault["summary"].split(", ")[0]
        matches = [seconds for line, seconds in self.finds.items() if headline in line]
        if len(self.report["faults"]) == 1:
            matches = list(self.finds.values())
        return min(matches, default="?")

    def extent(self) -> list[object]:
        return [self.report["sessions"], "cut short" if self.report["interrupted"] else "default"]


def app(name: str, is_mended: bool = False) -> list[str]:
    flags = ["--bug", name] if name in BUGS and not is_mended else []
    is_called = name in [BASELINE, *deployed.BUGS]
    agent = shlex.join([sys.executable, str(HERE / ("deployed.py" if is_called else "planted.py")), *flags])
    line = ["--provider", "openai", "--call", "twilio", "--call-path", "/ws"] if is_called else []
    return ["--target", "emulator", "--app", agent, *line]


def audit(options: argparse.Namespace, name: str) -> Audit:
    out = options.out / name
    out.mkdir(parents=True, exist_ok=True)
    command = [options.stoptest, "audit", "--seed", "1", "--format", "json", "--out", str(out), *app(name)]
    if options.parallel:
        command += ["-j", options.parallel]
    if name in deployed.BUGS:
        command += ["--against", str(options.out / BASELINE / "audit.json")]
    progress, finds, began = [], dict[str, int](), monotonic()
    with (
        (out / "audit.json").open("w") as report,
        subprocess.Popen(command, env=ENVIRONMENT, stdout=report, stderr=subprocess.PIPE, text=True) as child,
    ):
        cut = threading.Timer(options.cut_after or 0, child.send_signal, [signal.SIGINT])
        for line in child.stderr or []:
            progress.append(line)
            if line.startswith(FOUND):
                if options.cut_after and name in planted_bugs.BUGS and not finds:
                    cut.start()
                finds.setdefault(line, round(monotonic() - began))
        cut.cancel()
    (out / "audit.log").write_text("".join(progress))
    printed = (out / "audit.json").read_text()
    if not printed:
        sys.exit(f"{name}: the audit exited with {child.returncode}, and no report\n{''.join(progress)}")
    return Audit(child.returncode, json.loads(printed), finds)


def replay(options: argparse.Namespace, fault: Fault, out: Path, agent: list[str]) -> int:
    """The exit code of the fault's saved scenario, run with the seed that the audit gives for it."""
    suggested = shlex.split(fault["command"])
    seed = suggested[suggested.index("--seed") + 1]
    command = [options.stoptest, "run", "--scenario", fault["scenario"], "-n", "1", "--seed", seed]
    command += ["--out", str(out), *agent]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=False).returncode


def closest(faults: list[Fault], bug: Bug) -> Fault | None:
    of_its_kinds = [fault for fault in faults if fault["kind"] in bug.kinds and fault["state"] == "new"]
    return min(of_its_kinds, key=lambda fault: abs(len(fault["disturbances"]) - bug.needs), default=None)


def yes(holds: bool) -> str:
    return "yes" if holds else "**no**"


def measure(options: argparse.Namespace, name: str) -> tuple[bool, list[object]]:
    """Whether the audit got this agent right, and its row."""
    with options.turns:
        result = audit(options, name)
    faults = len(result.report["faults"])
    if name == CORRECT:
        is_clean = result.exit_code == 0 and not result.harms()
        verdict = "no harm" if is_clean else f"**exit {result.exit_code}**"
        return is_clean, [name, "", verdict, "", "", "", faults, "", "", *result.extent()]

    bug = BUGS[name]
    fault = closest(result.report["faults"], bug)
    if fault is None:
        return False, [name, bug.needs, yes(False), "", "", "", faults, "", "", *result.extent()]

    with ThreadPoolExecutor() as pool:
        on = pool.submit(replay, options, fault, options.out / name / "on", app(name))
        off = pool.submit(replay, options, fault, options.out / name / "off", app(name, is_mended=True))
    fails_again, passes_when_off = on.result() == 1, off.result() == 0
    is_minimal = len(fault["disturbances"]) == bug.needs
    disturbances = " + ".join(fault["disturbances"]) or "none"
    return is_minimal and fails_again and passes_when_off, [
        name,
        bug.needs,
        f"`{fault['kind']}`",
        result.seconds_to(fault),
        fault["first_session"],
        disturbances if is_minimal else f"**{disturbances}**",
        faults,
        yes(fails_again),
        yes(passes_when_off),
        *result.extent(),
    ]


def print_row(cells: list[Any]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def passes(options: argparse.Namespace, name: str) -> bool:
    is_right, row = measure(options, name)
    print_row(row)
    return is_right


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stoptest", metavar="STOPTEST")
    parser.add_argument("names", metavar="BUG", nargs="*", help=f"a bug, or `{CORRECT}` (default: all)")
    parser.add_argument("-j", "--parallel", metavar="N", help="the most sessions at once in an audit")
    parser.add_argument("--audits", metavar="N", type=int, default=1, help="how many audits at once")
    parser.add_argument("--out", metavar="DIR", type=Path, help="keep the results here")
    parser.add_argument(
        "--cut-after", metavar="SECONDS", type=float, help="end an audit this long after its first find"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - {CORRECT, *BUGS}:
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    return options


def main() -> int:
    options = parse_options()
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    # The spare threads replay faults while the next audits run.
    options.turns = threading.Semaphore(options.audits)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2 * options.audits) as pool:
        options.out = options.out or Path(scratch)
        names = options.names or [CORRECT, *BUGS]
        if deployed.BUGS.keys() & names:
            audit(options, BASELINE)
        results = list(pool.map(partial(passes, options), names))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
