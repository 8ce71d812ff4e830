"""The adapter on the openai SDK."""

import asyncio
import base64
import contextlib

import pytest

pytest.importorskip("openai.resources.realtime")

from fake_realtime import until
from openai import AsyncOpenAI
from realtime_adapter import AdapterTests
from stoptest_guard import tool
from stoptest_guard.openai import connect


class TestOpenAI(AdapterTests):
    @contextlib.asynccontextmanager
    async def running(self, url, guard):
        @tool
        async def book_slot(slot):
            self.booked.append(slot)
            return {"booked": slot}

        client = AsyncOpenAI(api_key="unused", base_url=url.replace("ws:", "http:"))
        options = {"model": "gpt-realtime-2.1", "on_reconnecting": lambda _: None, "initial_delay": 0.01}
        session = {"type": "realtime", "tools": [{"type": "function", "name": "book_slot"}]}

        def on_created(_event):
            return connection.session.update(session=session)

        async with connect(guard, client, [book_slot], **options) as connection:
            connection.on("session.created", on_created)
            connection.on(
                "response.output_audio.delta", lambda e: self.played.extend(base64.b64decode(e.delta))
            )
            listening = asyncio.create_task(connection.dispatch_events())
            yield
        await listening

    @pytest.mark.parametrize("call", [{"arguments": "{"}, {"arguments": "[1]"}, {"name": "made_up"}])
    def test_a_bad_call_gets_an_error(self, call):
        async def talk():
            async with self.conversation(grace=0) as server:
                server.calls("call-1", **call)
                await until(lambda: server.got("response.create"))
            assert (self.booked, list(server.outputs[0][1])) == ([], ["error"])

        asyncio.run(talk())
