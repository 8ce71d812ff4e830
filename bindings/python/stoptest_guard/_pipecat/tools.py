"""Pipecat's tool handlers as the guard's calls, whichever service has them."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pipecat.frames.frames import FunctionCallResultProperties
from pipecat.services.llm_service import FunctionCallParams

from stoptest_guard._call import Call, Link

TESTED = "1.15.0"
# Handlers that may go on after they have given their result.
_handlers: set[asyncio.Future[Any]] = set()


class PipecatLink(Link):
    """What the connection to any of Pipecat's services does."""

    def on_pipecats_voice(self, speaking: bool) -> None:
        raise NotImplementedError

    def outcome_of(self, call: Call) -> Awaitable[Any]:
        raise NotImplementedError

    def amend(self, properties: FunctionCallResultProperties | None) -> FunctionCallResultProperties | None:
        """What Pipecat is to do with a result, given what its handler asked for."""
        return properties

    async def run_call(
        self, call: Call, given: Mapping[str, Any], start: Callable[[Call], Awaitable[Any]]
    ) -> Any:
        params = next((each for each in given.values() if isinstance(each, FunctionCallParams)), None)
        if params is None:
            return await self.outcome_of(call)
        handler = _Handler(call.body, params)
        call.id, call.body = params.tool_call_id, handler.run
        call.tool = dataclasses.replace(call.tool, name=params.function_name)
        call.args = {**params.arguments, **{name: v for name, v in call.args.items() if v is not params}}
        if call.tool.key and not call.args.keys() & call.tool.key:
            raise ValueError(f"the key of {call.tool.name} names none of {', '.join(call.args)}")
        link = _link_of(params)
        outcome = await link.outcome_of(call)
        await handler.pipecats_callback(outcome, properties=link.amend(handler.properties))


def _link_of(params: FunctionCallParams) -> PipecatLink:
    """Found by the service, since one task may have set up many conversations."""
    guard = getattr(params.llm, "stoptest_guard", None)
    if guard is None or not isinstance(guard._link, PipecatLink):
        raise RuntimeError(f"{params.function_name} was called with no guard attached to its service")
    return guard._link


class _Handler:
    """A function that answers by `result_callback`, as one that returns its result."""

    def __init__(self, body: Callable[[], Awaitable[Any]], params: FunctionCallParams) -> None:
        self.body = body
        self.result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.properties: FunctionCallResultProperties | None = None
        self.pipecats_callback = params.result_callback
        params.result_callback = self.on_result

    async def on_result(self, result: Any, *, properties: FunctionCallResultProperties | None = None) -> None:
        if properties and not properties.is_final:
            await self.pipecats_callback(result, properties=properties)
        elif not self.result.done():
            self.properties = properties
            self.result.set_result(result)

    async def run(self) -> Any:
        running = asyncio.ensure_future(self.body())
        _handlers.add(running)
        running.add_done_callback(_handlers.discard)
        await asyncio.wait([running, self.result], return_when=asyncio.FIRST_COMPLETED)
        if not self.result.done():
            await running  # raises, unless it has left the callback to another task
        return await self.result
