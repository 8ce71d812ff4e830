"""A connection whose calls a framework runs and answers. The guard says which answers go out."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.genai import live, types

from stoptest_guard._call import Call
from stoptest_guard._gemini import texts_of
from stoptest_guard._guard import Guard
from stoptest_guard._live import Connection, GuardedSession, function_response

# As many as the engine remembers.
MOST_CALLS = 1024
# Seconds that a note waits for the framework to bring a response that must precede it.
RESPONSE_WITHIN = 0.1
# What Pipecat and ADK send to make the model reply. Nobody typed it.
REPLY_TRIGGERS = {" ", "."}


@dataclass
class _Exchange:
    """A call of the server's, and its response."""

    name: str
    # A framework takes a while to reach the tool. The guard is then told what it has missed.
    blocks_turn: bool
    was_dropped: bool = False
    is_guarded: bool = False
    #: The guard's response. Until there is one, none may go out.
    allowed: types.FunctionResponse | None = None
    #: The framework has stopped waiting for the tool, so what it answers is not the outcome.
    is_abandoned: bool = False
    sent: types.FunctionResponse | None = None

    @property
    def is_due(self) -> bool:
        return self.allowed is not None and self.sent is None


class FrameworkConnection(Connection):
    def __init__(
        self, guard: Guard, session: live.AsyncSession, model: str, config: types.LiveConnectConfig
    ) -> None:
        self.exchanges: dict[str, _Exchange] = {}
        self.waiting_notes: list[str] = []
        self.loop = asyncio.get_running_loop()
        super().__init__(guard, session, model, config)

    @contextlib.contextmanager
    def attached(self) -> Iterator[live.AsyncSession]:
        """The session for the framework. It starts with `receive()`, so a note follows any history."""
        self.guard.attach(self)
        with contextlib.closing(self):
            yield _FrameworkSession(self)

    def follow(self, last: Connection) -> None:
        super().follow(last)
        if isinstance(last, FrameworkConnection):
            self.exchanges = last.exchanges
        for exchange in self.exchanges.values():
            exchange.blocks_turn = False
            exchange.was_dropped |= not self.resumed

    # Notes. One that overtook a response would interrupt its turn, and so kill its id.

    def send_note(self, text: str) -> None:
        self.waiting_notes.append(text)
        self.release_notes()
        if self.waiting_notes:
            self.loop.call_later(RESPONSE_WITHIN, self.send_due_responses)

    def release_notes(self) -> None:
        if not any(exchange.is_due for exchange in self.exchanges.values()):
            while self.waiting_notes:
                super().send_note(self.waiting_notes.pop(0))

    def send_due_responses(self) -> None:
        for exchange in self.exchanges.values():
            if self.waiting_notes and exchange.allowed and not exchange.sent:
                self.send(exchange, exchange.allowed)

    async def write_note(self, text: str) -> None:
        # Both frameworks ask the server to take client content as history, which gets no reply.
        await self.session.send_realtime_input(text=text)

    # Calls.

    def on_message(self, message: types.LiveServerMessage) -> None:
        content = message.server_content
        if content and (content.interrupted or content.turn_complete):
            for exchange in self.exchanges.values():
                exchange.was_dropped |= exchange.blocks_turn and bool(content.interrupted)
                exchange.blocks_turn = False
        for call_id in (message.tool_call_cancellation and message.tool_call_cancellation.ids) or []:
            if call_id in self.exchanges:
                self.exchanges[call_id].was_dropped = True
        super().on_message(message)

    def take(self, call: types.FunctionCall) -> bool:
        if call.id and call.name:
            self.exchanges[call.id] = _Exchange(call.name, self.behaviors.get(call.name) != "non-blocking")
        if len(self.exchanges) > MOST_CALLS:
            del self.exchanges[next(iter(self.exchanges))]
        return False

    async def outcome_of(self, call: Call) -> Any:
        """Gives the guard a call that the framework has brought to a marked function."""
        call.model = self.model
        call.behavior = self.behaviors.get(call.tool.name, "non-blocking")
        exchange = self.exchanges.get(call.id)
        if exchange is None:
            return await self.guard.start(call)
        exchange.is_guarded = True
        if not exchange.blocks_turn:
            call.behavior = "non-blocking"
        outcome = self.guard.start(call)
        if exchange.was_dropped:
            exchange.allowed = None
            self.release_notes()
            self.guard.cancelled(call.id)
        try:
            return await outcome
        except asyncio.CancelledError:
            exchange.is_abandoned = True
            if exchange.allowed and not exchange.sent:
                self.send(exchange, exchange.allowed)
            raise

    # Responses. The framework's is preferred, since it has the app's callbacks and scheduling in it.

    def respond(self, call: Call, response: Any) -> None:
        exchange = self.exchanges.get(call.id)
        if exchange is None:
            return
        may_be_lost = exchange.allowed is not None
        exchange.allowed = function_response(call, response)
        if may_be_lost or exchange.is_abandoned:
            self.send(exchange, exchange.sent or exchange.allowed)

    def withholds(self, response: types.FunctionResponse) -> bool:
        """Whether the framework's response is to a guarded call. If that is due, it goes out from here."""
        exchange = self.exchanges.get(response.id or "")
        if exchange is None or not exchange.is_guarded:
            return False
        if response.will_continue:
            return exchange.was_dropped
        if exchange.allowed and not exchange.sent:
            self.send(exchange, response if response.response else exchange.allowed)
        return True

    def send(self, exchange: _Exchange, response: types.FunctionResponse) -> None:
        # Pipecat forgets the name over a reconnect.
        exchange.sent = response.model_copy(update={"name": exchange.name})
        current = self.guard._link
        assert isinstance(current, FrameworkConnection)
        current.outbox.put_nowait(exchange.sent)
        current.release_notes()


class _FrameworkSession(GuardedSession):
    _connection: FrameworkConnection

    def __init__(self, connection: FrameworkConnection) -> None:
        super().__init__(connection)
        self._unfinished_turn: list[str] = []

    async def send_tool_response(self, *, function_responses: Any) -> None:
        given = function_responses if isinstance(function_responses, list) else [function_responses]
        responses = [types.FunctionResponse.model_validate(each) for each in given]
        if others := [each for each in responses if not self._connection.withholds(each)]:
            await self._session.send_tool_response(function_responses=others)

    async def send(self, *, input: Any = None, end_of_turn: bool | None = False) -> None:
        await self._session.send(input=input, end_of_turn=end_of_turn)
        if isinstance(input, types.LiveClientContent):
            self._sent_turn(texts_of(input.turns), bool(input.turn_complete))

    async def send_client_content(self, *, turns: Any = None, turn_complete: bool = True) -> None:
        is_history = not self._connection.workers
        send = self._session.send_client_content if is_history else super().send_client_content
        await send(turns=turns, turn_complete=turn_complete)

    def _sent_turn(self, texts: list[str], turn_complete: bool) -> None:
        # Pipecat sends a typed line, and then the end of its turn.
        self._unfinished_turn = texts or self._unfinished_turn
        super()._sent_turn(self._unfinished_turn, turn_complete)
        if turn_complete:
            self._unfinished_turn = []

    def _typed(self, text: str) -> None:
        if text not in REPLY_TRIGGERS:
            super()._typed(text)
