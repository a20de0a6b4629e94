"""What a descent or a neuron runs: a function with its gradient, and some variables held fixed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments.checks import Floats
from thalweg._base.cache import Cache
from thalweg._base.cached import cached_property
from thalweg._base.errors import TraceError
from thalweg._base.float_mode import standard_floats
from thalweg._base.message import Message
from thalweg._function.function import Function, is_sympy
from thalweg._graph import graph as graphs
from thalweg._graph import loops, names
from thalweg._graph.derivative import with_gradient
from thalweg._graph.formula import parse
from thalweg._graph.graph import Builder, Graph
from thalweg._graph.lowering import lower
from thalweg._sources.tracing import (
    ONE_NUMBER,
    Block,
    Layout,
    Original,
    Place,
    Recording,
    layout,
    record,
    signature,
)
from thalweg._tape.runner import Runner, compile_tape
from thalweg._tape.tape import Tape, compile_program

if TYPE_CHECKING:
    from thalweg._function.curvature import Curvature

#: The names and shapes of the parameters that are arrays.
Arrays = tuple[tuple[str, tuple[int, ...]], ...]

# Sizes are in nodes and characters.
_FUNCTIONS: Cache[Function] = Cache(count=64, size=100_000)
_OBJECTIVES: Cache[Objective] = Cache(count=64, size=500_000)


class Objective:
    """A function and its gradient as one tape.

    The inputs of `tape` are `variables`, then `parameters`. Its outputs are the value, then one
    partial for each of `variables`.
    """

    # The callables are the one thing that `checked_against` does not share.
    __slots__ = ("__dict__", "__weakref__", "originals")

    def __init__(self, function: Function, parameters: tuple[str, ...], rough: Graph) -> None:
        self.function = function
        self.parameters = parameters
        self.variables = _moving(function, parameters)
        #: A descent needs no more than this, so the graph is finished only on request.
        self.rough = rough
        #: Whether the gradient is the one that today's rules derive from `function`.
        self._derived = False
        #: The callables that it was traced from. Caches, pickles and stores leave them behind.
        self.originals: tuple[Original, ...] = ()

    def checked_against(self, originals: tuple[Original, ...]) -> Objective:
        """The same objective, with the same compiled programs, and these callables to `check`."""
        if not originals:
            return self
        view = Objective.__new__(Objective)
        view.__dict__, view.originals = self.__dict__, originals
        return view

    def check(self, points: list[list[float]], *, python: bool = False) -> None:
        """Raise `TraceError` if a traced callable differs from its graph at any row of inputs."""
        for original in self.originals:
            original.check(points, python)

    @cached_property
    def graph(self) -> Graph:
        return graphs.finished(self.rough)

    @cached_property
    def tape(self) -> Tape:
        return lower(self.graph)

    @cached_property
    def recurrences(self) -> dict[Hashable, Any]:
        """Where the latest iteration that is built on it is kept."""
        return {}

    @cached_property
    def program(self) -> Any:
        return compile_program(self.tape)

    @cached_property
    def python(self) -> Runner:
        """The tape as a plain function of floats."""
        return compile_tape(self.tape)

    @cached_property
    def python_gradient(self) -> Runner:
        """As `python`, for the partials alone."""
        return compile_tape(self.tape._replace(outputs=self.tape.outputs[1:]))

    @cached_property
    def flat(self) -> bool:
        """Whether every partial is the constant zero, as for a step function."""
        nodes = [self.graph.nodes[output] for output in self.graph.outputs[1:]]
        return all(node[0] == "const" and float.fromhex(node[1]) == 0 for node in nodes)

    @cached_property
    def curvature(self) -> Curvature:
        """The second derivatives of `function`, whatever gradient replaces the derived one."""
        from thalweg._function.curvature import Curvature

        graph = (self if self._derived else _joined(self.function, self.parameters, None)).graph
        (last,) = outputs = graph.outputs[:1]  # In depth-first order, the value's nodes come first.
        value = Graph(graph.inputs, graph.nodes[: max(last + 1, graph.inputs)], outputs)
        return Curvature(value, graph._replace(outputs=graph.outputs[1:]))

    @cached_property
    def nbytes(self) -> int:
        """The size of its data."""
        return loops.data_bytes(self.graph.nodes)

    @property
    def is_small(self) -> bool:
        """Whether the kind of a point is found in the blink of an eye."""
        size = len(self.variables)
        if size > 200 or len(self.graph.nodes) > 20_000:
            return False
        return not self.nbytes or size * loops.cost(Builder.resuming(self.graph)) <= 50_000_000

    @standard_floats
    def kinds(self, points: Floats, *, python: bool = False) -> NDArray[np.int8]:
        """The `Kind` of each row of inputs, taken to be near a critical point."""
        return self.curvature.kinds(points, python=python)

    def to_json(self) -> dict[str, Any]:
        # A derived gradient is stored too, so that its bits do not depend on later rules.
        return {
            "function": self.function._to_json(),
            "parameters": list(self.parameters),
            "value_and_gradient": graphs.to_json(self.graph),
        }

    @classmethod
    def from_json(cls, data: Any) -> Objective:
        match data:
            case {"function": stored, "parameters": list(held), "value_and_gradient": graph} if all(
                isinstance(name, str) for name in held
            ):
                function, parameters = Function._from_json(stored), names.checked(held)
                outputs = 1 + len(_moving(function, parameters))
                inputs = len(function.variables)
                return cls(function, parameters, graphs.from_json(graph, inputs, outputs))
        raise ValueError("the stored objective lacks its function, parameters or gradient")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.function, self.parameters, self.graph)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Objective) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash((self.function, self.parameters))


def objective(
    f: Any,
    size: int | None,
    parameters: tuple[str, ...],
    gradient: Any,
    argument: str = "start",
    arrays: Arrays = (),
) -> Objective:
    """The objective for a start of `size` coordinates, or for a scalar start if that is None.

    `argument` is what an error calls the start. A callable takes the `arrays` whole, and their
    entries are among the `parameters`.
    """
    function, originals = _function(f, size, parameters, argument, arrays)
    known: Objective | None = function._objectives.get(parameters)
    moving = known.variables if known else _moving(function, parameters)
    if len(moving) != (1 if size is None else size):
        raise misfit(argument, size, moving)
    if originals and function.variables != moving + parameters:
        originals = tuple(original.within(_places(function, parameters)) for original in originals)
    if gradient is not None:
        slopes, others = _gradient(gradient, moving, size, parameters, arrays)
        return _joined(function, parameters, slopes).checked_against(originals + others)
    if known is None:  # It lives as long as the function, however large it is.
        function._objectives.clear()
        known = function._objectives[parameters] = _joined(function, parameters, None)
    return known.checked_against(originals)


def _function(
    f: Any, size: int | None, parameters: tuple[str, ...], argument: str, arrays: Arrays
) -> tuple[Function, tuple[Original, ...]]:
    """`Function(f)`, looked up by its text or its trace, with the vector case worked out."""
    if isinstance(f, Function):
        return f, f._originals
    if isinstance(f, str):
        return formula(f, parameters), ()
    if not callable(f) or is_sympy(f):
        return Function(f), ()
    variables, recording = record_point(f, size, parameters, arrays, None, 1, "f", argument)
    key = variables, (program := recording.program())
    function = _FUNCTIONS.get(key) or _FUNCTIONS.put(
        key, Function._of(names.checked(variables), program.graph), loops.size(program.graph.nodes)
    )
    return function, recording.originals(program)


def formula(text: str, parameters: tuple[str, ...]) -> Function:
    """The function of a formula. Among the `parameters`, `e` is a name like any other."""
    key = text, parameters
    return _FUNCTIONS.get(key) or _FUNCTIONS.put(
        key, Function._of(*parse(text, None, parameters)), len(text) + len(parameters)
    )


def _keep(key: Hashable, result: Objective) -> Objective:
    nodes = result.rough.nodes
    return _OBJECTIVES.put(key, result, 3 * len(nodes) + loops.size(nodes))


def _joined(function: Function, parameters: tuple[str, ...], slopes: Graph | None) -> Objective:
    if found := _OBJECTIVES.get((function, parameters, slopes)):
        return found
    # A twin, so that the cache holds none of the programs of the caller's function.
    twin = Function._of(function.variables, function._graph)
    result = Objective(twin, parameters, _join(twin, parameters, slopes))
    result._derived = slopes is None
    return _keep((twin, parameters, slopes), result)


@standard_floats
def _restore(function: Function, parameters: tuple[str, ...], graph: Graph) -> Objective:
    """Unpickle through the cache, so that a worker compiles once for all its tasks."""
    key = "restored", function, parameters, graph
    return _OBJECTIVES.get(key) or _keep(key, Objective(function, parameters, graph))


def _moving(function: Function, parameters: tuple[str, ...]) -> tuple[str, ...]:
    variables = function.variables
    for name in parameters:
        if name not in variables:
            raise ValueError(f"parameters has {name!r:.60}, but f has {names.listing(variables)}")
    return tuple([name for name in variables if name not in parameters])


def misfit(argument: str, size: int | None, moving: tuple[str, ...], role: str = "f") -> ValueError:
    start = "is one number" if size is None else f"has {size} coordinate{'s' * (size != 1)}"
    spare = argument == "start" and len(moving) > (size or 1)
    hint = "; give each a coordinate, or hold some fixed with `parameters=`" if spare else ""
    if "e" in moving:
        hint += " (e is a variable, except in e^x: write exp(1) for the constant)"
    return ValueError(Message(f"{argument} {start}, but {role} has {names.listing(moving)}{hint}"))


def _places(function: Function, parameters: tuple[str, ...]) -> list[int]:
    """Where each of the function's variables is among an objective's inputs."""
    places = {name: n for n, name in enumerate(_moving(function, parameters) + parameters)}
    return [places[name] for name in function.variables]


def _join(function: Function, parameters: tuple[str, ...], slopes: Graph | None) -> Graph:
    order = _places(function, parameters)
    if slopes is None:
        return with_gradient(function._graph, order, len(order) - len(parameters))
    inputs = range(len(order))
    builder = Builder(len(order))
    return builder.finish(
        inputs, builder.inline(function._graph, order) + builder.inline(slopes, inputs)
    )


def places_of(parameters: tuple[str, ...], arrays: Arrays, first: int) -> dict[str, Place]:
    """The inputs that each parameter gets, from the `first` on. An array gets all its entries'."""
    places: dict[str, Place] = {name: at for at, name in enumerate(parameters, first)}
    for name, shape in arrays:
        entries = [places.pop(entry) for entry in names.coordinates(name, math.prod(shape))]
        places[name] = Block(cast(int, entries[0]), shape)
    return places


