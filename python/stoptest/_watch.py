"""`@watch`: reports each run of a tool to the test that started this process."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

from stoptest._data import class_names, is_data, to_json
from stoptest._events import Sent, send
from stoptest._run import Run

F = TypeVar("F", bound=Callable[..., Any])


@overload
def watch(function: F, /, *, name: str | None = None) -> F: ...
@overload
def watch(*, name: str | None = None) -> Callable[[F], F]: ...
def watch(function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
    """Reports each run of a tool as a job. Outside a test it returns the function untouched.

    Put it directly on the function, under the framework's decorator and the guard's `@tool`. `name` is
    the tool's name as the model knows it, if that is not the function's.

    The test reads what the function returns or raises, or for Pipecat gives `result_callback`. It may
    delay the function, or raise in its place, as a slow or failing backend would.
    """
    if function is None:
        return functools.partial(watch, name=name)
    if not callable(function):
        raise TypeError(f'@watch takes a function, not {function!r}. Give a name as name="..."')
    url = os.environ.get("STOPTEST_URL")
    if not url:
        return function
    tool = _Tool(url, function, name)

    @functools.wraps(function)
    async def watched_async(*args: Any, **kwargs: Any) -> Any:
        run, call = tool.start(args, kwargs)
        return await run.follow(call)

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        run, call = tool.start(args, kwargs)
        return run.follow_plain(call)

    return watched_async if inspect.iscoroutinefunction(function) else watched


class _Tool:
    def __init__(self, url: str, function: Callable[..., Any], name: str | None) -> None:
        self.url = url
        self.function = function
        self.signature = inspect.signature(function)
        self.is_named = bool(name)
        self.name = name or getattr(function, "__name__", "")
        self.announced: dict[str, Sent] = {}
        if self.name in ("", "<lambda>"):
            raise TypeError('@watch needs name="..." for a function that has none')
        if hasattr(function, "stoptest_tool"):
            raise TypeError(f"put @watch under @tool on {self.name}, or calls that never ran count as jobs")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"@watch cannot tell when the generator {self.name} commits")
        self.announce(self.name)

    def announce(self, name: str) -> Sent:
        """Says that every job of this tool is reported, so that a call with none changed nothing."""
        if name not in self.announced:
            self.announced[name] = send(self.url, "events", {"event": "watched", "tool": name})
        return self.announced[name]

    def start(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Run, Callable[[], Any]]:
        """Reports a run. Returns it, and the call that carries it out."""
        passed = _by_name(self.signature.bind(*args, **kwargs))
        params = next(filter(_is_pipecat_params, (*args, *kwargs.values())), None)
        name, model_args, call_id = self.name, _model_args(passed), _call_id(passed)
        if params is not None:
            name = self.name if self.is_named else params.function_name
            model_args, call_id = params.arguments, params.tool_call_id
        report = {"tool": name, "args": to_json(model_args or {})}
        if call_id:
            report["call_id"] = call_id
        run = Run(self.url, report, after=self.announce(name))
        if params is not None:
            ours = run.end_by_callback(params)
            args = tuple(ours if each is params else each for each in args)
            kwargs = {key: ours if each is params else each for key, each in kwargs.items()}
        return run, functools.partial(self.function, *args, **kwargs)


def _by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
    passed = {}
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            passed.update(value)
        elif kind is not inspect.Parameter.VAR_POSITIONAL:
            passed[name] = value
    return passed


def _model_args(passed: dict[str, Any]) -> dict[str, Any]:
    raw = passed.get("raw_arguments")  # a LiveKit tool that has a schema of its own
    if isinstance(raw, dict):
        return raw
    return {
        name: value
        for name, value in passed.items()
        if name not in ("self", "cls", "tool_context") and not _is_run_context(value) and is_data(value)
    }


def _call_id(passed: dict[str, Any]) -> str | None:
    """It ties a job to its call, though the framework has parsed the arguments or filled in defaults."""
    call_id = getattr(passed.get("tool_context"), "function_call_id", None)  # ADK
    for context in filter(_is_run_context, passed.values()):  # LiveKit
        call_id = getattr(getattr(context, "function_call", None), "call_id", None)
    return call_id if isinstance(call_id, str) else None


def _is_run_context(value: object) -> bool:
    return "RunContext" in class_names(value)


def _is_pipecat_params(value: object) -> bool:
    return all(
        hasattr(value, name) for name in ("result_callback", "arguments", "function_name", "tool_call_id")
    )
