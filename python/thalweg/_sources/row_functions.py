"""What NumPy's functions do to `Rows`. Each gives `NotImplemented` for what it cannot loop."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from thalweg._core import Walks
from thalweg._graph import loops
from thalweg._sources.arrays import Vector, elementwise, vector, wrap
from thalweg._sources.rows import Rows, RowTrace, is_data
from thalweg._tape.data import Data


def dispatch(trace: RowTrace, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        if function.__name__ == "__call__":
            return _ufunc(trace, owner, args, **options)
        if function.__name__ == "reduce":
            return _reduce(trace, function, *args, **{"axis": 0} | options)
        function = np.outer if (owner, function.__name__) == (np.multiply, "outer") else None
        if any(np.ndim(arg) != 1 for arg in args):
            return NotImplemented
    if function in _FROM_DATA:
        return _FROM_DATA[function](trace, function, *args, **options)
    if function in _STACKS or (function in _FROM_ROWS and type(args[0]) is Rows):
        return _FROM_ROWS[function](trace, function, *args, **options)
    return NotImplemented


def _ufunc(trace: RowTrace, ufunc: Any, args: Sequence[Any], out: Any = (), **options: Any) -> Any:
    if (
        options.keys() - {"dtype"}
        or ufunc.nout != 1
        or (ufunc.signature and ufunc is not np.matmul)
    ):
        return NotImplemented
    how = _product if ufunc.signature else _elementwise
    result = how(trace, partial(ufunc, **options), *args)
    if not out or result is NotImplemented:
        return result
    (target,) = out
    if type(result) is Rows and target.shape == result.shape:
        if type(target) is Rows and target.axis == result.axis:
            target.cells[...] = result.cells
            return target
        if type(target) is Vector:
            # After `total += ...` the name has the result. Any other use of the array must fail.
            target[...] = object()
            return result
    return NotImplemented


def _arrays(args: Sequence[Any]) -> list[Any]:
    return [wrap(np.asarray(arg)) if type(arg) in (list, tuple) else arg for arg in args]


def _ndim(value: Any) -> int:
    return getattr(value, "ndim", 0)


def _elementwise(trace: RowTrace, function: Any, *args: Any, **options: Any) -> Any:
    if any(map(_ndim, options.values())) or (function is np.where and len(args) != 3):
        return NotImplemented
    arrays = _arrays(args)
    labels = [range(-_ndim(array), 0) for array in arrays]
    return trace.apply_along(partial(function, **options), arrays, labels, max(labels, key=len))


def _map(trace: RowTrace, _: Any, function: Any, args: Sequence[Any]) -> Any:
    return _elementwise(trace, lambda *cells: elementwise(function, cells), *args)


def _product(trace: RowTrace, function: Any, a: Any, b: Any, **options: Any) -> Any:
    a, b = _arrays((a, b))
    most = 1 if function in (np.vdot, np.outer) else 2
    if options or not (0 < _ndim(a) <= most and 0 < _ndim(b) <= most):
        return NotImplemented
    left, right = "ij"[-a.ndim :], "kj"[-b.ndim :] if function is np.inner else "jk"[: b.ndim]
    if function is np.outer:
        left, right = "i", "k"
    elif a.shape[-1] != b.shape[right.index("j")]:
        return NotImplemented
    return trace.apply_along(function, (a, b), (left, right), (left + right).replace("j", ""))


def _einsum(trace: RowTrace, function: Any, text: Any, *args: Any, **options: Any) -> Any:
    if type(text) is not str or "." in text or options.keys() - {"optimize"}:
        return NotImplemented
    given, arrow, result = text.replace(" ", "").partition("->")
    labels = given.split(",")
    if not arrow:
        result = "".join(sorted(name for name in "".join(labels) if given.count(name) == 1))
    if [len(set(own)) for own in labels] != list(map(_ndim, args)):
        return NotImplemented
    return trace.apply_along(partial(function, text), args, labels, result)


def _axes(a: Rows, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)


def _reduce(
    trace: RowTrace,
    function: Any,
    a: Any,
    axis: Any = None,
    *,
    keepdims: Any = False,
    **options: Any,
) -> Any:
    if type(a) is not Rows or any(value is not None for value in options.values()):
        return NotImplemented
    axes = _axes(a, axis)
    if a.axis in axes and function not in (np.sum, np.add.reduce):
        return NotImplemented
    cells = trace.one_row(function, a.cells, axis=axes, keepdims=keepdims)
    if a.axis in axes:
        return trace.total(cells, a.count)
    return Rows(trace, cells, a.axis - sum(at < a.axis and not keepdims for at in axes), a.count)


def _mean(a: Rows, axis: Any = None, *, keepdims: bool = False, ddof: float = 0) -> Any:
    count = math.prod(a.shape[at] for at in _axes(a, axis))
    return np.sum(a, axis, keepdims=keepdims) / (count - ddof)


def _variance(a: Rows, axis: Any = None, **options: Any) -> Any:
    return _mean((a - _mean(a, axis, keepdims=True)) ** 2, axis, **options)


def _average(a: Rows, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axis)
    if np.shape(weights) != a.shape:
        return NotImplemented
    return np.sum(a * weights, axis) / np.sum(weights, axis)


def _norm(a: Rows, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in ((None, 1, 2) if len(_axes(a, axis)) == 1 else (None, "fro")):
        return NotImplemented
    total = np.sum(abs(a) if ord == 1 else a * a, axis, keepdims=keepdims)
    return total if ord == 1 else np.sqrt(total)


def _written_as(formula: Callable[..., Any]) -> Callable[..., Any]:
    bind = inspect.signature(formula).bind

    def handle(trace: RowTrace, function: Any, *args: Any, **options: Any) -> Any:
        try:
            bind(*args, **options)
        except TypeError:
            return NotImplemented
        return formula(*args, **options)

    return handle


def _rearranged(trace: RowTrace, arrange: Any, arrays: Sequence[Any]) -> Any:
    """Apply a function that only moves cells. Two trials show where it takes the rows."""
    count = next((array.count for array in arrays if type(array) is Rows), None)
    if count is None:
        return NotImplemented
    parts = []
    for array in arrays:
        if is_data(array) and array.shape.count(count) == 1:
            axis = array.shape.index(count)
            array = Rows(trace, trace.cells(array, axis), axis, count)
        if type(array) is not Rows or array.count != count:
            return NotImplemented
        parts.append(array)
    two, three = (
        arrange([np.repeat(np.asarray(part.cells), rows, part.axis) for part in parts])
        for rows in (2, 3)
    )
    sizes = list(zip(np.shape(two), np.shape(three), strict=True))
    if [pair for pair in sizes if pair[0] != pair[1]] != [(2, 3)]:
        return NotImplemented
    axis = sizes.index((2, 3))
    return Rows(trace, vector(two.take([0], axis)), axis, count)


def _stack(trace: RowTrace, function: Any, arrays: Any, *args: Any, **options: Any) -> Any:
    return _rearranged(trace, lambda parts: function(parts, *args, **options), arrays)


def _view(trace: RowTrace, function: Any, a: Rows, *args: Any, **options: Any) -> Any:
    result = _rearranged(trace, lambda parts: function(*parts, *args, **options), [a])
    if result is not NotImplemented:
        # NumPy's two arrays would share their memory, and these do not.
        a.cells.flags.writeable = result.cells.flags.writeable = False
    return result


def _index(trace: RowTrace, _: Any, a: Rows, key: Any) -> Any:
    keys = _arrays(key if type(key) is tuple else (key,))
    if any(type(each) is Rows or _ndim(each) > 1 for each in keys):
        return NotImplemented
    dots = next((at for at, each in enumerate(keys) if each is ...), len(keys))
    spare = a.ndim - sum(each is not None and each is not ... for each in keys)
    keys[dots : dots + 1] = [slice(None)] * spare
    place = [at for at, each in enumerate(keys) if each is not None][a.axis]
    chosen, keys[place] = keys[place], slice(None)
    if _ndim(chosen) and len(keys) == 2 and _ndim(keys[1 - place]):
        return _pick(trace, a if place == 0 else a.T, chosen, keys[1 - place])
    if type(chosen) is not slice and not (_ndim(chosen) and len(keys) <= 2):
        return NotImplemented
    result = _view(trace, lambda part: part[tuple(keys)], a)
    return result if result is NotImplemented else _some_rows(trace, result, chosen)


def _some_rows(trace: RowTrace, a: Rows, chosen: Any) -> Any:
    """The same arithmetic on the `chosen` rows of the data."""
    if type(chosen) is slice and range(a.count)[chosen] == range(a.count):
        return a
    if not (count := len(np.broadcast_to(False, a.count)[chosen])):
        return NotImplemented
    terms = [trace.position(cell) for cell in a.cells.flat]
    _, found, operands = Walks(trace.nodes).body(terms)
    tables = loops.tables(trace.nodes[position] for position in found)
    graph = trace.finish([at for t in tables for at in loops.columns(trace, t)] + operands, terms)
    columns = [at for data in tables for at in loops.columns(trace, Data.of(data.array[chosen]))]
    cells = vector([trace.symbol(at) for at in trace.inline(graph, columns + operands)])
    cells.flags.writeable = False
    return Rows(trace, cells.reshape(a.cells.shape), a.axis, count)


def _pick(trace: RowTrace, a: Rows, rows: Any, columns: Any) -> Any:
    """`a[rows, columns]`, as in `scores[np.arange(n), labels]`."""
    if rows.dtype != bool and np.array_equal(rows, np.arange(a.count)):
        rows = slice(None)
    if columns.dtype.kind not in "iu" or (a := _some_rows(trace, a, rows)) is NotImplemented:
        return NotImplemented
    columns, result = np.arange(a.shape[1], dtype=float)[columns], a[:, 0]
    labels = _elementwise(trace, lambda _, label: label, result, columns)
    for column in range(1, a.shape[1]):
        result = np.where(labels == column, a[:, column], result)
    return result


#: The functions with which a loop may start.
_FROM_DATA: dict[Any, Any] = {
    **dict.fromkeys((np.where, np.clip), _elementwise),
    **dict.fromkeys((np.dot, np.vdot, np.inner, np.outer), _product),
    np.einsum: _einsum,
    elementwise: _map,
}
_STACKS = (np.stack, np.column_stack, np.concatenate, np.hstack, np.vstack)
#: The functions whose first argument must have rows already.
_FROM_ROWS: dict[Any, Any] = {
    **dict.fromkeys((np.sinc, np.nan_to_num, np.round, np.around, np.copy), _elementwise),
    **dict.fromkeys((np.zeros_like, np.ones_like, np.full_like), _elementwise),
    **dict.fromkeys((np.sum, np.prod, np.max, np.min, np.amax, np.amin, np.any, np.all), _reduce),
    **dict.fromkeys((np.transpose, np.swapaxes, np.moveaxis, np.ravel), _view),
    **dict.fromkeys((np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d), _view),
    **dict.fromkeys(_STACKS, _stack),
    Rows.__getitem__: _index,
    np.mean: _written_as(_mean),
    np.average: _written_as(_average),
    np.var: _written_as(_variance),
    np.std: _written_as(lambda a, axis=None, **options: np.sqrt(_variance(a, axis, **options))),
    np.linalg.norm: _written_as(_norm),
    np.reshape: _written_as(lambda a, shape: a.reshape(shape)),
    np.shape: _written_as(lambda a: a.shape),
    np.ndim: _written_as(lambda a: a.ndim),
    np.size: _written_as(lambda a: a.size),
}
