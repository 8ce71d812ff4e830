"""The session that $MODEL asks for: gemini, which is the default, openai or cascade."""

import os

from livekit.agents import AgentSession
from livekit.plugins import google, openai


def new_session() -> AgentSession[None]:
    match os.environ.get("MODEL"):
        case "cascade":
            return AgentSession(stt="deepgram/nova-3", llm="openai/gpt-4.1-mini", tts="cartesia/sonic-3")
        case "openai":
            return AgentSession(llm=openai.realtime.RealtimeModel(model="gpt-realtime-2.1"))
        case _:
            return AgentSession(llm=google.realtime.RealtimeModel(model="gemini-3.8-live"))
