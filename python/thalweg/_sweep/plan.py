"""A sweep's checked arguments: a problem with axes in it, and the grid that they span."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._algorithms.problem import Path, Problem
from thalweg._algorithms.registry import Algorithm
from thalweg._arguments import checks, windows
from thalweg._arguments.axis import COPIED, Axis, AxisChecks
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Status
from thalweg._sweep.moments import MOMENTS

#: NumPy allows 64 dimensions, and a stack of data sets needs two more than the grid.
MAX_AXES = 32

#: For each axis, the one value or the stretch of values to keep.
Box = tuple[int | slice, ...]
#: From an argument's name, a path in it and the array or axis there, to what replaces that.
_Change = Callable[[str, Path, Any], Any]


class Plan:
    """Every axis in `problem` has a name, and the grid has one dimension for each name."""

    def __init__(self, algorithm: Algorithm, problem: Problem) -> None:
        self.algorithm, self.problem = algorithm, problem
        #: Each axis, after the argument that it is in and its path there.
        self.axes: list[tuple[str, Path, Axis]] = [
            (argument, path, value)
            for name in algorithm.value_names
            for argument, path, value in _items(name, (), getattr(problem, name))
            if type(value) is Axis
        ]
        lengths: dict[Any, int] = {}
        for argument, _, axis in self.axes:
            if lengths.setdefault(axis.name, len(axis.values)) != len(axis.values):
                raise ValueError(
                    f"axes named {axis.name!r} move together, but one has {lengths[axis.name]}"
                    f" values and the one over {argument} has {len(axis.values)}"
                )
        self.dims: tuple[str, ...] = tuple(lengths)
        self.shape = tuple(lengths.values())

    @classmethod
    def of_call(
        cls, algorithm: Algorithm, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> "Plan":
        """The plan for the algorithm's own arguments, some of which are axes."""
        try:
            call = algorithm.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{algorithm.name}: {error}") from None
        call.apply_defaults()
        if call.arguments.pop("history"):
            raise TypeError("a sweep keeps no history: call replay on a cell of the result")
        problem = algorithm.from_arguments(AxisChecks, *call.arguments.values())
        reserved = problem.reserved_names()

        def name_and_copy(argument: str, path: Path, value: Any) -> Any:
            if type(value) is not Axis:
                return _private(value)
            if value.name in reserved:
                raise ValueError(f"an axis cannot be named {value.name!r}, which the result uses")
            return Axis(_private(value.values), value.name or problem.axis_name(argument, path))

        plan = cls(algorithm, _changed(problem, name_and_copy))
        if len(plan.dims) > MAX_AXES:
            raise ValueError(f"a sweep has at most {MAX_AXES} axes, not {len(plan.dims)}")
        return plan

    @property
    def coords(self) -> dict[str, NDArray[Any]]:
        """For each dimension, the values of its first axis. Data sets are numbered instead."""
        coords: dict[Any, NDArray[Any]] = {}
        for argument, _, axis in self.axes:
            if axis.name not in coords:
                numbered = argument in self.problem.DATA_SETS
                coords[axis.name] = np.arange(len(axis.values)) if numbered else axis.values
        return coords

    @property
    def budget_dims(self) -> list[str]:
        """The dimensions along which the budget changes."""
        names = {axis.name for argument, _, axis in self.axes if argument in self.problem.BUDGETS}
        return [dim for dim in self.dims if dim in names] if names else []

    @property
    def snapshot_dims(self) -> list[str]:
        """The dimensions whose cells are snapshots of one run."""
        dims, budgets = self.budget_dims, self.problem.BUDGETS
        # A budget that moves together with another argument belongs to one run, like that argument.
        tied = dims and any(a.name in dims for name, _, a in self.axes if name not in budgets)
        return [] if tied else dims

    def values(self) -> Iterator[Any]:
        """Each value of the problem, or each item of one that is a list."""
        for name in self.problem.names():
            yield from (value for _, _, value in _items(name, (), getattr(self.problem, name)))

    def field_names(self, fields: Any) -> tuple[str, ...]:
        """The `fields` argument, checked. Optional and derived fields are only on request."""
        if fields is None:
            return tuple(self.problem.fields())
        known = (*self.problem.fields(), *self.problem.OPTIONAL, *self.problem.DERIVED)
        names = tuple(fields) if isinstance(fields, list | tuple | set) else (fields,)
        if not names:
            raise ValueError(f"fields must name at least one of {', '.join(known)}")
        chosen = {checks.choice("each of fields", name, known) for name in names}
        return tuple(name for name in known if name in chosen)

    def field_layout(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """The shape and type of a field's array."""
        problem = self.problem
        own = problem.vector_shape() if name == problem.VECTOR[0] else ()
        types = {**problem.fields(), **problem.OPTIONAL}
        dtype = problem.DERIVED[name].dtype if name in problem.DERIVED else types[name]
        return self.shape + own, np.dtype(dtype)

    def cell_bytes(self, fields: Sequence[str]) -> int:
        """What these fields take for each cell."""
        layouts = map(self.field_layout, fields)
        return sum(math.prod(shape[len(self.dims) :]) * dtype.itemsize for shape, dtype in layouts)

    def summary_layout(
        self, name: str, shape: tuple[int, ...]
    ) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """The shape and type of a field's array in a grid of summaries. See `moments`."""
        if name == "status":
            return (*shape, len(Status)), np.dtype(np.int64)
        return (*shape, *self.field_layout(name)[0][len(self.dims) :], MOMENTS), np.dtype(float)

    def summary_bytes(self, fields: Sequence[str]) -> int:
        """What these fields take for each summary."""
        return sum(8 * math.prod(self.summary_layout(name, ())[0]) for name in fields)

    def select(self, box: Sequence[Any]) -> "Plan":
        """The plan for a `Box`, or for some entries of each axis. An integer drops its axis."""
        return Plan(self.algorithm, self.problem_at(box))

    def problem_at(self, box: Sequence[Any]) -> Problem:
        """The problem of `select`."""
        picks: dict[Any, Any] = dict(zip(self.dims, box, strict=True))

        def pick(_argument: str, _path: Path, axis: Axis) -> Any:
            values = axis.values[picks[axis.name]]
            if values.ndim == axis.values.ndim:
                return Axis(windows.packed(values), axis.name)
            return values if values.ndim else values.item()

        return _changed(self.problem, pick, (Axis,))

    def cells(self, places: NDArray[Any]) -> "Plan":
        """The plan for these places in the flattened grid, along one axis named "cell"."""
        picks: dict[Any, Any] = dict(
            zip(self.dims, np.unravel_index(places, self.shape), strict=True)
        )

        def pick(_argument: str, _path: Path, axis: Axis) -> Axis:
            return Axis(axis.values[picks[axis.name]], "cell")

        return Plan(self.algorithm, _changed(self.problem, pick, (Axis,)))

    def along(self, dim: str, values: Any) -> "Plan":
        """The plan with other values on an axis of numbers. A single number drops the axis."""
        checks.choice("the axis", dim, self.dims)
        old = self.coords[dim]
        for argument, _, axis in self.axes:
            if axis.name == dim and (
                argument in self.problem.DATA_SETS or not np.array_equal(axis.values, old)
            ):
                raise ValueError(
                    f"the axis {dim!r} holds data sets, or several arguments that differ, so it"
                    " takes no other values: index the sweep instead"
                )
        given = checks.plain(dim, values)
        if given.shape[given.ndim > old.ndim - 1 :] != old.shape[1:] or not given.size:
            need = "numbers" if old.ndim == 1 else f"points of {old.shape[1]} numbers"
            raise ValueError(f"{dim} takes one or more {need}, not shape {given.shape}")
        is_single = given.ndim < old.ndim

        def swap(argument: str, _path: Path, axis: Any) -> Any:
            if axis.name != dim:
                return axis
            new = given[None] if is_single else given
            if old.dtype.kind in "iu":
                return Axis(_private(checks.counts(dim, new)), dim)
            if argument in self.problem.MAGNITUDES:
                checks.positive(dim, new, or_zero=argument != "step")
            return Axis(_private(checks.finite(dim, new)), dim)

        plan = Plan(self.algorithm, _changed(self.problem, swap, (Axis,)))
        return plan.select([0 if is_single and d == dim else slice(None) for d in self.dims])

    def spread(self, dims: Sequence[str]) -> Problem:
        """The problem with a leading dimension for each of `dims` in its arrays and those axes."""

        def shaped(_argument: str, _path: Path, value: Any) -> Any:
            if type(value) is not Axis:
                return value[(None,) * len(dims)]
            if value.name not in dims:
                return value
            at = dims.index(value.name)
            return value.values[(None,) * at + (slice(None),) + (None,) * (len(dims) - at - 1)]

        return _changed(self.problem, shaped)

    def __reduce__(self) -> tuple[Any, ...]:
        def lean(array: NDArray[Any]) -> Any:
            return windows.lines(array) if windows.overlaps(array) else array

        return _unpickled, (self.algorithm, _with_arrays(self.problem, lean))


@standard_floats
def _unpickled(algorithm: Algorithm, problem: Problem) -> Plan:
    """Dask leaves unpickled arrays wherever they lay in its message, which the core cannot read."""
    return Plan(algorithm, _with_arrays(problem, lambda a: checks.frozen(windows.packed(a))))


def boxes(shape: Sequence[int], cells: int) -> Iterator[tuple[slice, ...]]:
    """Cuts a grid, in C order, into boxes of at most this many cells."""
    sides = [max(1, min(n, cells // math.prod(shape[i + 1 :]))) for i, n in enumerate(shape)]
    for corner in itertools.product(*map(range, [0] * len(shape), shape, sides)):
        yield tuple(map(slice, corner, (a + side for a, side in zip(corner, sides, strict=True))))


def _private(array: NDArray[Any]) -> NDArray[Any]:
    return checks.frozen(windows.packed(array, copy=windows.held_bytes(array) <= COPIED).view())


def _items(argument: str, path: Path, value: Any) -> Iterator[tuple[str, Path, Any]]:
    """The value, or each item of a list, after the argument that it is in and its path there."""
    if type(value) is list:
        for index, item in enumerate(value):
            yield from _items(argument, (*path, index), item)
    else:
        yield argument, path, value


def _with_arrays(problem: Problem, change: Callable[[NDArray[Any]], Any]) -> Problem:
    """A copy of the problem, with `change` made to each array and to the values of each axis."""

    def within(_argument: str, _path: Path, value: Any) -> Any:
        return Axis(change(value.values), value.name) if type(value) is Axis else change(value)

    return _changed(problem, within)


def _changed(
    problem: Problem, change: _Change, kinds: tuple[type, ...] = (np.ndarray, Axis)
) -> Problem:
    """A copy of the problem, with `change` made to each value or item of these kinds."""

    def visit(argument: str, path: Path, value: Any) -> Any:
        if type(value) is list:
            return [visit(argument, (*path, index), item) for index, item in enumerate(value)]
        return change(argument, path, value) if type(value) in kinds else value

    return type(problem)(*[visit(name, (), getattr(problem, name)) for name in problem.names()])
