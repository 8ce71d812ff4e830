"""`@tool`: sends each call to a function through the guard of its conversation."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, ParamSpec, overload

from stoptest_guard._call import Call, Tool
from stoptest_guard._guard import current_guard
from stoptest_guard._job import current_job

P = ParamSpec("P")
Marked = Callable[P, Coroutine[Any, Any, Any]]

# What a model's arguments can become. A framework's own context object is none of these.
DATA = (str, int, float, list, tuple, dict, enum.Enum, type(None))
PARSED = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID)


@overload
def tool(
    function: Callable[P, Any],
    /,
    *,
    name: str | None = None,
    read: bool = False,
    prepares: bool = False,
    undoes: str | None = None,
    key: Iterable[str] | None = None,
) -> Marked[P]: ...
@overload
def tool(
    *,
    name: str | None = None,
    read: bool = False,
    prepares: bool = False,
    undoes: str | None = None,
    key: Iterable[str] | None = None,
) -> Callable[[Callable[P, Any]], Marked[P]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    read: bool = False,
    prepares: bool = False,
    undoes: str | None = None,
    key: Iterable[str] | None = None,
) -> Any:
    """Marks a tool. By default it is held until the user has had a chance to object, and then run.

    `prepares`: it runs at once, and awaits `go_ahead()` just before it commits.
    `read`: it changes nothing, and runs at once.
    `undoes`: the name of the tool whose commit it reverses.
    `key`: the arguments that tell one request from another; by default, all.
    """
    if function is None:
        return functools.partial(tool, name=name, read=read, prepares=prepares, undoes=undoes, key=key)
    if not callable(function):
        raise TypeError(f"@tool marks a function, not {function!r}. Give options by name")
    name = name or getattr(function, "__name__", None)
    if not isinstance(name, str):
        raise TypeError("@tool needs a name for this function")
    if undoes is not None and not isinstance(undoes, str):
        raise TypeError("undoes is the name of a tool")
    if read and undoes:
        raise ValueError(f"{name} cannot both only read and undo {undoes}")
    return _wrap(function, Tool(name, bool(read), bool(prepares), undoes, _key(function, key)))


def _key(function: Callable[..., Any], key: Iterable[str] | None) -> tuple[str, ...] | None:
    if key is None:
        return None
    names = (key,) if isinstance(key, str) else tuple(key)
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    # A Pipecat handler gets all its arguments inside `params`, and a raw LiveKit tool in `raw_arguments`.
    takes_any = takes_any or set(parameters) - {"self"} == {"params"} or "raw_arguments" in parameters
    for name in names:
        # With a mistyped key, every call would be a repeat of the first.
        if not isinstance(name, str) or not (takes_any or name in parameters):
            raise ValueError(f"the key names {name!r}, which is not one of {', '.join(parameters)}")
    return names


def _wrap(function: Callable[..., Any], marked: Tool) -> Marked[...]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        body = functools.partial(run, function, *args, **kwargs)
        if current_job.get():  # another tool is using this one, as a part of its own job
            return await body()
        guard = current_guard.get()
        if guard is None or guard._link is None:
            raise RuntimeError(f"{marked.name} was called with no guard attached to its session")
        given = _by_name(signature.bind(*args, **kwargs))
        call = Call(marked, {name: value for name, value in given.items() if _is_data(value)}, body)
        return await guard._link.run_call(call, given, guard.start)

    guarded.__dict__.update(stoptest_tool=marked, stoptest_function=function)
    return guarded


async def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Runs a tool's own code. What is not async goes to a thread, so that the guard still hears."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if isinstance(result, Awaitable) else result


def _by_name(bound: inspect.BoundArguments) -> Mapping[str, Any]:
    bound.apply_defaults()
    given = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given.update(given.pop(name))
    given.pop("self", None)
    return given


def _is_data(value: object) -> bool:
    return isinstance(value, DATA + PARSED) or hasattr(value, "model_dump") or dataclasses.is_dataclass(value)
