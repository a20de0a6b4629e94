"""What NumPy's functions do to symbols, and to arrays of them."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from thalweg._graph.graph import CONDITIONS
from thalweg._graph.vocabulary import operation
from thalweg._sources.symbols import NEEDS_NUMBER, Symbol, Trace, find_trace, refuse_masked

_PRODUCTS = (np.dot, np.vdot, np.inner, np.tensordot, np.einsum, np.convolve, np.correlate)
_OPERATORS: dict[np.ufunc, Any] = {np.divide: Symbol.__truediv__, np.power: Symbol.__pow__}


class Vector(np.ndarray[Any, np.dtype[np.object_]]):
    """An array of symbols and numbers, on which comparing and choosing do not branch."""

    _data = property(refuse_masked)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return _ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _array_function(function, args, options)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        return as_floats(self.copy(), dtype)

    # From NumPy 2.5 on, these would be ufuncs on an array of objects.
    real = property(lambda self: self)
    imag = property(lambda self: np.zeros_like(self))


def vector(items: Any) -> Vector:
    return np.array(items, object).view(Vector)


def flat_vector(cells: Iterable[Any]) -> Vector:
    """As `vector`, but NumPy need not ask each cell whether it is an array."""
    return np.fromiter(cells, object).view(Vector)


def as_floats(value: Any, dtype: Any) -> Any:
    """Convert a symbol or a vector to `dtype`, where that changes no number."""
    trace = find_trace([value])
    if trace is None:
        return np.asarray(value).astype(dtype)
    if not trace.is_logical(value):
        _check_dtype(trace, dtype)
    elif np.dtype(dtype) not in (bool, object):
        return elementwise(partial(_where, trace), (value, 1.0, 0.0))
    return value


def _check_dtype(trace: Trace, dtype: Any) -> None:
    if np.dtype(dtype) not in (np.float64, object):
        trace.refuse(f"it converts a variable to {np.dtype(dtype)}, and all arithmetic is float64")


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
    trace = find_trace(args)
    if trace and (rows := trace.over_rows(elementwise, (function, args), {})) is not NotImplemented:
        return rows
    # Not `np.frompyfunc`, since a ufunc has at most 64 operands.
    arrays = np.broadcast_arrays(*[np.asarray(arg, object) for arg in args])
    results = map(function, *[array.flat for array in arrays])
    return wrap(np.fromiter(results, object, arrays[0].size).reshape(arrays[0].shape))


def _ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    trace = find_trace(args)
    if options.get("where", True) is True:
        options.pop("where", None)
    function = getattr(ufunc, method)
    if trace and (rows := trace.over_rows(function, args, options)) is not NotImplemented:
        return rows
    if "out" in options:
        out = options["out"][0]
        if trace and (out.dtype != object or type(out) is Symbol):
            trace.refuse(NEEDS_NUMBER)
        if type(out) is Vector and ufunc.nout == 1:
            _ufunc(ufunc, method, args, options | {"out": (_plain(out),)})
            return out  # Even with no axes, since the caller may write to it again.
        options["out"] = _plain(options["out"])
    if trace is None and method != "at":
        return wrap(function(*[_plain(arg, float) for arg in args], **options))
    dtype = options.pop("dtype", None)
    if trace:
        _check_ufunc(trace, ufunc, method, args, dtype)
    if trace and ufunc.signature is None and ufunc not in (np.add, np.subtract, np.multiply):
        each = partial(_element, trace, ufunc)
        ufunc = np.frompyfunc(each, ufunc.nin, 1, identity=ufunc.identity)
    arrays = [_plain(arg) if type(arg) in (Symbol, Vector) else arg for arg in args]
    return wrap(getattr(ufunc, method)(*arrays, **options))


def _check_ufunc(
    trace: Trace, ufunc: np.ufunc, method: str, args: Sequence[Any], dtype: Any
) -> None:
    trace.admit(args)
    if method == "__call__" and ufunc.signature is None and len(args) == 2:
        shapes = [arg.shape for arg in args if isinstance(arg, np.ndarray)]
        if len(set(shapes)) > 1:
            trace.expect(math.prod(np.broadcast_shapes(*shapes)))
    if dtype is None:
        if method in ("__call__", "outer") and (ufunc in (np.add, np.subtract) or ufunc.signature):
            trace.refuse_logic(ufunc.__name__, args)
    elif np.dtype(dtype) == bool:
        if operation(ufunc.__name__) not in (*CONDITIONS, "gt", "ge", "xor"):
            _check_dtype(trace, dtype)
    elif not all(map(trace.is_logical, args)):
        _check_dtype(trace, dtype)


def _element(trace: Trace, ufunc: np.ufunc, *args: Any) -> Any:
    if ufunc in _OPERATORS and type(args[0]) is Symbol and type(args[1]) in (Symbol, float, int):
        return _OPERATORS[ufunc](*args)  # The short way to the same node.
    if Symbol in map(type, args):
        return trace.call(ufunc.__name__, *args)
    return ufunc(*args).item()


def _array_function(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    trace = find_trace([args, list(options.values())])
    if trace and (rows := trace.over_rows(function, args, options)) is not NotImplemented:
        return rows
    if function in (np.zeros_like, np.ones_like, np.empty_like, np.full_like):
        return wrap(function(*_plain(tuple(args)), **options))
    if trace is None and function not in (np.copyto, np.fill_diagonal, np.put):
        return function(*_plain(tuple(args), float), **{k: _plain(v) for k, v in options.items()})
    if trace:
        trace.admit(args)
    if trace and function in _PRODUCTS:
        trace.refuse_logic(function.__name__, [a for a in args if isinstance(a, np.ndarray)])
    if function in (np.round, np.around) and args and type(args[0]) is Symbol:
        return function(vector(args[:1]), *args[1:], **options)[0]  # It works in place.
    if trace and function is np.sinc:
        return elementwise(partial(trace.call, "sinc"), args)
    if trace and function is np.nan_to_num:
        return _nan_to_num(*args, **options)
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


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = np.where(x == math.inf, sys.float_info.max if posinf is None else posinf, x)
    result = np.where(x == -math.inf, -sys.float_info.max if neginf is None else neginf, result)
    result = np.where(x != x, nan, result)
    if not copy and type(x) is Vector:
        x[...] = result
    return result


def _where(trace: Trace, condition: Any, yes: Any, no: Any) -> Any:
    if type(condition) is Symbol:
        return trace.call("where", condition, yes, no)
    return yes if condition else no


def _symbol_ufunc(self: Symbol, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
    if method == "__call__" and not options and all(map(np.isscalar, args)):
        return self.trace.call(ufunc.__name__, *args)
    return _ufunc(ufunc, method, args, options)


# A symbol gets NumPy's hooks here, since any of them may answer with a vector.
Symbol.__array_ufunc__ = _symbol_ufunc  # type: ignore[attr-defined]
Symbol.__array_function__ = Vector.__array_function__  # type: ignore[attr-defined]
Symbol.astype = as_floats  # type: ignore[attr-defined]
