"""Pipecat's Gemini service, made to outlast a dropped connection."""

from google.genai import errors, types
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService

import desk


class PersistentGemini(GeminiLiveLLMService):
    async def _handle_connection_error(self, error: Exception) -> bool:
        """Says to reconnect. Pipecat gives up when three connections in a row are short-lived."""
        print("the model's connection ended:", error)
        return True

    async def _connection_task_handler(self, config: types.LiveConnectConfig) -> None:
        """Pipecat tries once to resume, and the caller hears nothing more if that is refused."""
        for _ in range(desk.RESUME_TRIES):
            try:
                await super()._connection_task_handler(config)
                return
            except errors.APIError as error:
                print("could not connect:", error)
        self._session_resumption_handle = None
        config.session_resumption = types.SessionResumptionConfig()
        await super()._connection_task_handler(config)
