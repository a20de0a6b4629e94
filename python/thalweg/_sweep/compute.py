"""Computes a plan's fields, in memory, on this machine."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from thalweg._descent import Descent
from thalweg._memory import ensure_room
from thalweg._problem import Target
from thalweg._status import Kind, Status
from thalweg._sweep.plan import Plan, boxes

Arrays = dict[str, NDArray[Any]]
#: Is told now and then how many cells are done, or at least begun.
Report = Callable[[int], object]

#: Coordinates that are held at a time only to find kinds.
_SCRATCH = 2**20
#: Fields of so many bytes in all share one block, which NumPy then backs with huge pages. For short
#: runs, faulting in small pages is a fifth of the time.
_ONE_BLOCK = (2**22, 2**25)


def allocate(plan: Plan, fields: Sequence[str]) -> Arrays:
    """Arrays for the fields, or a `MemoryError` before any is made."""
    layouts = {name: plan.field_layout(name) for name in fields}
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in layouts.values()]
    total = sum(sizes)
    ensure_room(
        total,
        f"the fields of {math.prod(plan.shape):,} cells",
        "keep fewer with fields=(...), or write them to disk with store=path",
    )
    if not _ONE_BLOCK[0] <= total <= _ONE_BLOCK[1]:
        return {name: np.empty(*layout) for name, layout in layouts.items()}
    block, starts = np.empty(total + 64 * len(sizes), np.uint8), [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % 64)
    return {
        name: np.ndarray(*layout, block, start)
        for (name, layout), start in zip(layouts.items(), starts, strict=False)
    }


def compute(
    plan: Plan, fields: Sequence[str], threads: int | None, report: Report | None = None
) -> Arrays:
    """The fields of every cell."""
    arrays = allocate(plan, fields)
    if "kind" not in fields:
        (_fill_in_python if plan.algorithm.in_python else _fill)(plan, arrays, threads, report)
        return arrays
    done = 0
    within = report and (lambda cells: report(done + cells))
    for box in _kind_boxes(plan):
        part = plan.select(box)
        found = compute(part, list({*fields, "x", "status"} - {"kind"}), threads, within)
        found["kind"] = kinds(part, found)
        for name, array in arrays.items():
            array[box] = found[name]
        done += found["kind"].size
        if report:
            report(done)
    return arrays


def kinds(plan: Plan, arrays: Mapping[str, Any]) -> NDArray[np.int8]:
    """The kind of point that each descent reached, from its `x` and `status`."""
    found = np.full(plan.shape, Kind.NONE, np.int8)
    for box in _kind_boxes(plan):
        problem = cast(Descent, plan.select(box).spread(plan.dims))
        converged = np.asarray(arrays["status"][box]) == Status.CONVERGED
        if converged.any():
            x = np.asarray(arrays["x"][box])[converged].reshape(-1, len(problem.f.variables))
            fixed = [np.broadcast_to(p, converged.shape)[converged] for p in problem.parameters]
            points = np.column_stack([x, *fixed])
            found[box or ...][converged] = problem.f.kinds(points, python=plan.algorithm.in_python)
    return found


def _kind_boxes(plan: Plan) -> list[tuple[slice, ...]]:
    return list(boxes(plan.shape, _SCRATCH // math.prod(plan.problem.vector_shape())))


def _fill(plan: Plan, arrays: Arrays, threads: int | None, report: Report | None) -> None:
    strides = {dim: math.prod(plan.shape[i + 1 :]) for i, dim in enumerate(plan.dims)}
    lengths = dict(zip(plan.dims, plan.shape, strict=True))
    snapshot_dims = plan.snapshot_dims
    run_dims = [dim for dim in plan.dims if dim not in snapshot_dims]

    problem = plan.spread(run_dims)
    places = np.zeros(1, np.uintp)
    if snapshot_dims:
        for dim in snapshot_dims:
            places = np.add.outer(places, np.arange(lengths[dim], dtype=np.uintp) * strides[dim])
        budgets = plan.spread(snapshot_dims).budget().ravel()
        order = budgets.argsort()
        budgets, places = budgets[order].reshape(*[1] * len(run_dims), -1), places.ravel()[order]
    else:
        budgets = problem.budget()
    target = Target(
        tuple(lengths[dim] for dim in run_dims),
        tuple(strides[dim] for dim in run_dims),
        places,
        arrays,
        threads,
        report and (lambda runs: report(runs * len(places))),
    )
    problem.solve(budgets, target)


def _fill_in_python(plan: Plan, arrays: Arrays, _: int | None, report: Report | None) -> None:
    for done, index in enumerate(np.ndindex(plan.shape), 1):
        run = plan.algorithm.run(plan.select(index).problem, 0)
        for name, array in arrays.items():
            array[index] = getattr(run, name)
        if report:
            report(done)
