"""Arrays with an axis along the rows of some data, traced for one row that stands for all.

Such an array arises where a symbol meets a long axis of plain numbers, and a sum along that axis
ends it. Whatever else mixes the rows is an obstacle: the callable is then traced again, with those
rows written out one by one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from thalweg._base import memory
from thalweg._graph import loops
from thalweg._graph.graph import Graph
from thalweg._sources.arrays import Vector, as_floats, elementwise, flat_vector, vector, wrap
from thalweg._sources.symbols import Symbol, Trace, Traced, find_trace
from thalweg._tape.data import Data

#: Fewer rows than this are written out.
MIN_ROWS = 64
#: So are rows that come to fewer operations than this in all, since a loop takes time to start.
MIN_OPERATIONS = 5_000

#: A name for each axis of an array. Axes of one name run together.
Labels = Sequence[Hashable]


@dataclass(slots=True)
class Attempts:
    """What the traces of one callable have found out about its data, by numbers of rows."""

    starts_loops: bool = True
    looped: set[int] = field(default_factory=set)
    written_out: set[int] = field(default_factory=set)
    #: The rows that last met an obstacle, and what that was.
    obstacle: tuple[int, str] | None = None

    def give_way(self) -> bool:
        """After a failure, write more rows out. Says whether there were any."""
        blamed = self.looped & set(self.obstacle[:1] if self.obstacle else ()) or self.looped
        self.written_out |= blamed
        self.looped = set()
        return bool(blamed)


class RowTrace(Trace):
    """A trace that loops over rows where it can."""

    def __init__(self, inputs: int, attempts: Attempts) -> None:
        super().__init__(inputs)
        self._attempts = attempts
        #: Whether NumPy is at work on one row, inside which no further loop can start.
        self._in_row = False

    def obstruct(self, rows: int, cause: str) -> NoReturn:
        self._attempts.obstacle = rows, cause
        self.refuse(f"its rows need {cause}")

    def decide(self, condition: int) -> bool:
        if self._attempts.looped and (rows := self.rows(condition)):
            self.obstruct(rows, "an if statement")
        return super().decide(condition)

    def call_graph(self, graph: Graph, *args: Any) -> list[Symbol]:
        if self._in_row and loops.has_sums(graph.nodes):
            self.refuse("it has a loop within a loop")
        return super().call_graph(graph, *args)

    def over_rows(self, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
        arrays = [*args, *options.values()]
        arrays += [item for arg in arrays if type(arg) in (list, tuple) for item in arg]
        rows = [array.count for array in arrays if type(array) is Rows]
        if self._in_row or not (rows or any(map(self._long_axes, arrays))):
            return NotImplemented
        from thalweg._sources.row_functions import dispatch  # Which builds on this module.

        result = dispatch(self, function, args, options)
        if rows and result is NotImplemented:
            self.obstruct(rows[0], getattr(function, "__name__", "a function"))
        return result

    def _long_axes(self, array: Any) -> list[int]:
        """The axes along which a loop may start."""
        if not (self._attempts.starts_loops and issubclass(type(array), np.ndarray)):
            return []
        # A broadcast axis holds no data, and may be far longer than memory.
        axes = [
            axis
            for axis, size in enumerate(array.shape)
            if size >= MIN_ROWS and size not in self._attempts.written_out and array.strides[axis]
        ]
        return axes if axes and is_data(array) else []

    def one_row(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._in_row = True
        try:
            return function(*args, **options)
        finally:
            self._in_row = False

    def apply_along(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        labels: Sequence[Labels],
        result: Labels,
    ) -> Any:
        """Apply a function that treats each row alike, and sums them if its result lacks them."""
        pairs = list(zip(args, labels, strict=True))
        found = {(own[arg.axis], arg.count) for arg, own in pairs if type(arg) is Rows}
        if len(found) > 1:
            return NotImplemented
        starts = [(own[at], arg.shape[at]) for arg, own in pairs for at in self._long_axes(arg)]
        for label, count in found or sorted(starts, key=lambda start: -start[1]):
            axes = [_axis(arg, own, label) for arg, own in pairs]
            if all(map(_fits, args, axes, [count] * len(args))):
                self._attempts.looped |= set() if found else {count}
                cells = self.one_row(function, *map(self.cells, args, axes))
                if label in result:
                    return Rows(self, vector(cells), result.index(label), count)
                return self.total(cells, count)
        return NotImplemented

    def cells(self, array: Any, axis: int | None) -> Any:
        """`array` in one row, if it has them along an `axis`."""
        if axis is None:
            return array
        if type(array) is Rows:
            return array.cells
        table = np.asarray(array).swapaxes(axis, 0)
        self.expect(table[0].size if table.ndim > 1 else 1)
        if 8 * table.size > memory.limit() // 2:
            self.obstruct(len(table), "a copy that would take over half of the memory")
        nodes = loops.columns(self, Data.of(table.reshape(len(table), -1)))
        if table.dtype == bool:
            nodes = [self.apply("ne", node, self.const(0.0)) for node in nodes]
        return flat_vector(map(self.symbol, nodes)).reshape(1, *table.shape[1:]).swapaxes(0, axis)

    def total(self, cells: Any, count: int) -> Any:
        return elementwise(lambda cell: self.symbol(self.sum(self.position(cell), count)), [cells])


class Dotted(np.ndarray[Any, Any]):
    """A view of data whose `dot` method hands over to symbols. NumPy's own never does."""

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other) if out is None else np.dot(self, other, out)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if Vector in types:
            return NotImplemented
        return super().__array_function__(function, types, args, options)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(Dotted)


