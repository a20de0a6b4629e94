"""`Function`: a graph with named variables, which can be called, differentiated and printed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg._arguments import checks, columns
from thalweg._base.cached import cached_property
from thalweg._base.float_mode import standard_floats
from thalweg._graph import graph as graphs
from thalweg._graph import names
from thalweg._graph.derivative import with_gradient
from thalweg._graph.formula import parse
from thalweg._graph.graph import Builder, Graph
from thalweg._graph.loops import has_sums
from thalweg._graph.lowering import lower
from thalweg._sources.agreement import spread
from thalweg._sources.arrays import elementwise, vector
from thalweg._sources.symbols import find_trace
from thalweg._sources.tracing import Layout, Original, layout, record, signature
from thalweg._tape.tape import compile_program

if TYPE_CHECKING:
    from thalweg._function.curvature import Curvature

#: A callable may be far slower than its graph, so after so many calls only some are checked.
_CHECKED_CALLS, _CHECKED_LATER = 1_000, 61


def is_sympy(source: Any) -> bool:
    return hasattr(source, "free_symbols")


class Function:
    """A real function of named variables, with exact derivatives.

    It is a snapshot: a later change to a closure or a global does not reach it.

    Parameters
    ----------
    source : str, callable, SymPy expression or Function
        A formula such as ``"x^2 + sin(y)"``, or a callable written with arithmetic, NumPy,
        `math`, ``if``, `min` and `max`.
    variables : sequence of str or int, optional
        The variables in order. By default they follow a callable's signature or a formula's
        left-hand side, as in ``"f(x, t) = x/t"``, and are in natural order otherwise (``x2``
        before ``x10``). An integer is the length of the one vector that a callable takes.
    parameters : sequence of str, optional
        For a formula, names that are variables too, though its left-hand side leaves them out
        (``a`` in ``"f(x) = a*x"``) or they would be a constant (``e`` in ``"e^x"``).

    Raises
    ------
    FormulaError
        If a formula or a SymPy expression cannot be read.
    TraceError
        If a callable does something that a graph cannot hold. A later call raises it too, if it
        finds that the graph and the callable differ there.

    Examples
    --------
    >>> import thalweg as tw
    >>> f = tw.Function("x^2 + y^2 + x*y")
    >>> f(2, 5)
    39.0
    >>> f.gradient(2, 5)
    array([ 9., 12.])
    >>> tw.Function(lambda v: v @ v, 2)
    Function('v0*v0 + v1*v1')
    """

    _variables: tuple[str, ...]
    _graph: Graph
    #: The callable that it was traced from, if any. A pickle leaves it behind.
    _originals: tuple[Original, ...] = ()
    _calls = 0

    @standard_floats
    def __init__(
        self,
        source: Any,
        variables: Iterable[Any] | int | None = None,
        *,
        parameters: Iterable[str] = (),
    ) -> None:
        also = names.checked([parameters] if isinstance(parameters, str) else parameters)
        if also and not isinstance(source, str):
            raise TypeError("parameters is for a formula: name those of a callable in variables")
        read = _read(source, _check_variables(variables), also)
        self._variables, self._graph, self._originals = read

    @classmethod
    def _of(cls, variables: tuple[str, ...], graph: Graph) -> Function:
        self = cls.__new__(cls)
        self._variables, self._graph = variables, graph
        return self

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the variables, in the order that calls take them."""
        return self._variables

    @standard_floats
    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """The value at a point, or at arrays of points, which broadcast.

        Give one argument for each variable, by position or by name, or one array whose last axis
        holds the coordinates.

        Examples
        --------
        >>> import thalweg as tw
        >>> f = tw.Function("x*y")
        >>> f([1, 2, 3], y=10)
        array([10., 20., 30.])
        >>> f([2, 5])
        10.0
        """
        columns = self._columns(args, named)
        if all(type(column) is float for column in columns):
            self._check([columns])
            return self._value.call(columns)[0]
        if trace := find_trace(columns):
            return elementwise(lambda *point: trace.call_graph(self._graph, *point)[0], columns)
        flat, shape = self._points(columns)
        values = self._value.evaluate(flat, math.prod(shape))
        return values.reshape(shape) if shape else values.item()

    @standard_floats
    def gradient(self, /, *args: Any, **named: Any) -> checks.Floats:
        """The partial derivatives, along a last axis. The arguments are those of a call.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.Function("x^2*y").gradient([1, 2], 3)
        array([[ 6.,  1.],
               [12.,  4.]])
        """
        columns = self._columns(args, named)
        if all(type(column) is float for column in columns):
            self._check([columns])
            return np.array(self._gradient.call(columns))
        if trace := find_trace(columns):
            return vector(trace.call_graph(self._slopes, *columns))  # type: ignore[return-value]
        flat, shape = self._points(columns)
        values: checks.Floats = self._gradient.evaluate(flat, math.prod(shape))
        return values.reshape(*shape, len(columns))

    @standard_floats
    def hessian(self, /, *args: Any, **named: Any) -> checks.Floats:
        """The second derivatives, along two last axes. The arguments are those of a call.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.Function("x^2*y").hessian(1, 3)
        array([[6., 2.],
               [2., 0.]])
        """
        flat, shape = self._points(self._columns(args, named))
        size = len(flat)
        return self._curvature.hessians(flat, math.prod(shape)).reshape(*shape, size, size)

    @standard_floats
    def partial(self, variable: str) -> Function:
        """The derivative along one variable, as a function of the same variables.

        Its products are tidied for reading, so it agrees with `gradient` to rounding.

        Examples
        --------
        >>> import thalweg as tw
        >>> print(tw.Function("R*T/(V - b) - a/V^2").partial("V"))
        2*a/V^3 - R*T/(V - b)^2
        """
        from thalweg._graph.tidying import tidy_partial

        name = getattr(variable, "name", variable)
        if name not in self._variables:
            raise ValueError(
                f"variable must be one of the {names.listing(self._variables)}, not {name!r:.60}"
            )
        graph = tidy_partial(self._graph, self._variables.index(name))
        result = Function._of(self._variables, graph)
        result._originals = self._originals
        return result

    def _points(self, columns: list[Any]) -> tuple[list[checks.Floats], tuple[int, ...]]:
        """The columns flattened, and their common shape, once a few of the points are checked."""
        flat, shape = _broadcast(columns)
        if self._originals:
            cells = spread(math.prod(shape))
            self._check([[c.item(cell % len(c)) for c in flat] for cell in cells])
        return flat, shape

    def _check(self, points: list[list[float]]) -> None:
        for original in self._originals:
            self._calls += 1
            if self._calls <= _CHECKED_CALLS or self._calls % _CHECKED_LATER == 0:
                original.check(points)

    def _columns(self, args: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        """One float, array or symbol for each variable."""
        variables = self._variables
        if named and named.keys() == set(variables[len(args) :]):
            args, named = (*args, *[named[name] for name in variables[len(args) :]]), {}
        if len(args) == 1 < len(variables) and not named:
            point = columns.arrange(args[0], variables, "the point")
            points = vector(point) if find_trace([point]) else checks.floats("the point", point)
            if points.shape[-1:] == (len(variables),):
                args = tuple(points.tolist() if points.ndim == 1 else np.moveaxis(points, -1, 0))
        if named or len(args) != len(variables):
            given = f"{len(args)} by position" + "".join(f", {name}" for name in named)
            raise TypeError(f"the function has {names.listing(variables)}, but was given {given}")
        return [
            arg if type(arg) is float else _column(name, arg)
            for name, arg in zip(variables, args, strict=True)
        ]

    @cached_property
    def _slopes(self) -> Graph:
        size = len(self._variables)
        graph = graphs.finished(with_gradient(self._graph, range(size), size))
        return graph._replace(outputs=graph.outputs[1:])

    @cached_property
    def _value(self) -> Any:
        for original in self._originals:
            if original.program.graph is self._graph:
                return original.program.compiled
        return _compiled(self._graph)

    @cached_property
    def _gradient(self) -> Any:
        return _compiled(self._slopes)

    @cached_property
    def _curvature(self) -> Curvature:
        from thalweg._function.curvature import Curvature

        return Curvature(self._graph, self._slopes)

    @cached_property
    def _objectives(self) -> dict[tuple[str, ...], Any]:
        """Where `objectives` keeps its latest with a derived gradient, by its parameters."""
        return {}

    @cached_property
    def _hash(self) -> int:
        return hash((self._variables, self._graph))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Function):
            return NotImplemented
        return (self._variables, self._graph) == (other._variables, other._graph)

    @standard_floats
    def __str__(self) -> str:
        from thalweg._graph.printing import formula

        text = formula(self._graph, self._variables)
        nodes = self._graph.nodes
        bases = {node[1] for node in nodes if node[0] == "pow" and nodes[node[2]][0] != "const"}
        if "e" not in self._variables or self._variables.index("e") not in bases:
            return text
        # Unless the formula names it as a variable, e^x reads as exp(x).
        parts, semicolon, last = text.rpartition("; ")
        return f"{parts}{semicolon}f({', '.join(self._variables)}) = {last}"

    def __repr__(self) -> str:
        text = str(self)
        if len(text) > 400 or has_sums(self._graph.nodes):
            text = text if len(text) <= 400 else f"{text[:200]} ..."
            return f"<Function of {names.listing(self._variables)}: {text}>"
        used = {arg for node in self._graph.nodes for arg in graphs.operands(node)}
        used.update(self._graph.outputs)
        found = [name for number, name in enumerate(self._variables) if number in used]
        if names.natural_order(set(found) - set(names.CONSTANTS)) == self._variables:
            return f"Function({text!r})"
        return f"Function({text!r}, variables={self._variables})"

    @standard_floats
    def _repr_latex_(self) -> str | None:
        from thalweg._graph.printing import latex

        return latex(self._graph, self._variables)

    def _to_json(self) -> dict[str, Any]:
        return {"variables": list(self._variables), "graph": graphs.to_json(self._graph)}

    @classmethod
    def _from_json(cls, data: Any) -> Function:
        match data:
            case {"variables": list(variables), "graph": graph} if all(
                isinstance(name, str) for name in variables
            ):
                return cls._of(names.checked(variables), graphs.from_json(graph, len(variables), 1))
        raise ValueError("the stored function lacks its variables or its graph")

    def __reduce__(self) -> tuple[Any, ...]:
        return Function._of, (self._variables, self._graph)


