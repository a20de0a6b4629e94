"""What an ensemble keeps of its runs, and the one order in which that is added up.

A *summary* has, under "status", how many runs ended in each way. Under each other field it has
three moments of the runs that did not diverge: an origin, which is one of their values, the sum of
their differences from it, and the sum of their squared differences from their mean. So an offset
that the values share costs no digits. These numbers lie along the arrays' last dimension.

The last of the averaged axes is taken in groups of `GROUP` runs. Then neighbours are merged in
pairs, over and over, along that axis and along each earlier one. Any branch of that tree can be
found by itself, so the bits do not depend on how the work is cut. `src/moments.rs` does the sums.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg import _core
from thalweg._base.status import Status

GROUP = 64
MOMENTS = 3

Summary = dict[str, NDArray[Any]]


def summarise(runs: Mapping[str, NDArray[Any]], axes: Sequence[int], threads: int) -> Summary:
    """The summary of these runs' fields. The `axes` remain, with a length of 1."""
    shape, axis = runs["status"].shape, axes[-1]
    statuses = runs["status"].reshape(math.prod(shape[:axis]), shape[axis], -1)
    # Runs that lie side by side are merged further at once. Others would not stay in the cache.
    span = GROUP * (16 if statuses.shape[2] == 1 else 1)
    grouped = (*shape[:axis], -(-shape[axis] // span), *shape[axis + 1 :])
    counts = _core.group_counts(statuses, span, len(Status), threads)
    groups: Summary = {"status": counts.reshape(*grouped, -1)}
    for name, field in runs.items():
        if name != "status":
            floats = field.astype(np.float64, copy=False)
            found = _core.group_moments(statuses, span, floats, threads)
            groups[name] = found.reshape(*grouped, *field.shape[len(shape) :], MOMENTS)
    return fold(groups, axes)


def fold(summary: Summary, axes: Sequence[int]) -> Summary:
    """Merges the summaries along these axes, which remain with a length of 1."""
    for axis in reversed(axes):
        counts, merged = np.require(summary["status"], None, ["C", "A"]), {}
        before = counts.shape[:axis]
        sheets = counts.reshape(math.prod(before), counts.shape[axis], -1, len(Status))
        for name in summary.keys() - {"status"}:
            found = _core.merge_moments(sheets, np.require(summary[name], None, ["C", "A"]))
            merged[name] = found.reshape(*before, 1, *summary[name].shape[axis + 1 :])
        summary = {**summary, **merged, "status": counts.sum(axis, keepdims=True)}
    return summary


def counted(summary: Summary) -> NDArray[np.int64]:
    """How many runs the moments are of."""
    counts = summary["status"]
    return np.asarray(counts.sum(-1) - counts[..., Status.DIVERGED])


@np.errstate(all="ignore")
def mean(summary: Summary, name: str) -> Any:
    origin, total = summary[name][..., 0], summary[name][..., 1]
    return origin + total / _like(counted(summary), total)


@np.errstate(all="ignore")
def deviation(summary: Summary, name: str) -> Any:
    squares = summary[name][..., 2]
    return np.sqrt(np.maximum(squares, 0.0) / _like(counted(summary), squares))


def _like(array: NDArray[Any], field: NDArray[Any]) -> NDArray[Any]:
    """`array`, with a dimension for the entries of `field` if that is a vector."""
    return array.reshape(array.shape + (1,) * (field.ndim - array.ndim))
