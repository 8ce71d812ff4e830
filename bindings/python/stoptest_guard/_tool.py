"""`@tool`: sends each call to a function through the guard of its conversation."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import Any, ParamSpec, TypedDict, overload

from stoptest_guard._call import Call, Tool
from stoptest_guard._data import comparable
from stoptest_guard._guard import Guard, current_guards
from stoptest_guard._job import Unknown, current_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
Marked = Callable[P, Coroutine[Any, Any, Any]]

#: The names of this process's marked tools, whose calls a guard expects.
marked_names: set[str] = set()


class Options(TypedDict, total=False):
    name: str | None
    read: bool
    prepares: bool
    repeats: bool
    undoes: str | None
    key: Iterable[str] | None


@overload
def tool(function: Callable[P, Any], /, **options: "Unpack[Options]") -> Marked[P]: ...
@overload
def tool(**options: "Unpack[Options]") -> Callable[[Callable[P, Any]], Marked[P]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: "Unpack[Options]") -> Any:
    """Marks a tool. By default it is held until the user has had a chance to object, and then run.

    `prepares`: it runs at once, and awaits `go_ahead()` just before it commits.
    `read`: it changes nothing, and waits only for the writes that were called before it.
    `repeats`: each call is meant to run, though it equals an earlier one.
    `undoes`: the name of the tool whose commit it reverses.
    `key`: the arguments that tell one request from another; by default, all.
    """
    if function is None:
        return functools.partial(tool, **options)
    marked = _mark(function, **options)
    marked_names.add(marked.name)
    wrap = _wrap_generator if inspect.isasyncgenfunction(function) else _wrap
    guarded = functools.wraps(function)(wrap(function, marked))
    guarded.__dict__.update(stoptest_tool=marked, stoptest_function=function)
    return guarded


def _mark(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    read: bool = False,
    prepares: bool = False,
    repeats: bool = False,
    undoes: str | None = None,
    key: Iterable[str] | None = None,
) -> Tool:
    if not callable(function):
        raise TypeError(f"@tool marks a function, not {function!r}. Give options by name")
    name = name or getattr(function, "__name__", None)
    if not isinstance(name, str):
        raise TypeError("@tool needs a name for this function")
    if undoes is not None and not isinstance(undoes, str):
        raise TypeError("undoes is the name of a tool")
    if read and undoes:
        raise ValueError(f"{name} cannot both only read and undo {undoes}")
    if prepares and inspect.isasyncgenfunction(function):
        raise ValueError(f"{name} is a generator, which is held as a whole. Leave prepares out")
    parameters = inspect.signature(function).parameters
    defaults = comparable({each.name: each.default for each in parameters.values()})
    return Tool(name, bool(read), bool(prepares), undoes, _key(function, key), bool(repeats), defaults)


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


def _wrap(function: Callable[..., Any], marked: Tool) -> Callable[..., Any]:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        return await _submit(function, marked, args, kwargs, functools.partial(function, *args, **kwargs))

    return guarded


def _wrap_generator(function: Callable[..., Any], marked: Tool) -> Callable[..., Any]:
    """Its items go straight to its caller, and the last is its result."""

    async def guarded(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        may_run: asyncio.Future[None] = asyncio.Future()
        ended: asyncio.Future[Any] = asyncio.Future()

        async def body() -> Any:
            may_run.set_result(None)
            return await ended

        answer = asyncio.ensure_future(_submit(function, marked, args, kwargs, body))
        try:
            await asyncio.wait([answer, may_run], return_when=asyncio.FIRST_COMPLETED)
            if not may_run.done():
                yield answer.result()
                return
            last = None
            async for last in function(*args, **kwargs):
                yield last
            ended.set_result(last)
        except BaseException as error:
            ended.set_exception(error if isinstance(error, Exception) else Unknown())
            raise
        await answer

    return guarded


async def _submit(
    function: Callable[..., Any], marked: Tool, args: Any, kwargs: Any, own_code: Callable[[], Any]
) -> Any:
    outer = current_job.get()
    if outer and outer.is_running and not outer.call.tool.read:
        return await run(own_code)  # a write is using this tool, as a part of its own job
    guard = _guard_for(marked)
    link = guard._link
    assert link is not None
    given = _by_name(inspect.signature(function).bind(*args, **kwargs))
    receiver = given.pop("self", getattr(function, "__self__", None))
    # A framework that calls from a thread of its own means to keep the tool off the loop.
    in_thread = link.runs_in_threads or guard._loop not in (None, asyncio.get_running_loop())
    call = Call(marked, given, functools.partial(run, own_code, in_thread), receiver=receiver)
    return await link.run_call(call, given, guard._call)


def _guard_for(marked: Tool) -> Guard:
    guards = current_guards.get()
    if len(guards) > 1:
        raise RuntimeError(
            f"{marked.name} was called in a task that has attached {len(guards)} guards. "
            "Attach each in the task of its own conversation"
        )
    if not guards or guards[0]._link is None:
        raise RuntimeError(f"{marked.name} was called with no guard attached to its session")
    guards[0]._make_current()
    return guards[0]


async def run(own_code: Callable[[], Any], in_thread: bool = False) -> Any:
    """Runs a tool's own code, of any kind."""
    in_thread = in_thread and not inspect.iscoroutinefunction(own_code)
    result = await asyncio.to_thread(own_code) if in_thread else own_code()
    if inspect.isasyncgen(result):
        return [None, *[item async for item in result]][-1]
    return await result if isinstance(result, Awaitable) else result


def _by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
    given = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given.update(given.pop(name, {}))
    return given
