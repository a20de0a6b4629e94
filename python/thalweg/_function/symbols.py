"""Stand-ins for numbers and arrays, which record what a callable does to them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from thalweg._function.errors import MAX_OPERATIONS, MAX_PATHS, TraceError
from thalweg._function.formula import call
from thalweg._function.graph import ARITY, CONDITIONS, Builder, Graph
from thalweg._function.vocabulary import ALIASES, FUNCTIONS, operation

TOO_MANY_PATHS = (
    f"it has more than {MAX_PATHS} paths, from a loop that ends on the value of a variable or from"
    " many if statements; use a fixed count, or np.where, np.minimum and np.maximum"
)
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "invert": "not"}
_NEEDS_NUMBER = (
    "it needs a variable as a plain number, as float(x), int(x), a float array, a look-up or"
    " compiled code does; use arithmetic and the functions of NumPy or math on it"
)


class Trace(Builder):
    """The graph of a callable, and the path that its current run is taking."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.inputs = inputs
        #: The side taken at each condition. Those of a run start with the ones forced on it.
        self.decisions: dict[int, bool] = {}
        #: Kept so that a callable that catches our error still fails.
        self.failure: str | None = None

    def refuse(self, cause: str) -> NoReturn:
        self.failure = self.failure or cause
        raise TraceError(cause)

    def symbol(self, position: int) -> Symbol:
        if position > MAX_OPERATIONS and (
            position > 2 * MAX_OPERATIONS
            or position - len(self.values) - self.inputs >= MAX_OPERATIONS
        ):
            self.refuse(f"it has more than {MAX_OPERATIONS:,} operations")
        return Symbol(self, position)

    def position(self, value: Any) -> int:
        """The node for a symbol or a number."""
        if type(value) is Symbol:
            if value.trace is not self:
                self.refuse("it uses a variable of another function, or of an earlier call")
            return value.position
        if type(value) in (float, int) or (
            isinstance(value, Number | np.bool_)
            and not isinstance(value, complex | np.complexfloating)
        ):
            return self.const(float(value))
        if isinstance(value, np.ndarray) and value.size == 1:
            return self.position(value.item())
        self.refuse(f"it uses {value!r:.60} where a real number belongs")

    def decide(self, condition: int) -> bool:
        if condition not in self.decisions and len(self.decisions) >= MAX_PATHS:
            self.refuse(TOO_MANY_PATHS)
        return self.decisions.setdefault(condition, True)

    def call(self, name: str, *args: Any) -> Symbol:
        """Apply the function that NumPy or `math` calls `name`."""
        positions = [self.position(arg) for arg in args]
        if name in _BITWISE:
            if not all(
                self.nodes[position][0] in CONDITIONS or isinstance(arg, bool | np.bool_)
                for position, arg in zip(positions, args, strict=True)
            ):
                self.refuse(
                    "^ is not a power in Python: write **"
                    if name == "bitwise_xor"
                    else "&, | and ~ work on conditions only: bracket each, as in (x > 0) & (x < 1)"
                )
            name = _BITWISE[name]
        elif name in ("floor_divide", "remainder"):
            # Only for these divisors does the floor of the rounded quotient match Python's.
            if math.frexp(self.values.get(positions[1], 0.0))[0] != 0.5:
                self.refuse("% and // work only with a power of two; write x - c*np.floor(x/c)")
            whole = self.call("floor", args[0] / args[1])
            return whole if name == "floor_divide" else args[0] - args[1] * whole
        op = operation(name) or self.refuse(f"{name} is not among the functions that Thalweg has")
        if ARITY.get(op, len(args)) != len(args):
            self.refuse(f"{name} was given {len(args)} arguments, and takes {ARITY[op]}")
        return self.symbol(call(self, op, positions))

    def call_graph(self, graph: Graph, *args: Any) -> list[Symbol]:
        return [self.symbol(output) for output in self.inline(graph, map(self.position, args))]


