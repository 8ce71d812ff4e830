"""The guard on Pipecat's `GeminiLiveLLMService` and `OpenAIRealtimeLLMService`."""

from typing import Any

from pipecat.frames.frames import Frame, VADUserStartedSpeakingFrame, VADUserStoppedSpeakingFrame
from pipecat.services.llm_service import LLMService

from stoptest_guard._guard import Guard, current_guard
from stoptest_guard._hooks import is_a
from stoptest_guard._pipecat.tools import PipecatLink

__all__ = ["attach"]


def attach(guard: Guard, llm: LLMService[Any]) -> None:
    """Guards the marked tools of `llm`, over its reconnects too. Call it before the pipeline starts.

    The model's speech leaves `llm` only when it is fit to play, and an `InterruptionFrame` clears what
    the output transport has queued.
    """
    if not isinstance(guard, Guard):
        raise TypeError(f"attach() takes a Guard, not {guard!r}")
    if hasattr(llm, "stoptest_guard"):
        raise RuntimeError("attach a guard once, and before the pipeline starts")
    _hook(guard, llm)

    def on_frame(_llm: LLMService[Any], frame: Frame) -> None:
        is_voice = isinstance(frame, VADUserStartedSpeakingFrame | VADUserStoppedSpeakingFrame)
        if is_voice and isinstance(guard._link, PipecatLink):
            guard._link.on_pipecats_voice(speaking=isinstance(frame, VADUserStartedSpeakingFrame))

    vars(llm)["stoptest_guard"] = guard
    llm.add_event_handler("on_before_process_frame", on_frame)
    current_guard.set(guard)


def _hook(guard: Guard, llm: Any) -> None:
    if is_a(llm, "pipecat.services.google.gemini_live.llm", "GeminiLiveLLMService"):
        from stoptest_guard._pipecat import gemini

        gemini.hook(guard, llm)
    elif is_a(llm, "pipecat.services.openai.realtime.llm", "OpenAIRealtimeLLMService"):
        from stoptest_guard._pipecat import openai

        openai.hook(guard, llm)
    else:
        raise TypeError(f"attach() takes a GeminiLiveLLMService or an OpenAIRealtimeLLMService, not {llm!r}")
