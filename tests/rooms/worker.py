"""The example's worker as a cascade, on the plugins that $EAR, $MIND and $VOICE name."""

import os

from livekit.agents import AgentServer, AgentSession, JobContext, cli, inference
from livekit.plugins import anthropic, cartesia, deepgram, elevenlabs, google, openai

from agent import FrontDesk

EARS = {
    "deepgram": deepgram.STT,
    "flux": deepgram.STTv2,
    "openai": lambda: openai.STT(model="gpt-4o-transcribe", use_realtime=False),
    "inference": lambda: inference.STT("deepgram/nova-3"),
}
MINDS = {
    "completions": openai.LLM,
    "responses": openai.responses.LLM,
    "anthropic": anthropic.LLM,
    "gemini": google.LLM,
    "inference": lambda: inference.LLM("openai/gpt-4.1-mini"),
}
VOICES = {
    "cartesia": cartesia.TTS,
    "elevenlabs": elevenlabs.TTS,
    "aura": deepgram.TTS,
    "openai": openai.TTS,
    "inference": lambda: inference.TTS("cartesia/sonic-3"),
}

server = AgentServer(num_idle_processes=1)


@server.rtc_session()
async def answer(ctx: JobContext) -> None:
    ear, mind, voice = EARS[os.environ["EAR"]], MINDS[os.environ["MIND"]], VOICES[os.environ["VOICE"]]
    session = AgentSession(stt=ear(), llm=mind(), tts=voice())
    await session.start(FrontDesk(), room=ctx.room)
    await session.generate_reply(instructions="Greet the caller.")


if __name__ == "__main__":
    cli.run_app(server)
