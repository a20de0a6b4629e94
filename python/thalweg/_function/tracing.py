"""Record a callable as a graph, by running it on symbols once for each path through it."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from thalweg._function.errors import MAX_OPERATIONS, MAX_PATHS, TraceError
from thalweg._function.graph import Graph, Node
from thalweg._function.symbols import TOO_MANY_PATHS, Symbol, Trace, vector


class Signature(NamedTuple):
    """The arguments of a callable."""

    #: Those with no default, in order.
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    #: How many of `required` can be passed by position.
    positional: int = 0
    #: Whether it takes `*args`.
    variadic: bool = False


def signature(f: Any) -> Signature:
    if type(f) is FunctionType and not (f.__defaults__ or f.__dict__):
        code = f.__code__
        if not code.co_kwonlyargcount:  # The common case, for which `inspect` is slow.
            count = code.co_argcount
            variadic = bool(code.co_flags & inspect.CO_VARARGS)
            return Signature(code.co_varnames[:count], (), count, variadic)
    if isinstance(f, np.ufunc):
        return Signature(("x", "y", "z")[: f.nin], (), f.nin)
    if isinstance(f, np.vectorize):
        return signature(f.pyfunc)
    try:
        arguments = inspect.signature(f).parameters.values()
    except ValueError:
        return Signature((), variadic=True)
    named = [a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
    required = [a for a in named if a.default is a.empty]
    return Signature(
        tuple(a.name for a in required),
        tuple(a.name for a in named if a.default is not a.empty),
        sum(a.kind != a.KEYWORD_ONLY for a in required),
        any(a.kind == a.VAR_POSITIONAL for a in arguments),
    )


class Layout(NamedTuple):
    """Which input each argument of a callable gets. A range of inputs is passed as a vector."""

    inputs: int
    positional: Sequence[int | range]
    keywords: dict[str, int | range]


def layout(inputs: int, arguments: Signature, given: dict[str, int | range]) -> Layout:
    keywords = dict(given)
    positional = [keywords.pop(name) for name in arguments.required[: arguments.positional]]
    return Layout(inputs, positional, keywords)


class Recording(NamedTuple):
    """A trace before it is put in order, which is all that a look-up in the cache needs."""

    trace: Trace
    outputs: tuple[int, ...]

    @property
    def key(self) -> tuple[tuple[Node, ...], tuple[int, ...]]:
        return tuple(self.trace.nodes), self.outputs

    def graph(self) -> Graph:
        return self.trace.finish(range(self.trace.inputs), self.outputs)


def record(f: Any, arguments: Layout, outputs: int = 1, role: str = "the function") -> Recording:
    """Trace `f`, which must return `outputs` numbers."""
    if _stands_alone(f):
        trace = Trace(arguments.inputs)
        try:
            result = _run(f, trace, arguments, outputs)
        except Exception as error:
            if len(trace.nodes) > MAX_OPERATIONS:
                raise _failure(role, trace, error) from error
        else:
            if result and not trace.decisions:
                return Recording(trace, result)

    # It needs `math`, has helpers to look into, or may have branched in `min` or `max`.
    from thalweg._function.substitution import versions

    for version in versions(f):
        trace = Trace(arguments.inputs)
        try:
            return Recording(trace, _explore(version, trace, arguments, outputs))
        except Exception as error:
            cause = error
    if not isinstance(cause, TraceError):
        with suppress(Exception):  # Our stand-in for some object or array may be at fault.
            plain = Trace(arguments.inputs)
            return Recording(plain, _explore(f, plain, arguments, outputs))
    raise _failure(role, trace, cause) from cause


def _failure(role: str, trace: Trace, error: Exception) -> TraceError:
    cause = str(error) if isinstance(error, TraceError) else f"it raised {error!r:.300}"
    return TraceError(f"cannot trace {role}: {trace.failure or cause}")


def _stands_alone(f: Any) -> bool:
    """Whether `f` is worth a first try as it is: it catches nothing and names no helper."""
    if type(f) is not FunctionType:
        return isinstance(f, np.ufunc)
    values = [f.__globals__.get(name) for code in codes(f.__code__) for name in code.co_names]
    try:
        values += [cell.cell_contents for cell in f.__closure__ or ()]
    except ValueError:  # A name that is not bound yet.
        return False
    return not f.__code__.co_exceptiontable and FunctionType not in map(type, values)


def codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from codes(constant)


def _run(f: Callable[..., Any], trace: Trace, arguments: Layout, outputs: int) -> tuple[int, ...]:
    """The output nodes on one path, or none if the callable returns nothing there."""

    def argument(inputs: int | range) -> Any:
        if isinstance(inputs, int):
            return Symbol(trace, inputs)
        return vector([Symbol(trace, position) for position in inputs])

    keywords = {name: argument(inputs) for name, inputs in arguments.keywords.items()}
    result = f(*map(argument, arguments.positional), **keywords)
    if trace.failure:
        raise TraceError(trace.failure)
    if result is None:
        return ()
    items = [result] if type(result) is Symbol else list(np.asarray(result, object).flat)
    if len(items) != outputs:
        needed = "one number" if outputs == 1 else f"{outputs} numbers, one for each variable"
        raise TraceError(f"it must return {needed}, but returns {len(items)}")
    return tuple(map(trace.position, items))


def _explore(f: Any, trace: Trace, arguments: Layout, outputs: int) -> tuple[int, ...]:
    """Walk the tree of paths depth first, true side first, joining each fork with `where`."""
    true_sides: dict[int, tuple[int, ...]] = {}
    returns = False
    for _ in range(MAX_PATHS):
        result = _run(f, trace, arguments, outputs)
        returns = returns or bool(result)
        # After `if x > 0` and `elif x <= 0` there is still a path, which only NaN takes.
        result = result or (trace.const(math.nan),) * outputs
        while trace.decisions:
            condition, side = trace.decisions.popitem()
            if side:
                true_sides[condition] = result
                trace.decisions[condition] = False
                break
            result = tuple(
                yes if yes == no else trace.apply("where", condition, yes, no)
                for yes, no in zip(true_sides.pop(condition), result, strict=True)
            )
        else:
            if not returns:
                raise TraceError("it returns None")
            return result
    raise TraceError(TOO_MANY_PATHS)
