"""What the guard needs of an `AgentSession`, whichever model it has."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from livekit.agents import Agent, AgentSession, ConversationItemAddedEvent, UserStateChangedEvent, llm
from livekit.agents.voice import agent as livekit_agent

from stoptest_guard._call import Call
from stoptest_guard._guard import Guard

TESTED = "livekit-agents 1.8.10 with its Google and OpenAI plugins 1.8.9"


def private(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        raise RuntimeError(f"the guard needs LiveKit's {name}, which is missing. It is tested on {TESTED}")
    return getattr(owner, name)


def check_hooks(session: AgentSession[Any]) -> None:
    private(livekit_agent, "_get_activity_task_info")
    private(session, "_user_turn_claims")
    private(session, "_using_default_vad")


class User:
    """Reports what only the session knows: what its own voice detection hears, and what is typed."""

    def __init__(self, guard: Guard, session: AgentSession[Any], on_voice: Callable[[bool], None]) -> None:
        self.guard = guard
        self.session = session
        self.on_voice = on_voice
        self.hears_speech = False

    def on_user_state(self, event: UserStateChangedEvent) -> None:
        if event.new_state == "speaking" and self.state_is_from_a_vad():
            self.hears_speech = True
            self.on_voice(True)
        elif self.hears_speech:
            self.hears_speech = False
            self.on_voice(False)

    def state_is_from_a_vad(self) -> bool:
        """LiveKit also calls the user "speaking" as they type, and, with no VAD, at each of the model's turns."""
        if self.session._user_turn_claims:
            return False
        agents_own = self.session.current_agent.vad
        if agents_own or agents_own is None:
            return bool(agents_own)
        return self.session.vad is not None and not self.session._using_default_vad

    def on_item(self, event: ConversationItemAddedEvent) -> None:
        item = event.item
        if not isinstance(item, llm.ChatMessage) or item.role != "user":
            return
        if item.transcript_confidence is None and item.text_content:
            self.guard.typed(item.text_content)


def asked_for(call: Call, has_seen: Callable[[str], bool]) -> llm.FunctionCall | None:
    """The model's call that LiveKit is running in this task. Unwraps the arguments of a raw tool."""
    task = asyncio.current_task()
    running = livekit_agent._get_activity_task_info(task) if task else None
    asked = running.function_call if running else None
    if asked and not has_seen(asked.call_id):
        raise RuntimeError(f"{asked.name} was called by a model that this guard is not attached to")
    if set(call.args) == {"raw_arguments"}:
        call.args = call.args["raw_arguments"]
    return asked


async def run_tool(call: Call, start: Callable[[Call], Awaitable[Any]]) -> Any:
    call.body = body = _Body(call.body)
    response = await start(call)
    return (body.next_agent, response) if body.next_agent else response


class _Body:
    """Runs a tool's own code, and takes what is meant for LiveKit out of its result."""

    def __init__(self, run: Callable[[], Awaitable[Any]]) -> None:
        self.run = run
        self.next_agent: Agent | None = None

    async def __call__(self) -> Any:
        try:
            result = await self.run()
        except llm.StopResponse:  # it asks for silence, and is no failure
            return None
        if isinstance(result, llm.ToolResult):
            result = result.output
        parts = result if isinstance(result, (tuple, list)) else (result,)
        self.next_agent = next((part for part in parts if isinstance(part, Agent)), None)
        if self.next_agent is None:
            return result
        return next((part for part in parts if part is not self.next_agent), None)


def release_tools(guard: Guard) -> None:
    """After a fatal error LiveKit closes the session once its tools return, so they must not wait."""
    guard.connected(resumed=False)
    guard.disconnected()


def pause(session: AgentSession[Any]) -> None:
    if (output := session.output.audio) and output.can_pause:
        output.pause()


def resume(session: AgentSession[Any]) -> None:
    if (output := session.output.audio) and output.can_pause:
        output.resume()
