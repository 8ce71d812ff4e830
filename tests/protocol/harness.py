"""What the checks of both providers share: running stoptest, and reporting each check's problems."""

import argparse
import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

KEYED = ("OPENAI_", "GEMINI_", "GOOGLE_")


@dataclass
class BaseCheck:
    name: str
    binary: Path
    folder: Path
    problems: list[str] = field(default_factory=list)

    def require(self, holds: object, problem: str) -> None:
        if not holds and problem not in self.problems:
            self.problems.append(problem)

    async def finish(self, test: Awaitable[None], within_s: float) -> None:
        try:
            await asyncio.wait_for(test, within_s)
        except Exception as error:  # noqa: BLE001 (reported with its case)
            self.require(False, f"did not finish: {error!r}")

    @asynccontextmanager
    async def stoptest(self, *args: str, **env: str) -> AsyncIterator[asyncio.subprocess.Process]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(KEYED)}
        process = await asyncio.create_subprocess_exec(
            self.binary,
            *args,
            cwd=self.folder,
            env=inherited | env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


def report(checks: Sequence[BaseCheck]) -> None:
    for check in checks:
        print("FAIL" if check.problems else "ok  ", check.name)
        for problem in check.problems:
            print("     " + problem.replace("\n", "\n     "))


def binary_argument(description: str) -> Path:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("binary", type=Path, help="the path of the stoptest binary")
    path: Path = arguments.parse_args().binary.resolve()
    if not path.is_file():
        arguments.error(f"{path} is not a file; build it with `cargo build`")
    return path
