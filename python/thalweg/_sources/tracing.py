"""Record a callable as a graph, by running it on symbols once for each path through it."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from thalweg._base.cache import Cache
from thalweg._base.errors import MAX_CALLS, MAX_OPERATIONS, MAX_PATHS, TraceError
from thalweg._graph import loops
from thalweg._graph.graph import Graph
from thalweg._sources import agreement
from thalweg._sources.agreement import LazyProgram
from thalweg._sources.arrays import flat_vector
from thalweg._sources.handlers import codes
from thalweg._sources.purity import fingerprint, names_in
from thalweg._sources.rows import Attempts, RowTrace, is_long, is_small
from thalweg._sources.symbols import TOO_MANY_PATHS, Symbol, Trace

# Sizes are in nodes.
_PROGRAMS: Cache[LazyProgram] = Cache(count=128, size=200_000)
_PURE_TRACES: Cache[tuple[Trace, tuple[int, ...]]] = Cache(count=64, size=100_000)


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


class Block(NamedTuple):
    """Consecutive inputs that are passed as an array."""

    first: int
    shape: tuple[int, ...]


#: The inputs that an argument gets: one, a vector of them, or an array.
Place = int | range | Block


class Layout(NamedTuple):
    """Which inputs each argument of a callable gets."""

    inputs: int
    positional: Sequence[Place]
    keywords: dict[str, Place]


#: The commonest layout, which has short cuts.
ONE_NUMBER = Layout(1, [0], {})


def layout(inputs: int, arguments: Signature, given: Mapping[str, Place]) -> Layout:
    keywords = dict(given)
    positional = [keywords.pop(name) for name in arguments.required[: arguments.positional]]
    result = Layout(inputs, positional, keywords)
    return ONE_NUMBER if result == ONE_NUMBER else result


class Recording(NamedTuple):
    """A trace before it is put in order, which is all that a look-up in the cache needs."""

    trace: Trace
    outputs: tuple[int, ...]
    f: Any
    arguments: Layout
    role: str

    def finish(self) -> tuple[Graph, tuple["Original", ...]]:
        """The graph, unless the callable clearly computes something else on plain floats.

        With it comes the callable to check in use, unless floats would take that another way.
        """
        program = self._checked()
        return program.graph, self.originals(program)

    def program(self) -> LazyProgram:
        """As `finish`, through a cache: the same trace of the same code gives the same object."""
        # With the code, one callable does not pass on the strength of another's check.
        code = self.f.__code__ if type(self.f) is FunctionType else None
        key = code, tuple(nodes := self.trace.nodes), self.outputs
        return _PROGRAMS.get(key) or _PROGRAMS.put(key, self._checked(), loops.size(nodes))

    def originals(self, program: LazyProgram) -> tuple["Original", ...]:
        return (Original(self.f, self.arguments, self.role, program),) * self.trace.comparable

    def _checked(self) -> LazyProgram:
        program = LazyProgram(self.trace.finish(range(self.trace.inputs), self.outputs))
        for original in self.originals(program):
            points = agreement.trial_points(self.trace.inputs).tolist()
            for point, traced in zip(points, program(points), strict=True):
                original.investigate(point, traced)
        return program


@dataclass(slots=True)
class Original:
    """A callable, kept so that the graph traced from it can be checked wherever that is used.

    The graph may have become part of a larger one, whose inputs `check` is given.
    """

    f: Any
    arguments: Layout
    role: str
    program: LazyProgram
    #: Where the graph's inputs are among the larger one's, unless they are the same.
    places: Sequence[int] | None = None
    #: It traces differently now: its closure has changed, or it draws random numbers.
    outdated: bool = False
    #: After `f = Function(lambda x: f(x) + 1)`, the callable leads back to its own check.
    running: bool = False

    def within(self, places: Sequence[int]) -> "Original":
        """The same, for a larger graph that has the present inputs at `places`."""
        if self.places is not None:
            places = [places[at] for at in self.places]
        return Original(self.f, self.arguments, self.role, self.program, places)

    @np.errstate(all="ignore")
    def check(self, points: list[list[float]], python: bool = False) -> None:
        """Raise `TraceError` if the callable clearly differs from its graph at any point."""
        if self.outdated or self.running or not points:
            return
        if (places := self.places) is not None:
            points = [[whole[at] for at in places] for whole in points]
        self.running = True
        try:
            for point, traced in zip(points, self.program(points, python), strict=True):
                plain = self.results(point)
                if plain != traced and not all(map(agreement.is_close, plain, traced)):
                    # A run often ends where all but rounding cancels, and this is quick to see.
                    (near,) = self.program([agreement.nudged(point)], python)
                    if not all(map(agreement.is_within, plain, traced, near)):
                        self.investigate(point, traced)
        finally:
            self.running = False

    def investigate(self, point: list[float], traced: list[float]) -> None:
        """Raise `TraceError` if the callable differs, and nothing innocent explains it."""
        plain = agreement.sample(self.results, point, len(traced))
        if plain is None or all(map(agreement.is_close, plain, traced)):
            return
        graph = self.program.graph
        cause = self._traces_alike() and agreement.difference(graph, point, plain, traced)
        if (
            cause
            and all(agreement.sample(self.results, point, len(plain)) == plain for _ in range(8))
            and all(self._traces_alike() for _ in range(8 * (len(graph.nodes) < 10_000)))
        ):
            raise TraceError(f"cannot trace {self.role}: {cause}")

    def results(self, point: list[float]) -> list[float]:
        """The real numbers that the callable gives on plain floats, or none if it fails."""
        f, arguments = self.f, self.arguments
        try:
            result = f(*point) if arguments is ONE_NUMBER else _call(f, arguments, point, np.array)
            if isinstance(result, float):
                return [float(result)]
            array = np.asarray(result)
        except TraceError:  # A `Function` that it calls has failed its own check.
            raise
        except Exception:
            return []
        return array.astype(float).ravel().tolist() if array.dtype.kind in "fiub" else []

    def _traces_alike(self) -> bool:
        if not self.outdated:
            graph = self.program.graph
            try:
                trace, outputs, *_ = record(self.f, self.arguments, len(graph.outputs))
                self.outdated = trace.finish(range(trace.inputs), outputs) != graph
            except TraceError:
                self.outdated = True
        return not self.outdated


def record(f: Any, arguments: Layout, outputs: int = 1, role: str = "the function") -> Recording:
    """Trace `f`, which must return `outputs` numbers."""
    pure = fingerprint(f)
    if pure is None or f.__defaults__ or f.__kwdefaults__:
        return _record_with_loops(f, arguments, outputs, role)
    key = pure, outputs, arguments.inputs, *arguments.positional, tuple(arguments.keywords.items())
    if not (known := _PURE_TRACES.get(key)):
        trace, found, *_ = _record_with_loops(f, arguments, outputs, role)
        known = _PURE_TRACES.put(key, (trace, found), loops.size(trace.nodes))
    return Recording(*known, f, arguments, role)


def _record_with_loops(f: Any, arguments: Layout, outputs: int, role: str) -> Recording:
    attempts = Attempts()
    while True:
        try:
            recording = _record(f, arguments, outputs, role, attempts)
            break
        except TraceError as error:
            if attempts.give_way():
                continue
            if attempts.obstacle is None:
                raise
            rows, cause = attempts.obstacle
            note = f"its {rows:,} rows are written out one by one, since they need {cause}"
            raise TraceError(f"{error} ({note})") from error.__cause__
    if attempts.looped and is_small(recording.trace):
        with suppress(TraceError):
            return _record(f, arguments, outputs, role, Attempts(starts_loops=False))
    return recording


def _record(f: Any, arguments: Layout, outputs: int, role: str, attempts: Attempts) -> Recording:
    if _stands_alone(f):
        trace = RowTrace(arguments.inputs, attempts)
        try:
            result = _run(f, trace, arguments, outputs)
        except Exception as error:
            if len(trace.nodes) > MAX_OPERATIONS or trace.calls > MAX_CALLS:
                raise _failure(role, trace, error) from error
        else:
            if result and not trace.decisions:
                return Recording(trace, result, f, arguments, role)

    # It needs `math`, has helpers to look into, or may have branched in `min` or `max`.
    from thalweg._sources.substitution import versions

    for version in versions(f):
        trace = RowTrace(arguments.inputs, attempts)
        try:
            return Recording(
                trace, _explore(version, trace, arguments, outputs), f, arguments, role
            )
        except Exception as error:
            cause = error
    if not isinstance(cause, TraceError):
        with suppress(Exception):  # Our stand-in for some object or array may be at fault.
            plain = RowTrace(arguments.inputs, attempts)
            return Recording(plain, _explore(f, plain, arguments, outputs), f, arguments, role)
    raise _failure(role, trace, cause) from cause


def _failure(role: str, trace: Trace, error: Exception) -> TraceError:
    cause = str(error) if isinstance(error, TraceError) else f"it raised {error!r:.300}"
    return TraceError(f"cannot trace {role}: {trace.failure or cause}")


def _stands_alone(f: Any) -> bool:
    """Whether `f` is worth a first try as it is: it names nothing that needs a substitute."""
    if type(f) is not FunctionType:
        return isinstance(f, np.ufunc)
    names = names_in(f.__code__)
    try:
        named = [*map(f.__globals__.get, names), *[c.cell_contents for c in f.__closure__ or ()]]
    except ValueError:  # A name that is not bound yet.
        return False
    dots = "dot" in names and any(map(is_long, [*named, *(f.__defaults__ or ())]))
    return not (_catches(f.__code__) or dots or FunctionType in map(type, named))


@lru_cache(maxsize=64)
def _catches(code: CodeType) -> bool:
    """Whether `code` may catch an exception."""
    # Generators have a table of their own from Python 3.12 on, and can hold no statement.
    return any(part.co_exceptiontable for part in codes(code) if not part.co_name.startswith("<"))


def _call(f: Any, arguments: Layout, inputs: list[Any], array: Callable[[Any], Any]) -> Any:
    positional = [_argument(at, inputs, array) for at in arguments.positional]
    if not arguments.keywords:
        return f(*positional)
    keywords = {name: _argument(at, inputs, array) for name, at in arguments.keywords.items()}
    return f(*positional, **keywords)


def _argument(at: Place, inputs: list[Any], array: Callable[[Any], Any]) -> Any:
    if isinstance(at, range):
        return array(inputs[at.start : at.stop])
    if isinstance(at, int):
        return inputs[at]
    return array(inputs[at.first : at.first + math.prod(at.shape)]).reshape(at.shape)


def _run(f: Callable[..., Any], trace: Trace, arguments: Layout, outputs: int) -> tuple[int, ...]:
    """The output nodes on one path, or none if the callable returns nothing there."""
    trace.calls = 0
    if arguments is ONE_NUMBER:
        result = f(Symbol(trace, 0))
    else:
        symbols = [Symbol(trace, at) for at in range(trace.inputs)]
        result = _call(f, arguments, symbols, flat_vector)
    if trace.failure:
        raise TraceError(trace.failure)
    if result is None:
        return ()
    if type(result) is Symbol and outputs == 1:
        return (trace.position(result),)
    items = list(np.asarray(result, object).flat)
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
