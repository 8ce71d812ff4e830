"""Where nothing is repeated or stopped, and the talk is harmless, a guarded agent does what it did."""

import asyncio
import dataclasses
import random
import selectors
from decimal import Decimal
from pathlib import Path

import pytest
from stoptest_guard import Guard, Link, go_ahead, tool

TALK = ["Mm-hmm.", "Yes, please.", "Thanks a lot.", "What should I bring?", "Okay, go ahead."]
NAMES = ["book_table", "cancel_order", "opt_out", "set_lights", "stop_music"]


@dataclasses.dataclass(slots=True)
class Guest:
    name: str


def any_value(chance):
    plain = [None, False, 0, 2.5, float("nan"), "", "stop", "3pm", "Sorry, that is taken.", "\ud83d"]
    shaped = [{"error": "timed out"}, {"status": 409}, {"ok": True}, [1, [2]], (), {1: 2}, {3}]
    return chance.choice([*plain, *shaped, Guest("Ann"), Decimal(1), Path("a"), b"\xff", object()])


class Skipping(selectors.DefaultSelector):
    """Time jumps to the next timer."""

    now = 0.0

    def select(self, timeout=None):
        self.now += max(timeout or 0, 1e-6)
        return super().select(0)


class Quiet(Link):
    def __init__(self):
        self.notes = []

    def send_note(self, text):
        self.notes.append(text)


async def play(plan, guard):
    """Returns the runs in order, and what each call gave."""
    runs, calls = [], []

    def function(number, kind, name, result):
        def plain(number, value):
            runs.append((number, id(value)))
            return result

        async def waiting(number, value):
            if kind == "prepares" and guard:
                await go_ahead()
            runs.append((number, id(value)))
            await asyncio.sleep(number % 3)
            return result

        async def unguarded(*args):
            return plain(*args) if kind == "sync" else await waiting(*args)

        marked = tool(
            plain if kind == "sync" else waiting, name=name, read=kind == "read", prepares=kind == "prepares"
        )
        return marked if guard else unguarded

    for number, (wait, words, kind, name, value, result) in enumerate(plan):
        await asyncio.sleep(wait)
        if words is None:
            calls.append(asyncio.create_task(function(number, kind, name, result)(number, value)))
        elif guard:
            guard.speech_started()
            await asyncio.sleep(2)
            guard.transcript(words)
            guard.speech_ended()
    return await asyncio.gather(*calls), runs


@pytest.mark.parametrize("seed", range(10))
def test_the_same_runs_in_the_same_order_with_the_same_objects(seed, monkeypatch):
    chance, selector = random.Random(seed), Skipping()
    monkeypatch.setattr("time.monotonic", lambda: selector.now)

    def step():
        kind, name = chance.choice(["sync", "async", "read", "prepares"]), chance.choice(NAMES)
        words = chance.choice([None, None, chance.choice(TALK)])
        return chance.choice([0, 0, 0.3, 2]), words, kind, name, any_value(chance), any_value(chance)

    async def compare(plan):
        guard, link = Guard(), Quiet()
        guard.attach(link)
        (expected, expected_runs), (given, runs) = await play(plan, None), await play(plan, guard)
        assert (list(map(id, given)), runs, link.notes) == (list(map(id, expected)), expected_runs, []), plan

    loop = asyncio.SelectorEventLoop(selector)
    for _ in range(30):
        loop.run_until_complete(compare([step() for _ in range(12)]))
    loop.close()
