"""What an ensemble keeps of its runs, and the one order in which that is added up.

A *summary* has, under "status", how many runs ended in each way. Under each other field it has
three moments of the runs that did not diverge: an origin, which is one of their values, the sum of
their differences from it, and the sum of their squared differences from their mean. So an offset
that the values share costs no digits. These numbers lie along the arrays' last dimension.

The last of the averaged axes is taken in groups of `GROUP` runs, by `src/moments.rs`. Then
neighbours are merged in pairs, over and over, along that axis and along each earlier one. Any
branch of that tree can be found by itself, so the bits do not depend on how the work is cut. Only
elementwise operations are used, since NumPy's own sums take an order that depends on the layout.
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


def summarise(runs: Mapping[str, NDArray[Any]], axes: Sequence[int]) -> Summary:
    """The summary of these runs' fields. The `axes` remain, with a length of 1."""
    shape, axis = runs["status"].shape, axes[-1]
    statuses = runs["status"].reshape(math.prod(shape[:axis]), shape[axis], -1)
    grouped = (*shape[:axis], -(-shape[axis] // GROUP), *shape[axis + 1 :])
    groups: Summary = {"status": _core.group_counts(statuses, len(Status)).reshape(*grouped, -1)}
    for name, field in runs.items():
        if name != "status":
            found = _core.group_moments(statuses, field.astype(np.float64, copy=False))
            groups[name] = found.reshape(*grouped, *field.shape[len(shape) :], MOMENTS)
    return fold(groups, axes)


def fold(summary: Summary, axes: Sequence[int]) -> Summary:
    """Merges the summaries along these axes, which remain with a length of 1."""
    for axis in reversed(axes):
        while (length := summary["status"].shape[axis]) > 1:
            paired = length // 2 * 2
            left, right, odd = (
                {name: array[(*[slice(None)] * axis, span)] for name, array in summary.items()}
                for span in (slice(0, paired, 2), slice(1, paired, 2), slice(paired, None))
            )
            pairs = merge(left, right).items()
            summary = {name: np.concatenate([array, odd[name]], axis) for name, array in pairs}
    return summary


@np.errstate(all="ignore")
def merge(left: Summary, right: Summary) -> Summary:
    """The summary of both sets of runs, by the formula of Chan, Golub and LeVeque."""
    merged, counts = {}, (counted(left), counted(right))
    for name in left:
        if name == "status":
            merged[name] = left[name] + right[name]
            continue
        origin, total, squares = np.moveaxis(left[name], -1, 0)
        other_origin, other_total, other_squares = np.moveaxis(right[name], -1, 0)
        m, n = (_like(count, origin).astype(np.float64) for count in counts)
        other_total = other_total + n * (other_origin - origin)
        gap = other_total / n - total / m
        squares = squares + other_squares + gap * gap * (m * n / (m + n))
        both = np.stack([origin, total + other_total, squares], -1)
        np.copyto(both, left[name], where=(n == 0)[..., None])
        np.copyto(both, right[name], where=(m == 0)[..., None])
        merged[name] = both
    return merged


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
