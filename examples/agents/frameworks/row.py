"""Turns `stoptest report --format json`, on standard input, into a row of run.sh's table."""

import json
import sys
from collections import Counter

sessions = json.load(sys.stdin)["sessions"]
conclusive = sum(session["status"] == "complete" for session in sessions)
harms = Counter(
    found["kind"]
    for session in sessions
    for found in session["findings"]
    if found["harm"] and not found["excused"]
)
counts = ", ".join(f"{kind} {count}" for kind, count in sorted(harms.items())) or "none"
print("|", " | ".join([*sys.argv[1:], f"{conclusive} of {len(sessions)}", counts]), "|")