def _compiled(graph: Graph) -> Any:
    return compile_program(lower(graph))


def _column(name: str, value: Any) -> Any:
    if type(value) is int:
        return checks.number(name, value)
    first = value[:1] if isinstance(value, list | tuple) and len(value) > 100 else value
    return value if find_trace([first]) else checks.floats(name, value)


def _broadcast(columns: list[Any]) -> tuple[list[checks.Floats], tuple[int, ...]]:
    """Flat arrays, each of the common size or of one cell, and the common shape."""
    arrays = [np.asarray(column, np.float64) for column in columns]
    shapes = [array.shape for array in arrays]
    shape = shapes[0] if shapes else ()
    if shapes.count(shape) < len(shapes):
        shapes = list(dict.fromkeys(shapes))
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            message = f"the arguments have shapes that do not broadcast: {shapes}"
            raise ValueError(message) from None
        arrays = [a if a.size == 1 else np.broadcast_to(a, shape) for a in arrays]
    return [array.ravel() for array in arrays], shape


def _check_variables(variables: Any) -> tuple[str, ...] | int | None:
    if variables is None:
        return None
    if isinstance(variables, str):
        return names.checked(variables.replace(",", " ").split())
    if is_sympy(variables):
        variables = [variables]
    if isinstance(variables, set | frozenset):
        raise TypeError("variables must be in order: pass a list, not a set")
    if not isinstance(variables, Iterable):
        return checks.count("variables", variables, least=1)
    from thalweg._sources.from_sympy import symbol_name

    return names.checked(symbol_name(name) if is_sympy(name) else name for name in variables)


