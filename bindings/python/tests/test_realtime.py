"""What all adapters for OpenAI Realtime share, between a scripted server and an app that records."""

import asyncio
import base64
import contextlib
import json

import pytest
from fake_realtime import FALSE, TRUE, Server, until
from stoptest_guard import Call, Guard, Tool
from stoptest_guard._realtime.connection import Connection

STARTED = "input_audio_buffer.speech_started"


class App(Connection):
    """Has the guard run `book_slot`, and keeps any other call for itself."""

    def __init__(self, guard):
        super().__init__(guard)
        self.server = Server()
        self.booked = []
        self.events = []
        self.open(self.server.recv, self.server.send)
        self.reading = asyncio.create_task(self.record())

    async def record(self):
        with contextlib.suppress(ConnectionResetError):
            while True:
                self.events.append(await self.receive())

    def take(self, call_id, name, arguments):
        async def book():
            self.booked.append(json.loads(arguments)["slot"])
            return {"ok": True}

        if name == "book_slot":
            self.guard.start(Call(Tool(name), json.loads(arguments), book, call_id, "non-blocking"))
        return name == "book_slot"

    async def send(self, kind, **fields):
        frame = json.dumps({"type": kind, **fields})
        if self.lets_by(frame):
            await self.server.send(frame)

    async def type(self, text):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self.send("conversation.item.create", item=item)

    def got(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def played(self):
        return [base64.b64decode(event["delta"]) for event in self.got("response.output_audio.delta")]


async def settle():
    await asyncio.sleep(0.05)


async def connected(guard):
    app = App(guard)
    await app.send("session.update", session={})
    await settle()
    return app


def conversation(grace):
    def decorate(test):
        async def talk():
            app = await connected(Guard(grace=grace, transcript_timeout=0.5))
            await test(app, app.server)

        return lambda: asyncio.run(talk())

    return decorate


@conversation(grace=1)
async def test_a_false_sentence_is_not_played_shown_or_remembered(app, server):
    await server.lie_after_a_stop()
    await until(lambda: app.played)
    assert (app.played, app.booked) == ([TRUE], [])
    assert "It is booked" not in json.dumps(app.events)
    assert [each["audio_end_ms"] for each in server.got("conversation.item.truncate")] == [0]
    assert [output["status"] for _, output in server.outputs] == ["cancelled"]
    assert len(server.got("response.create")) == 1


@conversation(grace=0.1)
async def test_a_cut_call_never_runs_and_two_outputs_share_a_reply(app, server):
    await server.cut_a_call_and_repeat_another()
    assert app.booked == ["3pm"]
    assert [call_id for call_id, _ in server.outputs] == ["call-1", "call-2"]
    assert len(server.got("response.create")) == 1


@conversation(grace=0)
async def test_the_app_sees_the_end_of_its_own_whole_calls_only(app, server):
    server.begin()
    server.call("marked")
    server.call("cut", "look_up", status="incomplete")
    server.call("own", "look_up")
    server.end()
    await settle()
    assert [each["call_id"] for each in app.got("response.function_call_arguments.done")] == ["own"]
    assert [each["item"]["call_id"] for each in app.got("response.output_item.done")] == ["own"]
    assert [each["call_id"] for each in app.got("response.done")[0]["response"]["output"]] == ["own"]


@conversation(grace=1)
async def test_held_speech_plays_in_order_after_a_backchannel_and_calls_overtake_it(app, server):
    server.calls("call-1")
    item = server.user_begins()
    server.user_ends(item)
    server.speak(TRUE)
    server.call("own", "look_up")
    server.end()
    await until(lambda: app.got("response.function_call_arguments.done"))
    await settle()
    assert (app.played, len(app.got("response.done"))) == ([], 1)
    server.transcribe(item, "Mm-hmm.")
    await until(lambda: app.booked)
    assert (app.played, len(app.got("response.done"))) == ([TRUE], 2)


@conversation(grace=0)
async def test_a_reply_waits_for_the_active_response(app, server):
    server.begin()
    server.call("call-1")
    await until(lambda: server.outputs)
    await app.send("response.create")
    await settle()
    assert not server.got("response.create")
    server.end()
    await settle()
    assert len(server.got("response.create")) == 1


@pytest.mark.parametrize(("is_confirmed_in_time", "creates"), [(True, 0), (False, 1)])
def test_the_servers_own_response_covers_what_it_knew_of(is_confirmed_in_time, creates):
    async def talk():
        app = await connected(Guard())
        server = app.server
        item = server.user_begins()
        await settle()
        if not is_confirmed_in_time:
            server.user_ends(item)
        app.seen_calls.append("call-1")
        app.respond(Call(Tool("look_up"), {}, settle, "call-1"), {"free": True})
        await settle()
        if is_confirmed_in_time:
            server.user_ends(item)
        server.end()
        await settle()
        assert len(server.got("response.create")) == creates

    asyncio.run(talk())


@conversation(grace=0)
async def test_a_refused_reply_is_asked_for_again_and_the_app_sees_no_error(app, server):
    server.calls("call-1")
    server.wins_next_race = True
    await until(lambda: server.got("response.create"))
    await asyncio.sleep(0.4)
    server.end()
    await until(lambda: server.active)
    assert (len(server.got("response.create")), app.got("error")) == (2, [])


@conversation(grace=5)
async def test_a_note_cancels_the_active_response_and_waits_for_its_end(app, server):
    server.calls("call-1")
    item = server.user_begins()
    server.user_ends(item)
    server.transcribe(item, "Stop.")
    await until(lambda: server.got("response.create"))
    sent = [event.get("item", {}).get("type", event["type"]) for event in server.received]
    assert sent[-4:] == ["function_call_output", "response.cancel", "message", "response.create"]


@conversation(grace=5)
async def test_a_note_does_not_cut_a_call(app, server):
    server.begin()
    server.open_item(type="function_call", call_id="call-1", name="book_slot", arguments="")
    await settle()
    app.send_note("Status")
    await settle()
    assert (server.got("response.cancel"), server.notes) == ([], [])
    server.end()
    await until(lambda: server.notes)


@conversation(grace=5)
async def test_a_typed_stop_withdraws_the_request_and_clears_the_speaker(app, server):
    server.begin()
    server.speak(FALSE)
    server.call("call-1")
    server.end()
    await until(lambda: app.played)
    await app.type("Stop.")
    await until(lambda: server.notes)
    assert (len(app.got(STARTED)), app.booked) == (1, [])


@conversation(grace=0.1)
async def test_a_commit_waits_for_the_words_of_every_utterance(app, server):
    server.calls("call-1")
    first = server.user_begins()
    server.user_ends(first)
    second = server.user_begins()
    server.user_ends(second)
    server.transcribe(second, "Thanks.")
    await asyncio.sleep(0.35)
    server.transcribe(first, "Stop.")
    await until(lambda: server.outputs)
    assert (app.booked, server.outputs[0][1]["status"]) == ([], "cancelled")


@conversation(grace=0.1)
async def test_a_failed_transcript_leaves_the_request_unconfirmed(app, server):
    server.calls("call-1")
    item = server.user_begins()
    server.user_ends(item)
    server.emit("conversation.item.input_audio_transcription.failed", item_id=item)
    await until(lambda: server.outputs)
    assert (app.booked, server.outputs[0][1]["status"]) == ([], "unconfirmed")


@conversation(grace=0.3)
async def test_a_new_session_gets_a_note_and_its_history_is_not_the_user(app, server):
    server.calls("call-1")
    server.drop()
    await app.reading
    again = App(app.guard)
    await again.type("Stop.")
    await again.send("session.update", session={})
    await until(lambda: again.server.notes)
    assert (app.booked, again.server.outputs) == (["3pm"], [])
    assert "was completed" in again.server.notes[0]


@conversation(grace=0.3)
async def test_a_replayed_call_is_answered_unless_its_output_is_replayed_too(app, server):
    for call_id, slot in ("whole", "1pm"), ("lost", "2pm"):
        server.calls(call_id, arguments=json.dumps({"slot": slot}))
    await until(lambda: len(server.outputs) == 2)
    server.end()
    server.calls("running")
    server.drop()
    await app.reading
    again = App(app.guard)
    for call_id in "whole", "lost", "running", "the-apps":
        await again.send("conversation.item.create", item={"type": "function_call", "call_id": call_id})
    output = {"type": "function_call_output", "call_id": "whole", "output": "{}"}
    await again.send("conversation.item.create", item=output)
    await until(lambda: any("3pm" in note for note in again.server.notes))
    assert again.server.outputs == [("whole", {}), ("lost", {"ok": True}), ("running", {"ok": True})]
    assert again.server.items()[-1]["role"] == "system"


@conversation(grace=0)
async def test_a_response_beside_the_conversation_is_left_alone(app, server):
    await app.send("response.create", response={"conversation": "none"})
    server.frames.get_nowait()
    server.active = None
    server.emit("response.created", response={"id": "aside", "conversation_id": None})
    await settle()
    app.send_note("Status")
    await until(lambda: server.notes)
    assert not server.got("response.cancel")


@pytest.mark.parametrize(("chosen", "added"), [({"model": "own"}, 0), (None, 1)])
def test_transcription_is_turned_on_unless_the_app_has_chosen_its_own(chosen, added):
    async def talk():
        app = App(Guard())
        await app.send("session.update", session={"audio": {"input": {"transcription": chosen}}})
        await settle()
        assert len(app.server.got("session.update")) == 1 + added

    asyncio.run(talk())
