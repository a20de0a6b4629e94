"""Computes a plan's runs a block at a time, and keeps only their summary."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._arguments import checks
from thalweg._base.memory import ensure_room
from thalweg._sweep import moments
from thalweg._sweep.chunks import Chunks, Slices, cells_in, for_averaging
from thalweg._sweep.compute import Report, compute
from thalweg._sweep.moments import Summary
from thalweg._sweep.plan import Plan


def axes_of(plan: Plan, average: Any) -> tuple[int, ...]:
    """The `average` argument, checked, as places among the plan's dimensions."""
    names = tuple(average) if isinstance(average, list | tuple | set) else (average,)
    if not plan.dims:
        raise ValueError("there is no axis to average: mark an argument with thalweg.over")
    if not names:
        raise ValueError(f"average must name at least one of the axes {', '.join(plan.dims)}")
    chosen = {checks.choice("each axis to average", name, plan.dims) for name in names}
    return tuple(place for place, dim in enumerate(plan.dims) if dim in chosen)


def field_names(plan: Plan, fields: Any) -> tuple[str, ...]:
    """The `fields` argument, checked, with the status that every ensemble needs."""
    problem = plan.problem
    names = plan.field_names([*problem.fields(), *problem.OPTIONAL] if fields is None else fields)
    if codes := [name for name in names if name in problem.DERIVED]:
        raise ValueError(f"{codes[0]} cannot be averaged, as its numbers only stand for names")
    return plan.field_names([*names, "status"])


def allocate(plan: Plan, fields: Sequence[str], shape: tuple[int, ...]) -> Summary:
    """Arrays for a grid of summaries, or a `MemoryError` before any is made."""
    cells = math.prod(shape)
    advice = "keep fewer with `fields=(...)`, or average more axes"
    ensure_room(cells * plan.summary_bytes(fields), f"the averages of {cells:,} cells", advice)
    return {name: np.empty(*plan.summary_layout(name, shape)) for name in fields}


def average(
    plan: Plan, fields: Sequence[str], axes: tuple[int, ...], threads: int, report: Report
) -> Summary:
    """The summary of all the runs. The `axes` remain, with a length of 1."""
    blocks, done = for_averaging(plan, fields, axes, threads), 0

    def branch(box: Slices) -> Summary:
        nonlocal done
        for axis in axes:
            start, stop = box[axis].start, box[axis].stop
            if stop - start > blocks.sides[axis]:
                middle = start + (1 << (stop - start - 1).bit_length() - 1)
                halves = slice(start, middle), slice(middle, stop)
                left, right = (branch((*box[:axis], half, *box[axis + 1 :])) for half in halves)
                both = {name: np.concatenate([left[name], right[name]], axis) for name in left}
                return moments.fold(both, [axis])
        runs = compute(plan.select(box), fields, threads, lambda cells: report(done + cells))
        done += cells_in(box)
        report(done)
        return moments.summarise(runs, axes, threads)

    sides = (plan.shape[i] if i in axes else side for i, side in enumerate(blocks.sides))
    tiles = Chunks(plan.shape, tuple(sides), axes)
    summary = allocate(plan, fields, tiles.held.shape)
    for box in map(tiles.box, tiles.indices()):
        for name, array in branch(box).items():
            summary[name][tiles.place(box)] = array
    return summary
