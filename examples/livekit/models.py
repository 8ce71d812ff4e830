"""The session that $MODEL asks for: gemini, which is the default, or openai."""

import os

from livekit.agents import AgentSession
from livekit.plugins import google, openai


def new_session() -> AgentSession[None]:
    if os.environ.get("MODEL") == "openai":
        return AgentSession(llm=openai.realtime.RealtimeModel(model="gpt-realtime-2.1"))
    return AgentSession(llm=google.realtime.RealtimeModel(model="gemini-3.8-live"))
