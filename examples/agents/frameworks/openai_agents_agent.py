"""An agent on the OpenAI Agents SDK. It fails the stop test, and passes it with --guard.

From examples/agents: python -m frameworks.openai_agents_agent [--guard]
"""

import asyncio
import json
from typing import Any

import httpx2
from agents import FunctionTool, set_tracing_disabled
from agents.realtime import RealtimeAgent, RealtimeRunner
from agents.tool_context import ToolContext
from stoptest_guard import Guard
from stoptest_guard.openai_agents import GuardedModel
from websockets.exceptions import WebSocketException

from frameworks import jobs

CONNECT_TRIES = 6


def function_tool_of(schema: dict[str, Any], guarded: bool) -> FunctionTool:
    """What `@function_tool` makes of a function, for a tool that has only a schema."""
    name = schema["name"]

    async def run(**args: Any) -> Any:
        return await (jobs.run_if_wanted if guarded else jobs.run_at_once)(name, args)

    function = jobs.marked(name, run) if guarded else run

    async def invoke(_context: ToolContext[None], arguments: str) -> Any:
        try:
            return await function(**json.loads(arguments))
        except (ValueError, httpx2.HTTPError):
            return {"error": "That did not work."}

    return FunctionTool(name, schema["description"], schema["parameters"], invoke, strict_json_schema=False)


async def main(guarded: bool) -> None:
    set_tracing_disabled(True)
    tools = [function_tool_of(schema, guarded) for schema in jobs.TOOLS]
    runner = RealtimeRunner(
        RealtimeAgent(name="desk", instructions=jobs.PROMPT, tools=[*tools]),
        model=GuardedModel(Guard()) if guarded else None,
        config={"model_settings": {"model_name": jobs.OPENAI_MODEL}},
    )
    # The SDK does not reconnect by itself.
    failures = 0
    while failures < CONNECT_TRIES:
        try:
            async with await runner.run() as session:
                failures = 0
                async for event in session:
                    if event.type == "error":
                        print("the session says:", event.error)
        except (OSError, WebSocketException) as error:
            print("the connection ended:", error)
        failures += 1
        await asyncio.sleep(0.25 * failures)
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    asyncio.run(main(jobs.options().guard))