def is_small(trace: Trace) -> bool:
    return loops.cost(trace) < MIN_OPERATIONS


def is_long(value: Any) -> bool:
    return type(value) is np.ndarray and max(value.shape, default=0) >= MIN_ROWS and is_data(value)


def is_data(array: Any) -> bool:
    if type(array) is Vector:
        return find_trace([array]) is None
    plain = type(array) in (np.ndarray, np.memmap, Dotted)
    return plain and array.dtype.kind in "fiub" and array.dtype != np.float16 and array.size > 0


def _axis(array: Any, labels: Labels, label: Hashable) -> int | None:
    """Where `array` runs along `label`, unless it is the same all along."""
    if label not in labels:
        return None
    axis = labels.index(label)
    return axis if type(array) is Rows or np.shape(array)[axis] != 1 else None


def _fits(array: Any, axis: int | None, count: int) -> bool:
    return axis is None or type(array) is Rows or (is_data(array) and array.shape[axis] == count)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


class Rows(NDArrayOperatorsMixin, Traced):
    """An array of `count` rows along `axis`. `cells` has the symbols of one, along that axis."""

    trace: RowTrace
    dtype = np.dtype(object)

    def __init__(self, trace: RowTrace, cells: Vector, axis: int, count: int) -> None:
        self.trace, self.cells, self.axis, self.count = trace, cells, axis, count
        self.shape = (*cells.shape[:axis], count, *cells.shape[axis + 1 :])
        self.ndim, self.size = cells.ndim, cells.size * count

    __array_ufunc__: Any = Vector.__array_ufunc__
    __array_function__: Any = Vector.__array_function__

    sum, mean, var, std = map(_method, (np.sum, np.mean, np.var, np.std))
    max, min, prod, any, all = map(_method, (np.max, np.min, np.prod, np.any, np.all))
    dot, clip, round, copy = map(_method, (np.dot, np.clip, np.round, np.copy))
    ravel, squeeze, swapaxes = map(_method, (np.ravel, np.squeeze, np.swapaxes))
    T = property(np.transpose)
    real = property(lambda self: self)

    def flatten(self) -> Any:
        return self.copy().ravel()

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def astype(self, dtype: Any) -> Rows:
        return self._like(as_floats(self.cells.copy(), dtype))

    def reshape(self, *shape: Any) -> Rows:
        new = np.broadcast_to(False, self.shape).reshape(*shape).shape
        for axis, size in enumerate(new):
            if size == self.count and math.prod(new[:axis]) == math.prod(self.shape[: self.axis]):
                return self._like(self.cells.reshape(*new[:axis], 1, *new[axis + 1 :]), axis)
        self.trace.obstruct(self.count, "reshape")

    def _like(self, cells: Any, axis: int | None = None) -> Rows:
        return Rows(self.trace, wrap(cells), self.axis if axis is None else axis, self.count)

    def __getitem__(self, key: Any) -> Any:
        return self.trace.over_rows(Rows.__getitem__, (self, key), {})

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Any:
        if self.axis == 0:
            self.trace.obstruct(self.count, "a for loop")
        return (self[index] for index in range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        self.trace.obstruct(self.count, "an assignment to a part")

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        self.trace.obstruct(self.count, "a conversion to a plain array")

    def __bool__(self) -> NoReturn:
        self.trace.obstruct(self.count, "an if statement")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        self.trace.obstruct(self.count, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # As for a symbol: a callable must take the path that it takes on numbers.
        return np.ndarray
