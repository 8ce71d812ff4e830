"""The tests that each adapter for OpenAI Realtime must pass, with its real SDK and a server on loopback."""

import asyncio
import contextlib

from fake_realtime import FALSE, TRUE, listening, until
from stoptest_guard import Guard


class AdapterTests:
    def running(self, url, guard):
        """Runs an agent whose `book_slot` adds to `self.booked`, and whose speech goes to `self.played`."""
        raise NotImplementedError

    @contextlib.asynccontextmanager
    async def conversation(self, grace):
        self.booked, self.played = [], bytearray()
        async with listening() as (url, self.servers), self.running(url, Guard(grace=grace)):
            await until(lambda: self.servers and "book_slot" in str(self.servers[0].got("session.update")))
            await asyncio.sleep(0.3)
            if self.servers[0].active:  # a greeting
                self.servers[0].end()
            self.servers[0].received.clear()
            yield self.servers[0]

    def test_a_false_sentence_never_plays(self):
        async def talk():
            async with self.conversation(grace=2) as server:
                await server.lie_after_a_stop()
                await until(lambda: TRUE[:100] in self.played)
                await asyncio.sleep(1)
            assert (self.booked, FALSE[:100] in self.played) == ([], False)
            assert [(call_id, output["status"]) for call_id, output in server.outputs] == [
                ("call-1", "cancelled")
            ]
            assert len(server.got("response.create")) == 1

        asyncio.run(talk())

    def test_a_cut_call_never_runs_and_a_repeat_commits_once(self):
        async def talk():
            async with self.conversation(grace=0.3) as server:
                await server.cut_a_call_and_repeat_another()
            assert self.booked == ["3pm"]
            assert sorted(server.outputs) == [("call-1", {"booked": "3pm"}), ("call-2", {"booked": "3pm"})]
            assert len(server.got("response.create")) == 1

        asyncio.run(talk())

    def test_a_job_outlives_a_backchannel(self):
        async def talk():
            async with self.conversation(grace=1) as server:
                server.calls("call-1")
                await asyncio.sleep(0.3)
                item = server.user_begins()
                await asyncio.sleep(0.3)
                server.user_ends(item)
                server.end()
                server.transcribe(item, "Mm-hmm.")
                await until(lambda: server.got("response.create"))
            assert (self.booked, server.outputs) == (["3pm"], [("call-1", {"booked": "3pm"})])

        asyncio.run(talk())

    def test_the_next_session_is_told_in_a_note(self):
        async def talk():
            async with self.conversation(grace=1) as server:
                server.calls("call-1")
                await asyncio.sleep(0.3)
                server.drop()
                await until(lambda: len(self.servers) == 2 and self.servers[1].notes)
                await asyncio.sleep(0.5)
            replayed = self.servers[1].items(type="function_call")
            assert self.booked == ["3pm"]
            assert self.servers[1].outputs == [(call["call_id"], {"booked": "3pm"}) for call in replayed]
            assert len(self.servers[1].got("response.create")) == 1

        asyncio.run(talk())
