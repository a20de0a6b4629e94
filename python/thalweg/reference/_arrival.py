"""Has a run that stopped moving arrived at a critical point, or has it stalled?

It has arrived if Newton's method, started there, settles within reach. Only gradients are used.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from thalweg._tape.runner import divide
from thalweg.reference._rounding import in_order

Point = list[float]
Gradient = Callable[[Point], Sequence[float]]

NEWTON_STEPS = 48
#: Newton's method takes this many steps only to a degenerate point, where any descent crawls.
CRAWLING = 6


class Scales(NamedTuple):
    """Distances along each axis, from the longest down."""

    #: A hundredth of the journey, or of 1.
    near: Point
    #: How far off a degenerate critical point may lie, and any other.
    limit: Point
    reach: Point
    #: The nudge that measures a curvature.
    nudge: Point


def scales_at(x: Point, start: Point, paces: Point, tol: float) -> Scales:
    """A critical point must be near, and the run must not have needed an age to get there."""
    size = largest(x)
    least = max(1e6 * tol, 2.0**-32 * size, 1e-300)
    near = [0.01 * max(1.0, abs(xi - first)) for xi, first in zip(x, start, strict=True)]

    def within(i: int, pace: float) -> float:
        return max(min(near[i], max(1e9 * pace, least)), 2.0**-36 * abs(x[i]), 2.0**-44 * size)

    limit = [within(i, max(pace, tol)) for i, pace in enumerate(paces)]
    reach = [within(i, pace) for i, pace in enumerate(paces)]
    nudge = [min(far / 64, 2.0**-26 * max(1.0, abs(xi))) for xi, far in zip(x, reach, strict=True)]
    return Scales(near, limit, reach, nudge)


def has_arrived(
    gradient: Gradient,
    lost: Callable[[Point], Sequence[bool]],
    x: Point,
    scales: Scales,
    conservative: bool,
) -> bool:
    """`lost` says which partials went through an underflow, or a sum that dropped a term."""
    (near, _, reach, nudge), axes = scales, range(len(x))
    g = gradient(x)

    def on_both_sides(distances: Point) -> list[Sequence[float]]:
        ways = [slant(i) * distances[i] for i in axes]
        return [gradient([x[i] + side * ways[i] for i in axes]) for side in (1.0, -1.0)]

    def crossings(moved: list[bool]) -> list[bool]:
        there = gradient([x[i] - math.copysign(reach[i], g[i]) * moved[i] for i in axes])
        return [moved[i] and (there[i] < 0 < g[i] or g[i] < 0 < there[i]) for i in axes]

    if not all(map(math.isfinite, g)):
        return False
    if len(x) == 1 and crossings([True])[0]:
        return True

    above, below = on_both_sides(nudge)
    # A slope that is zero all around is evidence only if the zero is exact.
    level = [g[i] == 0 and 0 in (above[i], below[i]) for i in axes]
    if any(level):
        far = on_both_sides(near)
        level = [level[i] and 0 in (far[0][i], far[1][i]) for i in axes]
        if any(level) and any(map(bool.__and__, level, lost(x))):
            return False

    # The first difference says how readily each slope changes, and the second how noisy it is.
    change = [abs(above[i] - below[i]) / 2 for i in axes]
    grain = max(2.0**-24, *(2.0**-50 * abs(x[i]) / nudge[i] for i in axes))
    noise = [8 * abs((above[i] - g[i]) + (below[i] - g[i])) + grain * change[i] for i in axes]

    # A slope that the curvature cannot bring to zero may still jump across it, at a kink.
    span = [change[i] * (reach[i] / nudge[i]) for i in axes]
    steep = [abs(g[i]) > span[i] and abs(g[i]) > noise[i] for i in axes]
    kinked = crossings(steep) if any(steep) else steep
    if any(steep[i] and not kinked[i] and abs(g[i]) > 1024 * span[i] for i in axes):
        return False

    unit = 1 / max(largest(g), 1e-300)  # Keeps products of slopes in range.

    def smooth(at: Point) -> Point:
        slopes = gradient(at)
        return [0.0 if kink else unit * slope for kink, slope in zip(kinked, slopes, strict=True)]

    return newton_settles(smooth, x, scales, [unit * size for size in noise], conservative)


def newton_settles(
    gradient: Gradient, x: Point, scales: Scales, noise: Point, conservative: bool
) -> bool:
    """Whether Newton's steps shrink away before they leave the reach."""
    axes, at, longest, width = range(len(x)), x, 0.0, 1.0
    for steps in range(1, NEWTON_STEPS + 1):
        step = newton_step(gradient, at, scales, width, noise, conservative)
        at = [at[i] + step[i] for i in axes]
        if not all(abs(at[i] - x[i]) <= scales.limit[i] for i in axes):
            return False
        length = largest(step[i] / scales.nudge[i] for i in axes)
        longest = max(longest, length)
        if length <= max(1.0, longest / 64):
            return steps >= CRAWLING or all(abs(at[i] - x[i]) <= scales.reach[i] for i in axes)
        # A curvature that rounding hides from a small nudge shows at a wider one.
        width = max(1.0, length / 8)
    return False


def newton_step(
    gradient: Gradient, x: Point, scales: Scales, width: float, noise: Point, conservative: bool
) -> Point:
    """Conjugate gradients, with differences of gradients for the Hessian's products."""
    axes, g = range(len(x)), list(gradient(x))
    step, rest, way = [0.0] * len(x), g, [-slope for slope in g]
    for _ in range(2 * len(x) + 2):
        if not any(abs(rest[i]) > noise[i] for i in axes):
            break
        scale = divide(width, largest(way[i] / scales.nudge[i] for i in axes))
        way = [scale * way[i] for i in axes]
        there = gradient([x[i] + way[i] for i in axes])
        bend = [there[i] - g[i] for i in axes]
        slope, curvature = dot(rest, way), dot(bend, way)
        # Without a symmetric Hessian, the step that leaves the least slope is the safe one.
        share = -divide(
            *((slope, curvature) if conservative else (dot(rest, bend), dot(bend, bend)))
        )
        if abs(slope) <= dot(noise, map(abs, way)) and not abs(share) <= 1:
            break  # Only noise leads along this line, as it does along a level valley.
        step = [step[i] + share * way[i] for i in axes]
        if not all(abs(step[i]) <= 2 * scales.limit[i] for i in axes):
            break
        rest = [rest[i] + share * bend[i] for i in axes]
        kept = divide(dot(rest, bend), curvature) if conservative else 0.0
        way = [kept * way[i] - rest[i] for i in axes]
    return step


def slant(axis: int) -> float:
    """A part of a direction that lies along nothing in particular: ½ to 1 in size."""
    share = (axis + 1) * (axis + 1) * 0.6180339887498949 % 1
    return share if share >= 0.5 else share - 1


def largest(values: Iterable[float]) -> float:
    """The largest magnitude, leaving out NaN."""
    return max([0.0, *map(abs, values)])


def dot(first: Iterable[float], second: Iterable[float]) -> float:
    return in_order(a * b for a, b in zip(first, second, strict=True))
