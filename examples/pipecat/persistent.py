"""Pipecat's services, made to outlast a dropped connection. As they are, the caller hears no more."""

import asyncio
import contextlib

from google.genai import errors, types
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from websockets.exceptions import ConnectionClosed

# A session cannot be resumed for a second or two after its connection ends, and sometimes not at all.
RESUME_TRIES = 5
CONNECT_TRIES = 6


class PersistentGemini(GeminiLiveLLMService):
    async def _handle_connection_error(self, error: Exception) -> bool:
        """Says to reconnect. Pipecat gives up when three connections in a row are short-lived."""
        print("the model's connection ended:", error)
        return True

    async def _connection_task_handler(self, config: types.LiveConnectConfig) -> None:
        """Pipecat tries only once to resume."""
        for _ in range(RESUME_TRIES):
            try:
                await super()._connection_task_handler(config)
                return
            except errors.APIError as error:
                print("could not connect:", error)
        self._session_resumption_handle = None
        config.session_resumption = types.SessionResumptionConfig()
        await super()._connection_task_handler(config)


class PersistentOpenAI(OpenAIRealtimeLLMService):
    async def _receive_task_handler(self) -> None:
        """Pipecat does not reconnect to OpenAI at all."""
        with contextlib.suppress(ConnectionClosed):
            await super()._receive_task_handler()  # type: ignore[no-untyped-call]
        if not self._disconnecting:
            self.create_task(self.start_again())

    async def start_again(self) -> None:
        for tries in range(1, CONNECT_TRIES + 1):
            await asyncio.sleep(0.25 * tries)
            await self.reset_conversation()  # type: ignore[no-untyped-call]
            if self._websocket:
                return