def _arithmetic(op: str, ufunc: np.ufunc, *, swap: bool = False) -> Callable[[Symbol, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        trace = self.trace
        if type(other) is float or type(other) is int:
            position = trace.const(float(other))
        elif type(other) is Symbol and other.trace is trace:
            position = other.position
        else:
            return ufunc(other, self) if swap else ufunc(self, other)
        if swap:
            return trace.symbol(trace.apply(op, position, self.position))
        return trace.symbol(trace.apply(op, self.position, position))

    return method


def _both(op: str, ufunc: np.ufunc) -> tuple[Callable[[Symbol, Any], Any], ...]:
    return _arithmetic(op, ufunc), _arithmetic(op, ufunc, swap=True)


def _by_ufunc(ufunc: np.ufunc) -> tuple[Callable[[Symbol, Any], Any], ...]:
    return lambda self, other: ufunc(self, other), lambda self, other: ufunc(other, self)


def _named(name: str) -> Callable[..., Symbol]:
    return lambda self, *others: self.trace.call(name, self, *others)


class Symbol:
    """A number that depends on the variables."""

    __slots__ = ("position", "trace")
    # As a NumPy scalar has them.
    dtype, shape, ndim, size = np.dtype(object), (), 0, 1

    def __init__(self, trace: Trace, position: int) -> None:
        self.trace = trace
        self.position = position

    __add__, __radd__ = _both("add", np.add)
    __sub__, __rsub__ = _both("sub", np.subtract)
    __mul__, __rmul__ = _both("mul", np.multiply)
    __truediv__, __rtruediv__ = _both("div", np.divide)
    __pow__, __rpow__ = _both("pow", np.power)
    __lt__, __gt__ = _both("lt", np.less)
    __le__, __ge__ = _both("le", np.less_equal)
    __eq__, __ne__ = _arithmetic("eq", np.equal), _arithmetic("ne", np.not_equal)
    __mod__, __rmod__ = _by_ufunc(np.remainder)
    __floordiv__, __rfloordiv__ = _by_ufunc(np.floor_divide)
    __and__, __rand__ = _by_ufunc(np.bitwise_and)
    __or__, __ror__ = _by_ufunc(np.bitwise_or)
    __xor__, __rxor__ = _by_ufunc(np.bitwise_xor)
    __neg__, __pos__, __abs__, __invert__ = map(_named, ("neg", "positive", "abs", "invert"))
    __floor__, __ceil__, __trunc__ = map(_named, ("floor", "ceil", "trunc"))

    def __round__(self, digits: int | None = None) -> Symbol:
        if digits:
            self.trace.refuse("round works only to whole numbers")
        return self.trace.call("round", self)

    def __bool__(self) -> bool:
        return self.trace.decide(self.position)

    def __float__(self) -> NoReturn:
        self.trace.refuse(_NEEDS_NUMBER)

    __int__ = __hash__ = __float__

    def __repr__(self) -> str:
        return "<a traced number>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self

    __copy__ = item = _named("positive")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # A callable that asks isinstance(x, float) must take the path that it takes on numbers.
        return float

    @property
    def real(self) -> Symbol:
        return self

    def astype(self, dtype: Any) -> Symbol:
        return as_floats(self, dtype)  # type: ignore[no-any-return]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method == "__call__" and not options and all(map(np.isscalar, args)):
            return self.trace.call(ufunc.__name__, *args)
        return _ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _array_function(function, args, options)


# On a plain array of objects, NumPy looks for a method named after the function.
for _name in (*FUNCTIONS, *ALIASES):
    setattr(Symbol, _name, _named(_name))


class Vector(np.ndarray[Any, np.dtype[np.object_]]):
    """An array of symbols and numbers, on which comparing and choosing do not branch."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return _ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _array_function(function, args, options)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        return as_floats(self.copy(), dtype)


def vector(items: Any) -> Vector:
    return np.array(items, object).view(Vector)


def find_trace(values: Iterable[Any]) -> Trace | None:
    """The trace of any symbol among `values`, or in the arrays and lists among them."""
    for value in values:
        if type(value) is Symbol:
            return value.trace
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = list(value.flat)
        if isinstance(value, list | tuple) and (trace := find_trace(value)):
            return trace
    return None


def as_floats(value: Any, dtype: Any) -> Any:
    """Convert a symbol or a vector to `dtype`, where that changes no number."""
    trace = find_trace([value])
    if trace is None:
        return np.asarray(value).astype(dtype)
    if np.dtype(dtype) not in (np.float64, object) and not all(
        type(item) is Symbol and trace.nodes[item.position][0] in CONDITIONS
        for item in np.asarray(value).flat
    ):
        trace.refuse(f"it converts a variable to {np.dtype(dtype)}, and all arithmetic is float64")
    return value


def wrap(result: Any) -> Any:
    """`result`, with an array of objects as a `Vector`, or as its item if it has no axes."""
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.view(Vector) if result.ndim else result.item()
    return result


def _plain(value: Any, dtype: type = object) -> Any:
    """`value` with no symbol or vector on the outside, so that NumPy does not hand it back."""
    if isinstance(value, list | tuple):
        items = [_plain(item, dtype) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return np.asarray(value, dtype) if type(value) in (Symbol, Vector) else value


def elementwise(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    return wrap(np.frompyfunc(function, len(args), 1)(*[np.asarray(arg, object) for arg in args]))


def _ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    trace = find_trace(args)
    if options.get("where", True) is True:
        options.pop("where", None)
    if "out" in options:
        if trace and options["out"][0].dtype != object:
            trace.refuse(_NEEDS_NUMBER)
        options["out"] = _plain(options["out"])
    if trace is None and method != "at":
        result = getattr(ufunc, method)(*[_plain(arg, float) for arg in args], **options)
        return wrap(result)
    options.pop("dtype", None)
    if trace and ufunc.signature is None and ufunc not in (np.add, np.subtract, np.multiply):
        each = partial(_element, trace, ufunc)
        ufunc = np.frompyfunc(each, ufunc.nin, 1, identity=ufunc.identity)
    arrays = [_plain(arg) if type(arg) in (Symbol, Vector) else arg for arg in args]
    return wrap(getattr(ufunc, method)(*arrays, **options))


def _element(trace: Trace, ufunc: np.ufunc, *args: Any) -> Any:
    if Symbol in map(type, args):
        return trace.call(ufunc.__name__, *args)
    return ufunc(*args).item()


def _array_function(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    trace = find_trace([args, list(options.values())])
    if function in (np.zeros_like, np.ones_like, np.empty_like, np.full_like):
        return wrap(function(*_plain(tuple(args)), **options))
    if trace is None and function not in (np.copyto, np.fill_diagonal, np.put):
        return function(*_plain(tuple(args), float), **{k: _plain(v) for k, v in options.items()})
    if trace and function is np.where and len(args) == 3:
        return elementwise(partial(_where, trace), args)
    if trace and function is np.piecewise:
        x, conditions, pieces, *rest = args
        values = [piece(x, *rest, **options) if callable(piece) else piece for piece in pieces]
        count = len(conditions)  # Here the last condition that holds wins, not the first.
        return np.select(conditions[::-1], values[:count][::-1], *values[count:])
    if trace and function is np.select:
        conditions, choices, result = (*args, options.get("default", 0))[:3]
        for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
            result = elementwise(partial(_where, trace), (condition, choice, result))
        return result
    # NumPy's own code, run on vectors, comes back here for each step that matters.
    arrays = tuple(vector(arg) if type(arg) is Symbol else arg for arg in args)
    return wrap(np.empty(0).__array_function__(function, (np.ndarray,), arrays, options))


def _where(trace: Trace, condition: Any, yes: Any, no: Any) -> Any:
    if type(condition) is Symbol:
        return trace.call("where", condition, yes, no)
    return yes if condition else no