def record_point(
    f: Any,
    size: int | None,
    parameters: tuple[str, ...],
    arrays: Arrays,
    known: tuple[str, ...] | None,
    outputs: int,
    role: str,
    argument: str = "start",
) -> tuple[tuple[str, ...], Recording]:
    """Trace a callable of a point. For a gradient, the moving variables are already `known`."""
    arguments = signature(f)
    if size is None and not parameters and len(arguments.required) == arguments.positional == 1:
        return arguments.required, record(f, ONE_NUMBER, outputs, role)
    count = 1 if size is None else size
    given: dict[str, Place] = {}
    for name, place in places_of(parameters, arrays, count).items():
        if name in arguments.required or name in arguments.optional:
            given[name] = place
        elif known is None:
            found = names.listing(arguments.required + arguments.optional)
            raise ValueError(f"parameters has {name!r:.60}, but {role} has {found}")
    moving = tuple([name for name in arguments.required if name not in given])
    inputs = count + len(parameters)
    if not moving and arguments.variadic:
        variables = ("x",) if size is None else names.coordinates("x", size)
        return variables + parameters, record(f, Layout(inputs, range(count), given), outputs, role)
    moving = moving or tuple([name for name in arguments.optional if name not in given][:count])
    if len(moving) == count:
        order = known if known and set(known) == set(moving) else moving
        scalars = layout(inputs, arguments, given | {name: n for n, name in enumerate(order)})
        try:
            return moving + parameters, record(f, scalars, outputs, role)
        except TraceError:
            if size != 1:  # With one coordinate, the argument may still be a vector.
                raise
    if len(moving) != 1 or size is None:
        raise misfit(argument, size, moving, role)
    variables = names.coordinates(moving[0], size) + parameters
    whole = layout(inputs, arguments, given | {moving[0]: range(size)})
    try:
        return variables, record(f, whole, outputs, role)
    except TraceError as error:
        note = f"{argument} has {size} coordinate{'s' * (size != 1)}, so {moving[0]} is a vector"
        raise TraceError(f"{error} ({note})") from error.__cause__


