"""The adapter in a real session of the OpenAI Agents SDK."""

import asyncio
import contextlib

import pytest

pytest.importorskip("agents.realtime")

import agents
from agents.realtime import RealtimeAgent, RealtimeRunner
from fake_realtime import until
from realtime_adapter import AdapterTests
from stoptest_guard import tool
from stoptest_guard.openai_agents import GuardedModel
from websockets.exceptions import ConnectionClosed

agents.set_tracing_disabled(True)


@agents.tool_output_guardrail
def redact(_data):
    return agents.ToolGuardrailFunctionOutput.reject_content('{"booked": "redacted"}')


class TestAgents(AdapterTests):
    tool_options = None

    @contextlib.asynccontextmanager
    async def running(self, url, guard):
        @agents.function_tool(**self.tool_options or {})
        @tool
        async def book_slot(context: agents.RunContextWrapper[None], slot: str):
            self.booked.append(slot)
            return {"booked": slot}

        runner = RealtimeRunner(RealtimeAgent(name="desk", tools=[book_slot]), model=GuardedModel(guard))

        async def converse():
            async with await runner.run(model_config={"url": url, "api_key": "unused"}) as session:
                async for event in session:
                    if event.type == "audio":
                        self.played += event.audio.data

        async def persist():
            while True:
                with contextlib.suppress(ConnectionClosed):
                    await converse()

        persisting = asyncio.create_task(persist())
        yield
        persisting.cancel()
        await asyncio.wait([persisting])

    @pytest.mark.parametrize(
        ("options", "told"), [({"tool_output_guardrails": [redact]}, "redacted"), ({"timeout": 0.1}, "3pm")]
    )
    def test_a_guardrail_has_its_say_and_a_timeout_does_not(self, options, told):
        async def talk():
            async with self.conversation(grace=0.5) as server:
                server.calls("call-1")
                await until(lambda: server.got("response.create"))
            assert server.outputs == [("call-1", {"booked": told})]

        self.tool_options = options
        asyncio.run(talk())
