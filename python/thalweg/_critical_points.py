"""Find and classify the critical points of a function in a box."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg import _gate
from thalweg._function import Function, objective
from thalweg._function.curvature import EPSILON, Curvature, newton_step, principal_axes
from thalweg._gate import Floats
from thalweg._status import ConvergenceWarning, Kind

_FIRST_STARTS = 2_048
#: Each round doubles the number of starts.
_ROUNDS = 7
#: Near the flat point of x^p, a step covers only 1/(p - 1) of the way.
_MOST_STEPS = 400


class CriticalPoint(NamedTuple):
    """A point where the gradient is zero."""

    #: A float for a function of one variable, and an array otherwise.
    x: Any
    value: float
    kind: Kind

    def __repr__(self) -> str:
        x = np.array2string(np.asarray(self.x), separator=", ", formatter={"all": "{:.10g}".format})
        return f"<{self.kind.name.lower()} at x = {x}, value {self.value:.10g}>"


def critical_points(f: Any, bounds: Any) -> list[CriticalPoint]:
    """Find the minima, maxima and saddles of a smooth function in a box.

    Newton's method runs from starts spread over the box, in rounds of twice as many, until a round
    finds nothing new. That is a search and no proof: a feature far narrower than the box can be
    missed. Of a curve of critical points, it gives some degenerate points. Kinks, and
    stretches where the function is constant, are not searched for.

    Parameters
    ----------
    f : Function, or anything that makes one
    bounds : sequence of (low, high)
        One pair for each variable. The edges belong to the box.

    Returns
    -------
    list
        Points with `x`, `value` and `kind`, in order of `x`. For one variable `x` is a float.

    Warns
    -----
    ConvergenceWarning
        If the last round still found new points.

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.critical_points("x^3 - 3*x", [(-2, 2)])
    [<maximum at x = -1, value 2>, <minimum at x = 1, value -2>]
    """
    box = np.atleast_2d(_gate.finite("bounds", bounds))
    if box.ndim != 2 or box.shape[1] != 2 or not len(box):
        raise ValueError(f"bounds must be one (low, high) for each variable, not shape {box.shape}")
    with np.errstate(all="ignore"):
        low, width = box[:, 0], box[:, 1] - box[:, 0]
        if (bad := ~(np.isfinite(width) & (width > 0))).any():
            row = int(bad.argmax())
            raise ValueError(f"bounds[{row}] must run from low to high, not {box[row].tolist()}")
        goal = objective(f, len(box), (), None, argument="bounds")
        points, kinds, complete = _search(goal.function, goal.curvature, low, width)
    if not complete:
        warnings.warn(
            f"found {len(points):,} critical points, and there may be more: search smaller boxes",
            ConvergenceWarning,
            stacklevel=2,
        )
    order = np.lexsort(np.round((points - low) / width, 9).T[::-1])
    points, kinds = _gate.frozen(points[order]), kinds[order]
    return [
        CriticalPoint(x if len(x) > 1 else x.item(), value, Kind(kind))
        for x, value, kind in zip(points, goal.function(*points.T).tolist(), kinds, strict=True)
    ]


def _search(
    f: Function, curvature: Curvature, low: Floats, width: Floats
) -> tuple[Floats, NDArray[np.int8], bool]:
    size = len(low)
    count = min(_FIRST_STARTS, max(4, 2**20 // size**3))
    points, kinds = np.empty((0, size)), np.empty(0, np.int8)
    # The additive recurrence on the generalised golden ratio covers a box evenly at every length.
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    strides = ratio ** -np.arange(1.0, size + 1)
    sloped = np.zeros(size, bool)
    for turn in range(_ROUNDS):
        numbers = np.arange(count << turn >> 1 if turn else 0, count << turn)
        starts = low + width * ((0.5 + numbers[:, None] * strides) % 1)
        sloped |= (abs(curvature.slopes(starts)[0]) > 0).any(axis=0)
        found = _newton(curvature, starts, low, width)
        found = found[np.isfinite(f(*found.T))]
        new = curvature.kinds(found)
        # Far out on exp(-x^2) or tanh(x), the slope is zero only because it is lost in rounding.
        plateau = np.zeros(len(found), bool)
        for side in (-0.01, 0.01):
            slope, noise = curvature.slopes(found + side * strides * width)
            plateau |= ((abs(slope) <= noise) & sloped).any(axis=1) | ~sloped.any()
        real = ~plateau | (new != Kind.DEGENERATE)
        before = np.count_nonzero(kinds != Kind.DEGENERATE)
        points, kinds = np.vstack([points, found[real]]), np.append(kinds, new[real])
        keep = _distinct(points, kinds, width)
        points, kinds = points[keep], kinds[keep]
        if turn and np.count_nonzero(kinds != Kind.DEGENERATE) == before:
            return points, kinds, True
    return points, kinds, False


def _newton(curvature: Curvature, points: Floats, low: Floats, width: Floats) -> Floats:
    """The critical points in the box that Newton's method reaches from `points`."""
    found = []
    first = abs(curvature.slopes(points)[0] * width).max(axis=1)
    earlier = np.full(len(points), np.inf)
    for number in range(_MOST_STEPS):
        (slope, noise), hessian = curvature.slopes(points), curvature.at(points)
        curvatures, axes = principal_axes(hessian)
        step = newton_step(curvatures, axes, np.einsum("pik,pi->pk", axes, slope))
        # A slope counts as zero within its own rounding and that of the point. At zero itself
        # those vanish too, so there the box gives the scale, once the slope has collapsed.
        collapsed = abs(slope * width).max(axis=1) <= 1e-9 * first
        blur = 2 * EPSILON * abs(points) + 1e-14 * width * collapsed[:, None]
        slack = noise + np.einsum("pij,pj->pi", np.nan_to_num(abs(hessian), posinf=0), blur)
        done = (abs(slope) <= slack).all(axis=1) & np.isfinite(slope).all(axis=1)
        length = abs(step / width).max(axis=1)
        found.append((points - np.where(length[:, None] < 1e-9, step, 0))[done])
        points = points - step / np.maximum(1, 8 * length)[:, None]
        going = ~done & (length > 0) & (abs((points - low) / width - 0.5) < 0.75).all(axis=1)
        if number % 40 == 39:  # Steps that no longer shrink are a cycle, or a walk down a tail.
            going, earlier = going & (length < earlier / 4), length
        points, first, earlier = points[going], first[going], earlier[going]
        if not len(points):
            break
    points = np.vstack(found)
    # Newton's method nears zero without reaching it.
    snapped = np.where(abs(points) < 1e-12 * width, 0.0, points)
    (slope, noise), before = curvature.slopes(snapped), curvature.slopes(points)[0]
    better = np.all(abs(slope) <= abs(before) + noise, axis=1, keepdims=True)
    points = np.where(better, snapped, points)
    inside = np.clip(points, low, low + width)
    return inside[(abs(points - inside) <= 1e-14 * (width + abs(points))).all(axis=1)]


def _distinct(points: Floats, kinds: NDArray[np.int8], width: Floats) -> list[int]:
    """The first of each cluster of points of one kind."""
    # Rounding leaves a degenerate point far less sharp, and a curve of them needs thinning out.
    broad = width * (0.002 if len(width) == 1 else 0.02)
    sharp = 1e-9 * width + 1e-13 * abs(points).max(axis=0, initial=0)
    keep = []
    taken = np.zeros(len(points), bool)
    # Sorted along a slanted line, a cluster is contiguous, even in a lattice of points.
    slant = np.sqrt(np.arange(2.0, len(width) + 2)) / width
    order = np.argsort(line := points @ slant)
    ordered = line[order]
    for number in range(len(points)):
        if not taken[number]:
            radius = broad if kinds[number] == Kind.DEGENERATE else sharp
            start, stop = np.searchsorted(
                ordered, line[number] + radius @ slant * np.array([-1, 1])
            )
            near = order[start:stop]
            same = (abs(points[near] - points[number]) <= radius).all(axis=1)
            taken[near[same & (kinds[near] == kinds[number])]] = True
            keep.append(number)
    return keep
