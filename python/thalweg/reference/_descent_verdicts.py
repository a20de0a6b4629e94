"""How a descent's end is judged: rounding, cycles, and nearness to a critical point."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile

from thalweg.reference._tolerances import INHERITED, REACH, ROUNDING

Point = list[float]
Gradient = Callable[[Point], Sequence[float]]


def near(x: Point, other: Point, tol: float) -> bool:
    """Whether no coordinate differs by more than `tol` or rounding."""
    slack = max(tol, INHERITED * max(map(abs, x)))
    return all(abs(a - b) <= max(slack, ROUNDING * abs(a)) for a, b in zip(x, other, strict=True))


def measure_cycle(gradient: Gradient, origin: Point, step: float) -> tuple[int, int]:
    """The exact period, and its least divisor that brings x back but for rounding."""

    def orbit() -> Iterator[Point]:
        x = origin
        while True:
            x = [xi - step * gi for xi, gi in zip(x, gradient(x), strict=True)]
            yield x

    lap, size = 1, 0.0
    for x in takewhile(origin.__ne__, orbit()):
        lap += 1
        size = max(size, *(max(abs(a), abs(b)) for a, b in zip(x, origin, strict=True) if a != b))
    slack = max(ROUNDING * size, INHERITED * max(map(abs, origin)))
    for period, x in enumerate(islice(orbit(), lap // 2), 1):
        back = all(abs(a - b) <= slack for a, b in zip(x, origin, strict=True))
        if back and lap % period == 0:
            return lap, period
    return lap, lap


def is_near_critical(gradient: Gradient, x: Point, step: float) -> bool:
    """Whether the slope ends within reach along each axis, and along the gradient itself."""
    slopes, everything = gradient(x), range(len(x))
    lines = [*([i] for i in everything), everything]
    return all(slope_ends(gradient, x, {i: slopes[i] for i in line}, step) for line in lines)


def slope_ends(gradient: Gradient, x: Point, slopes: dict[int, float], step: float) -> bool:
    """Whether the slope along the steepest line in these variables crosses zero or dips to it."""
    if not any(slopes.values()) or not all(map(math.isfinite, slopes.values())):
        return not any(slopes.values())
    steepest = max(map(abs, slopes.values()))
    direction = {i: slope / steepest for i, slope in slopes.items()}
    reach = REACH * max(1.0, *(abs(x[i]) for i in slopes))

    def slope_at(distance: float) -> float:
        there = gradient([v + distance * direction.get(i, 0.0) for i, v in enumerate(x)])
        total = 0.0
        for i, share in direction.items():
            total += share * there[i]
        return total

    here = slope_at(0.0)
    # One distance alone could be a whole number of a function's periods. Further off, a slope too
    # faint to move x is no evidence: the run could have stopped there just as well.
    for share, least in ((1, 4e-12), (0.007, 4e-12), (0.00003, 0.0)):
        sides = [slope_at(-share * reach), slope_at(share * reach)]
        sides = [here if side and step * abs(side) < least else side for side in sides]
        if any(side <= 0 for side in sides) or not any(side < 2 * here for side in sides):
            return math.isfinite(here)
    return False


def norm(values: Sequence[float]) -> float:
    """The Euclidean norm, rescaled where the squares would overflow or underflow."""

    def squares(scale: float) -> float:
        total = 0.0
        for value in values:
            total += (value * scale) * (value * scale)
        return total

    plain = squares(1.0)
    scale = 1.0 if 1e-270 <= plain < 1e270 else 2.0**600 if plain < 1 else 2.0**-600
    return math.sqrt(squares(scale)) / scale