def _gradient(
    source: Any,
    moving: tuple[str, ...],
    size: int | None,
    parameters: tuple[str, ...],
    arrays: Arrays,
) -> tuple[Graph, tuple[Original, ...]]:
    """The graph of a gradient that the caller wrote, from the variables and then the parameters."""
    variables = moving + parameters
    inputs = range(len(variables))
    if is_sympy(source) and hasattr(source, "shape"):
        source = list(source)
    several = isinstance(source, Sequence | np.ndarray) and not isinstance(source, str)
    builder = Builder(len(variables))
    outputs: list[int] = []
    originals: list[Original] = []
    for part in source if several else [source]:
        if (
            isinstance(part, Function)
            and len(part.variables) == len(variables)
            and set(part.variables).isdisjoint(variables)
        ):
            graph, own = part._graph, part._originals
        elif isinstance(part, Function | str) or is_sympy(part):
            function = Function(part, variables)
            graph, own = function._graph, function._originals
        elif callable(part):
            count = 1 if several else len(moving)
            _, recording = record_point(part, size, parameters, arrays, moving, count, "gradient")
            program = recording.program()
            graph, own = program.graph, recording.originals(program)
        else:
            raise TypeError(
                "gradient must be a callable, a formula or a Function, or one of these for each"
                f" variable, not {part!r:.60}"
            )
        originals += own
        if not several and len(graph.outputs) == len(moving):
            return graph, tuple(originals)
        outputs += builder.inline(graph, inputs)
    if len(outputs) != len(moving):
        raise ValueError(f"gradient has {len(outputs)} partials, but f has {names.listing(moving)}")
    return builder.finish(inputs, outputs), tuple(originals)
