"""An agent on Google ADK. It fails the stop test, and passes it with --guard.

From examples/agents: python -m frameworks.adk_agent [--guard]
"""

import asyncio
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from google.adk.agents import Agent, LiveRequestQueue, RunConfig
from google.adk.runners import InMemoryRunner
from google.adk.tools.function_tool import FunctionTool
from google.genai import errors, types
from stoptest_guard import Guard
from stoptest_guard.adk import run_live

from frameworks import jobs

BEHAVIORS = {"blocking": types.Behavior.BLOCKING, "non-blocking": types.Behavior.NON_BLOCKING}
TYPES = {"string": str, "number": float}
NEW_SESSION_TRIES = 3


def tool_for(declared: dict[str, Any], guarded: bool) -> FunctionTool:
    """ADK reads a tool from a function, so this makes the one that you would write by hand."""
    name = declared["name"]
    run = jobs.run_if_wanted if guarded else jobs.run_at_once

    async def function(**args: Any) -> Any:
        return await run(name, args)

    hints = {arg: TYPES[schema["type"]] for arg, schema in declared["parameters"]["properties"].items()}
    parameters = [Parameter(arg, Parameter.KEYWORD_ONLY, annotation=hint) for arg, hint in hints.items()]
    function.__name__, function.__doc__, function.__annotations__ = name, declared["description"], hints
    vars(function)["__signature__"] = Signature(parameters)
    tool = FunctionTool(jobs.marked(name, function) if guarded else function)
    tool.behavior = BEHAVIORS.get(jobs.behavior_of(name))
    return tool


async def main(guarded: bool) -> None:
    tools = [tool_for(each, guarded) for each in jobs.TOOLS]
    runner = InMemoryRunner(
        Agent(name="booker", model=jobs.GEMINI_MODEL, instruction=jobs.PROMPT, tools=[*tools])
    )
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    run = partial(run_live, Guard(), runner) if guarded else runner.run_live
    queue = LiveRequestQueue()

    # ADK tries to resume a session by itself. Once it gives up, a new run starts from the history.
    failures = 0
    while failures < NEW_SESSION_TRIES:
        config = RunConfig(session_resumption=types.SessionResumptionConfig())
        try:
            async for _event in run(
                user_id="user", session_id=session.id, live_request_queue=queue, run_config=config
            ):
                failures = 0
            return
        except errors.APIError as error:
            print("the connection ended:", error)
        failures += 1
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    asyncio.run(main(jobs.options().guard))
