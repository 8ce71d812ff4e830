"""Parses every timeline under a folder and keeps nothing: the least that a script's own report would do."""

import json
import sys
from pathlib import Path

for timeline in Path(sys.argv[1]).rglob("*.jsonl"):
    for line in timeline.read_bytes().splitlines():
        json.loads(line)
