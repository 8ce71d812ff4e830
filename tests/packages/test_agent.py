"""Both wheels together, as a user's own tests would use them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stoptest import Runner, RunResult

AGENT = [sys.executable, str(Path(__file__).with_name("agent.py"))]


def test_a_watched_tool_fails_c_by_itself_and_passes_under_the_guard(stoptest: Runner) -> None:
    def run(flags: list[str]) -> RunResult:
        return stoptest.run(AGENT + flags, scenario="C", seed=1, linger="0s", app_timeout="2m")

    # Side by side, since a session takes as long as its call.
    with ThreadPoolExecutor() as pool:
        naive, *guarded = pool.map(run, [[], ["--guarded"], ["--guarded", "--prepares"]])

    assert naive.exit_code == 1, naive.summary
    assert "commit_after_stop" in {finding.kind for finding in naive.findings}
    for result in guarded:
        result.assert_passed()
        assert result.json["sessions"][0]["commits_ms"] == []
