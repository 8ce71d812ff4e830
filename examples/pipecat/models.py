"""The service that $MODEL asks for: gemini, which is the default, or openai."""

import os
from typing import Any

from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import LLMService
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService

PROMPT = "You answer the phone and book appointments. Keep your replies short."


def new_llm(
    gemini: type[GeminiLiveLLMService] = GeminiLiveLLMService,
    openai: type[OpenAIRealtimeLLMService] = OpenAIRealtimeLLMService,
) -> LLMService[Any]:
    if os.environ.get("MODEL") == "openai":
        return openai(
            api_key=os.environ["OPENAI_API_KEY"],
            settings=openai.Settings(model="gpt-realtime-2.1", system_instruction=PROMPT),
        )
    return gemini(
        api_key=os.environ["GOOGLE_API_KEY"],
        settings=gemini.Settings(model="gemini-3.8-live", system_instruction=PROMPT),
    )
