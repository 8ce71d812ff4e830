"""The adapter in a real `AgentSession` on LiveKit's OpenAI model."""

import asyncio
import contextlib

import pytest

pytest.importorskip("livekit.plugins.openai")

import aiohttp
from livekit.agents import Agent, AgentSession, function_tool, llm
from livekit.agents.voice import io
from livekit.plugins.openai.realtime import RealtimeModel
from realtime_adapter import AdapterTests
from stoptest_guard import tool
from stoptest_guard.livekit import attach


class Speaker(io.AudioOutput):
    def __init__(self, played):
        super().__init__(label="recording", capabilities=io.AudioOutputCapabilities(pause=False))
        self.played = played
        self.is_open = False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.is_open = True
        self.played += bytes(frame.data)

    def flush(self):
        super().flush()
        if self.is_open:
            self.on_playback_finished(playback_position=0.5, interrupted=False)
        self.is_open = False

    def clear_buffer(self):
        pass


class TestLiveKit(AdapterTests):
    @contextlib.asynccontextmanager
    async def running(self, url, guard):
        @function_tool
        @tool
        async def book_slot(slot: str):
            """Books a slot."""
            self.booked.append(slot)
            return {"booked": slot}

        async with aiohttp.ClientSession() as http:
            model = RealtimeModel(api_key="unused", base_url=url, http_session=http)
            session = AgentSession(llm=model, vad=None, turn_handling={"turn_detection": "realtime_llm"})
            session.output.audio = Speaker(self.played)
            attach(guard, session)
            self.agent = Agent(instructions="Book.", tools=[book_slot])
            await session.start(self.agent, record=False)
            try:
                yield
            finally:
                await session.aclose()

    def test_a_new_history_does_not_delete_what_the_guard_told(self):
        async def talk():
            async with self.conversation(grace=2) as server:
                await server.lie_after_a_stop()
                await asyncio.sleep(0.5)
                told = {item["id"] for item in server.items()}
                kept = [item for item in self.agent.chat_ctx.items if item.id not in told]
                await self.agent.update_chat_ctx(llm.ChatContext(kept))
            deleted = {event["item_id"] for event in server.got("conversation.item.delete")}
            assert (len(told), told & deleted, len(server.outputs)) == (2, set(), 1)

        asyncio.run(talk())