def _read(
    source: Any, variables: tuple[str, ...] | int | None, parameters: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], Graph, tuple[Original, ...]]:
    if callable(source) and not isinstance(source, Function) and not is_sympy(source):
        variables, arguments = _arrange(source, variables)
        return names.checked(variables), *record(source, arguments).finish()
    if isinstance(variables, int):
        found, graph, originals = _read(source, None, parameters)
        if len(found) != variables:
            raise ValueError(f"variables is {variables}, but source has {names.listing(found)}")
        return found, graph, originals
    if isinstance(source, str):
        return *parse(source, variables, parameters), ()
    if is_sympy(source):
        from thalweg._sources.from_sympy import convert

        return *convert(source, variables), ()
    if not isinstance(source, Function):
        raise TypeError(
            f"a function must be a formula, a callable or a SymPy expression, not {source!r:.60}"
        )
    if variables is None:
        return source._variables, source._graph, source._originals
    if missing := [name for name in source._variables if name not in variables]:
        raise ValueError(f"{missing[0]} is not among the {names.listing(variables)}")
    builder = Builder(len(variables))
    places = list(map(variables.index, source._variables))
    graph = builder.finish(range(len(variables)), builder.inline(source._graph, places))
    return variables, graph, tuple(original.within(places) for original in source._originals)


def _arrange(f: Any, variables: tuple[str, ...] | int | None) -> tuple[tuple[str, ...], Layout]:
    """The variables of a callable, and how to pass them."""
    arguments = signature(f)
    required = arguments.required
    if variables is None:
        variables = required or (("x",) if arguments.variadic else arguments.optional[:1])
    whole = isinstance(variables, int) and len(required) == 1
    if isinstance(variables, int):
        stem = required[0] if whole else "x"
        fits = len(required) == variables and not whole
        variables = required if fits else names.coordinates(stem, variables)
    size = len(variables)
    if not whole and set(required) <= set(variables) <= {*required, *arguments.optional}:
        return variables, layout(size, arguments, {name: n for n, name in enumerate(variables)})
    if len(required) == 1 and (whole or (size > 1 and not arguments.variadic)):
        return variables, layout(size, arguments, {required[0]: range(size)})
    if size < len(required) or (
        size > len(required) + len(arguments.optional) and not arguments.variadic
    ):
        raise ValueError(f"variables gives {size}, but the callable has {names.listing(required)}")
    return variables, Layout(size, range(size), {})
