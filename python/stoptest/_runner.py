"""Runs the `stoptest` command, and reads its results."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]
Command = str | Sequence[StrPath]

BAD_USAGE = 2
# Flags that take no value, so that `False` leaves them out.
SWITCHES = {"app_mic", "save_audio", "backend_remote", "no_sandbox"}
# Flags that come once for each value. The others take a list with commas.
REPEATED = {"vary", "backend", "allow"}
# What `report` must be told to judge as the run did.
JUDGING = {"fail_on", "reaction", "objection_window", "patience"}


class UsageError(Exception):
    """The command refused its flags or files, or left no results. Nothing is known of the agent."""


@dataclass(frozen=True)
class Finding:
    """One kind of finding in one session."""

    kind: str
    harm: bool
    excused: bool
    remedy: str
    evidence: list[dict[str, Any]] = field(repr=False)
    scenario: str
    timeline: Path


@dataclass(frozen=True)
class Fault:
    """A fault that an audit found. `scenario` is the file that shows it under `run`."""

    kind: str
    harm: bool
    tool: str | None
    disturbances: list[Any]
    scenario: str
    reproduced: int
    tries: int
    remedy: str
    #: "known" if the audit that `against` names had it, and otherwise "new".
    state: str


@dataclass(frozen=True)
class _Result:
    #: Never true of what could not be judged.
    passed: bool
    exit_code: int
    folder: Path
    summary: str = field(repr=False)
    json: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def assert_passed(self) -> None:
        """Raises `AssertionError`, with the summary, unless it passed."""
        __tracebackhide__ = True
        if not self.passed:
            verdict = "failed" if self.exit_code == 1 else "was inconclusive"
            heading = f"stoptest {verdict} (exit code {self.exit_code}). Results: {self.folder}"
            raise AssertionError(f"{heading}\n\n{self.summary}")


@dataclass(frozen=True)
class RunResult(_Result):
    """What `stoptest run` found. `json` is that of `stoptest report`."""

    findings: list[Finding]


@dataclass(frozen=True)
class AuditResult(_Result):
    """What `stoptest audit` found."""

    faults: list[Fault]


class Runner:
    """Runs the command, with its results under `out`.

    `app` is a line for the shell, or a list such as `[sys.executable, "agent.py"]`. It runs in `cwd`, with
    `env` added to the environment. Any other option is a flag: `stop_after="2s"` is `--stop-after=2s`.
    """

    def __init__(self, out: StrPath, *, binary: StrPath | None = None) -> None:
        self.out = Path(out).absolute()
        self.binary = Path(binary or find_binary())

    def run(
        self,
        app: Command,
        scenario: StrPath | Sequence[StrPath] = "C",
        *,
        n: int = 1,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        **options: object,
    ) -> RunResult:
        """Plays `scenario` on the emulator, unless given a `target` or an `endpoint`.

        It passes if the gate does, which by default is `harm`, and every session was conclusive.
        """
        if not options.get("target") and not options.get("endpoint"):
            options["target"] = "emulator"
        options["fail_on"] = options.get("fail_on") or "harm"
        ran, folder = self._play("run", app, {"scenario": scenario, "n": n, **options}, cwd, env)

        judging = {name: value for name, value in options.items() if name in JUDGING}
        judged = self._call(["report", str(folder), "--format=json", *_flags(judging)])
        if not judged.stdout:
            raise UsageError(ran.stderr + judged.stderr)
        report = json.loads(judged.stdout)
        is_conclusive = all(session["status"] == "complete" for session in report["sessions"])
        passed = ran.returncode == 0 and is_conclusive
        return RunResult(passed, ran.returncode, folder, ran.stdout or ran.stderr, report, _findings(report))

    def audit(
        self,
        app: Command,
        *,
        budget: str | float | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        **options: object,
    ) -> AuditResult:
        """Searches for faults on the emulator. `budget` is a time such as "3m", or seconds."""
        ran, folder = self._play("audit", app, {"budget": budget, **options}, cwd, env)
        if not (folder / "audit.json").exists():
            raise UsageError(ran.stderr)
        audit = json.loads((folder / "audit.json").read_text(encoding="utf-8"))
        # A later release may say more of a fault.
        faults = [Fault(*(fault[each.name] for each in fields(Fault))) for fault in audit["faults"]]
        return AuditResult(ran.returncode == 0, ran.returncode, folder, ran.stdout, audit, faults)

    def _play(
        self,
        subcommand: str,
        app: Command,
        options: dict[str, object],
        cwd: StrPath | None,
        env: Mapping[str, str] | None,
    ) -> tuple[subprocess.CompletedProcess[str], Path]:
        """Returns the finished command, and the dated folder that it made."""
        self.out.mkdir(parents=True, exist_ok=True)
        out = Path(tempfile.mkdtemp(prefix=f"{subcommand}-", dir=self.out))
        ran = self._call([subcommand, *_flags({"app": _shell_line(app), "out": out, **options})], cwd, env)
        folder = next(filter(Path.is_dir, out.iterdir()), None)
        # Not a result: a test that expects a failure would pass on a mistyped flag.
        if ran.returncode == BAD_USAGE or folder is None:
            raise UsageError(ran.stderr)
        return ran, folder

    def _call(
        self, args: list[str], cwd: StrPath | None = None, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        with subprocess.Popen(
            [self.binary, *args],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                stdout, stderr = process.communicate()
            except BaseException:
                # As on a test's timeout. If it were killed, it could not end its agents.
                process.terminate()
                process.communicate()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def find_binary() -> Path:
    """The command that was installed with this package, or else the one on the `PATH`."""
    # Here, since it is slow to import and an agent that only takes `watch` does not need it.
    from importlib import metadata

    for distribution in metadata.distributions(name="stoptest"):
        for file in distribution.files or []:
            path = Path(file.locate())
            if file.name in ("stoptest", "stoptest.exe") and path.is_file():
                return path.resolve()
    on_path = shutil.which("stoptest")
    if on_path is None:
        raise UsageError("the stoptest command was not installed with this package, and is not on the PATH")
    return Path(on_path)


def _shell_line(app: Command) -> str:
    # With no --app, the command would test an app of its own, and could pass.
    if not app:
        raise UsageError(f"`app` is {app!r}; give the command that starts your agent")
    if isinstance(app, str):
        return app
    words = [os.fspath(word) for word in app]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or (value is False and name in SWITCHES):
            continue
        if isinstance(value, bool):
            flags.append(flag if value else f"{flag}=false")
        elif not isinstance(value, list | tuple):
            flags.append(f"{flag}={value}")
        elif name in REPEATED:
            flags.extend(f"{flag}={each}" for each in value)
        else:
            flags.append(f"{flag}={','.join(map(str, value))}")
    return flags


def _findings(report: dict[str, Any]) -> list[Finding]:
    return [
        Finding(
            kind=finding["kind"],
            harm=finding["harm"],
            excused=finding["excused"],
            remedy=finding["remedy"],
            evidence=finding["evidence"],
            scenario=session["scenario"],
            timeline=Path(session["file"]),
        )
        for session in report["sessions"]
        for finding in session["findings"]
    ]
