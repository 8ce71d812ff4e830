"""Checks stoptest's wire format against Google's own protobuf definitions (v1beta).

stoptest's client and its emulator share their types, so their agreement proves nothing. Here a
proxy between the two parses every frame with unknown fields refused, and a scripted server sends
the client what Google's serialiser writes. Everything stays on loopback.

Vertex AI's Live messages have no published protobuf, and `thinkingLevel` is newer than the Gemini
API's. Those frames must also pass the official SDK's types and its converter for Vertex.

Usage: python check.py PATH_TO_STOPTEST
"""

import asyncio
import sys
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gemini_frames import Client, Message, parse, parse_as_sdk
from gemini_proxy import CASES, through_proxy
from gemini_run import Check
from gemini_script import DIALECTS, against_script, unsent_fields
from google.protobuf import json_format
from harness import binary_argument, report

# Only a guard against a hang. The longest case plays for about 20 s.
GIVE_UP_AFTER_S = 80


async def of_the_check(check: Check, _: None) -> None:
    """A parser that took anything, or a script with gaps, would make the rest pass for nothing."""
    for kind, frame in [
        (Client, '{"setup": {"model": "m", "nonsense": 1}}'),
        (Client, '{"toolResponse": {"functionResponses": [{"scheduling": "INTERRUPTED"}]}}'),
        (Message, '{"serverContent": {"nonsense": true}}'),
    ]:
        with suppress(json_format.ParseError):
            parse(kind, frame)
            check.require(False, f"the parser took {frame}")
    for frame in [
        '{"setup": {"nonsense": 1}}',
        '{"setup": {"generationConfig": {"thinkingConfig": {"thinkingLevel": "SOME"}}}}',
        '{"setup": {"tools": [{"fileSearch": {}}]}}',
    ]:
        with suppress(ValueError, UserWarning):
            parse_as_sdk(frame, vertex=True)
            check.require(False, f"the SDK took {frame} for Vertex")
    for path in unsent_fields():
        check.require(False, f"the script never sends {path}")


async def main(binary: Path) -> int:
    async def attempt(name: str, test: Callable[[Check, Any], Awaitable[None]], given: object) -> Check:
        with tempfile.TemporaryDirectory() as folder:
            check = Check(name, binary, Path(folder))
            await check.finish(test(check, given), GIVE_UP_AFTER_S)
            return check

    checks = await asyncio.gather(
        attempt("the check itself", of_the_check, None),
        *(attempt(f"proxy: {name}", through_proxy, case) for name, case in CASES.items()),
        *(attempt(f"script: {name}", against_script, dialect) for name, dialect in DIALECTS.items()),
    )
    report(checks)
    totals = sum((check.counts for check in checks), Counter[str]())
    print(", ".join(f"{count} {what}" for what, count in sorted(totals.items())))
    return int(any(check.problems for check in checks))


if __name__ == "__main__":
    path = binary_argument("Check stoptest against Google's protobuf definitions.")
    sys.exit(asyncio.run(main(path)))
