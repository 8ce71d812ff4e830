"""Pipecat's `GeminiLiveLLMService` under the guard."""

import contextlib
from collections.abc import AsyncIterator

from google.genai import live, types
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService

from stoptest_guard._framework import FrameworkConnection
from stoptest_guard._guard import Guard
from stoptest_guard._hooks import missing_hook
from stoptest_guard._pipecat.tools import TESTED, PipecatLink


def hook(guard: Guard, llm: GeminiLiveLLMService) -> None:
    if not hasattr(llm, "_client") or not hasattr(llm, "_connection_task"):
        raise missing_hook("GeminiLiveLLMService._client and ._connection_task", "pipecat-ai", TESTED)
    if llm._connection_task:
        raise RuntimeError("attach the guard before the pipeline starts")
    sdk = llm._client.aio.live
    connect_unguarded = sdk.connect

    # Pipecat has no frame for the server's voice activity, its cancellations or a lost connection.
    @contextlib.asynccontextmanager
    async def connect(*, model: str, config: types.LiveConnectConfig) -> AsyncIterator[live.AsyncSession]:
        async with connect_unguarded(model=model, config=config) as session:
            with _Connection(guard, session, model, config).attached() as guarded:
                yield guarded

    vars(sdk)["connect"] = connect


class _Connection(FrameworkConnection, PipecatLink):
    def on_pipecats_voice(self, speaking: bool) -> None:
        self.on_voice("pipecat", speaking)
