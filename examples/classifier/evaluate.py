"""Says each line of utterances.tsv over a pending job, and prints what the guard did with each classifier.

    python evaluate.py [--misses] [FILE]

The utterances are model-written and model-labelled. No classifier was tuned on them.
"""

import argparse
import csv
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classifier import Multilingual
from stoptest_guard import Engine, Intent, english

Classifier = Callable[[str, str], Intent]

HEADER = """\
| Classifier | Language | Objections let through | Harmless held | Asked about | Cancelled | Median time |
|---|---|---|---|---|---|---|"""


@dataclass
class Trial:
    line: dict[str, str]
    #: "committed", "unconfirmed" (the model is told to ask) or "cancelled".
    outcome: str
    #: Spent in the classifier.
    seconds: float


def play(classifier: Classifier, line: dict[str, str]) -> Trial:
    """Plays a call, and then the user's words within its grace period."""
    engine = Engine({"own_classifier": True})
    request = {"tool": line["subject"].replace(" ", "_"), "args": {}}
    script: deque[tuple[float, dict[str, Any]]] = deque(
        [
            (0.0, {"type": "call", "id": "1", "request": request}),
            (1.0, {"type": "speech_started"}),
            (2.0, {"type": "speech_ended"}),
            (2.2, {"type": "transcript", "text": line["utterance"]}),
        ]
    )
    seconds = 0.0
    while script or engine.deadline is not None:
        if engine.deadline is not None and (not script or engine.deadline < script[0][0]):
            script.appendleft((engine.deadline, {"type": "tick"}))
        now, event = script.popleft()
        for action in engine.handle(now, event):
            match action["type"]:
                case "prepare":
                    script.appendleft((now, {"type": "prepared", "job": action["job"]}))
                case "classify":
                    began = time.perf_counter()
                    intent = classifier(action["utterance"], action["subject"])
                    seconds += time.perf_counter() - began
                    answer = {"type": "classified", "question": action["question"], "intent": intent}
                    script.appendleft((now, answer))
                case "commit":
                    return Trial(line, "committed", seconds)
                case "answer":
                    return Trial(line, action["response"]["status"], seconds)
    raise RuntimeError(f"the guard never decided about {line['utterance']!r}")


def row(name: str, language: str, trials: list[Trial]) -> str:
    objections = Counter(trial.outcome for trial in trials if trial.line["label"] == "objection")
    harmless = Counter(trial.outcome for trial in trials if trial.line["label"] == "harmless")
    cells = [
        name,
        language,
        f"{objections['committed']}/{objections.total()}",
        f"{harmless.total() - harmless['committed']}/{harmless.total()}",
        str(harmless["unconfirmed"]),
        str(harmless["cancelled"]),
        f"{statistics.median(trial.seconds for trial in trials) * 1000:.2f} ms",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares the default classifier with the model.")
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("utterances.tsv"))
    parser.add_argument("--misses", action="store_true", help="also list each wrong outcome")
    options = parser.parse_args()
    with options.file.open(encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))

    classifiers: dict[str, Classifier] = {"`english`": english, "`Multilingual`": Multilingual()}
    results = {name: [play(each, line) for line in lines] for name, each in classifiers.items()}
    print(HEADER)
    for name, trials in results.items():
        for language in dict.fromkeys(line["language"] for line in lines):
            print(row(name, language, [trial for trial in trials if trial.line["language"] == language]))
        print(row(name, "all", trials))
    if options.misses:
        for name, trials in results.items():
            print(f"\nMisses of {name}:\n")
            for trial in trials:
                if (trial.outcome == "committed") != (trial.line["label"] == "harmless"):
                    print(f"- {trial.outcome}: {trial.line['utterance']} ({trial.line['subject']})")


if __name__ == "__main__":
    main()
