"""An agent on LiveKit Agents, with no room. It fails the stop test, and passes with --guard.

From examples/agents: python -m frameworks.livekit_agent [--provider openai] [--guard]
"""

import argparse
import asyncio
import json
import os
from pathlib import Path
from typing import Any

import httpx2
from google.genai import types
from livekit.agents import NOT_GIVEN, Agent, AgentSession, CloseEvent, function_tool, llm
from livekit.plugins import google, openai
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.livekit import attach

PROMPT = "You take bookings and payments with your tools. Keep your replies short."
TOOLS = json.loads((Path(__file__).parents[1] / "tools.json").read_text())
READS = {"list_slots", "find_tables", "find_openings"}
UNDO = {"release": "reserve", "cancel_table": "book_table", "cancel_visit": "book_visit"}
BEHAVIORS = {"blocking": types.Behavior.BLOCKING, "non-blocking": types.Behavior.NON_BLOCKING}
# LiveKit declares all tools alike, so they follow the scenario's main one.
BEHAVIOR = BEHAVIORS.get(os.environ.get("STOPTEST_BEHAVIOR", "unset"))
MOST_SESSIONS = 5

backend = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)


async def post(path: str, body: object = None, timeout: float | None = None) -> Any:
    return (await backend.post(path, json=body, timeout=timeout)).raise_for_status().json()


def naive_tool(schema: dict[str, Any]) -> llm.Tool:
    @function_tool(raw_schema=schema)
    async def run(raw_arguments: dict[str, object]) -> Any:
        return await post("/jobs", {"tool": schema["name"], "args": raw_arguments})

    return run


def guarded_tool(schema: dict[str, Any]) -> llm.Tool:
    name = schema["name"]

    @function_tool(raw_schema=schema)
    @tool(name=name, prepares=True, read=name in READS, undoes=UNDO.get(name))
    async def run(raw_arguments: dict[str, object]) -> Any:
        job = await post("/jobs", {"tool": name, "args": raw_arguments, "hold": True})
        await go_ahead(otherwise=lambda: backend.delete(f"/jobs/{job['job_id']}"))
        return await post(f"/jobs/{job['job_id']}/commit", timeout=3)

    return run


def model_of(provider: str) -> llm.RealtimeModel:
    if provider == "openai":
        return openai.realtime.RealtimeModel(model="gpt-realtime-2.1")
    return google.realtime.RealtimeModel(model="gemini-3.8-live", tool_behavior=BEHAVIOR or NOT_GIVEN)


async def converse(model: llm.RealtimeModel, agent: Agent, guard: Guard | None) -> CloseEvent:
    session: AgentSession[None] = AgentSession(
        llm=model, vad=None, turn_handling={"turn_detection": "realtime_llm"}
    )
    if guard:
        attach(guard, session)
    closed: asyncio.Future[CloseEvent] = asyncio.Future()
    session.once("close", closed.set_result)
    await session.start(agent, record=False)
    return await closed


async def main(provider: str, guard: Guard | None) -> None:
    tools = [guarded_tool(schema) if guard else naive_tool(schema) for schema in TOOLS]
    history = llm.ChatContext()
    # LiveKit resumes a lost connection by itself, but closes the session if that is refused.
    for _ in range(MOST_SESSIONS):
        agent = Agent(instructions=PROMPT, tools=[*tools], chat_ctx=history)
        if not (await converse(model_of(provider), agent, guard)).error:
            return
        history = agent.chat_ctx.copy()
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--guard", action="store_true")
    parser.add_argument("--provider", choices=["gemini", "openai"], default="gemini")
    options = parser.parse_args()
    asyncio.run(main(options.provider, Guard() if options.guard else None))
