"""The `stoptest` fixture. pytest finds this module by its entry point."""

from pathlib import Path

import pytest

from stoptest._runner import Runner


@pytest.fixture
def stoptest(tmp_path: Path) -> Runner:
    """Runs scenarios and audits on your voice agent, and keeps their results under `tmp_path`."""
    return Runner(tmp_path)
