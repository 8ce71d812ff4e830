"""The guard on LiveKit Agents, with its Gemini Live or OpenAI Realtime model."""

import functools
from typing import TYPE_CHECKING, Any

from livekit.agents import AgentSession, llm

from stoptest_guard._guard import Guard
from stoptest_guard._hooks import is_a
from stoptest_guard._livekit.session import User, check_hooks, private

if TYPE_CHECKING:
    from stoptest_guard._livekit import gemini, openai

__all__ = ["attach"]


def attach(guard: Guard, session: AgentSession[Any], model: llm.RealtimeModel | None = None) -> None:
    """Guards the marked tools of `session`. Call it before `session.start`, and in the same task.

    Name the `model` if it is an agent's and not the session's. If LiveKit gives a session up, attach the
    same guard to the next one, and the model is told what became of the calls that were under way.
    """
    chosen: Any = model or session.llm
    adapter_class = _adapter_for(chosen)
    if private(session, "_activity") is not None:
        raise RuntimeError("attach the guard before session.start()")
    if "session" in vars(chosen):
        raise RuntimeError("this model has a guard already. Give each session a RealtimeModel of its own")
    check_hooks(session)

    adapter = adapter_class(guard, session)
    user = User(guard, session, adapter.on_voice)
    vars(chosen)["session"] = functools.partial(adapter.open_model_session, chosen.session)
    session.on("close", lambda _: vars(chosen).pop("session", None))
    session.on("user_state_changed", user.on_user_state)
    session.on("conversation_item_added", user.on_item)


def _adapter_for(model: object) -> "type[gemini.SessionLink | openai.Adapter]":
    if is_a(model, "livekit.plugins.google.realtime", "RealtimeModel"):
        from stoptest_guard._livekit.gemini import SessionLink

        return SessionLink
    if is_a(model, "livekit.plugins.openai.realtime", "RealtimeModel"):
        from stoptest_guard._livekit.openai import Adapter

        return Adapter
    raise TypeError(f"the guard needs the RealtimeModel of livekit.plugins.google or .openai, not {model!r}")
