"""The services that $MODEL asks for: gemini, which is the default, openai or cascade."""

import os
from typing import Any

from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.deepgram.stt import DeepgramSTTService
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService
from pipecat.services.llm_service import LLMService
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService

PROMPT = "You answer the phone and book appointments. Keep your replies short."
VOICE = "71a7ad14-091c-4e8e-a314-022ece01c121"


def new_services(
    gemini: type[GeminiLiveLLMService] = GeminiLiveLLMService,
    openai: type[OpenAIRealtimeLLMService] = OpenAIRealtimeLLMService,
) -> tuple[list[FrameProcessor], LLMService[Any], list[FrameProcessor]]:
    """The recogniser, the model and the voice. A speech-to-speech model is all three."""
    match os.environ.get("MODEL"):
        case "cascade":
            stt = DeepgramSTTService(api_key=os.environ["DEEPGRAM_API_KEY"])
            llm = OpenAILLMService(settings=OpenAILLMService.Settings(system_instruction=PROMPT))
            voice = CartesiaTTSService.Settings(voice=VOICE)
            return [stt], llm, [CartesiaTTSService(api_key=os.environ["CARTESIA_API_KEY"], settings=voice)]
        case "openai":
            realtime = openai.Settings(model="gpt-realtime-2.1", system_instruction=PROMPT)
            return [], openai(api_key=os.environ["OPENAI_API_KEY"], settings=realtime), []
        case _:
            live = gemini.Settings(model="gemini-3.8-live", system_instruction=PROMPT)
            return [], gemini(api_key=os.environ["GOOGLE_API_KEY"], settings=live), []
