"""How the end of a descent or any other iteration is judged."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from thalweg._base.status import Status
from thalweg.reference._arrival import Point, dot, has_arrived, largest, scales_at
from thalweg.reference._machine import Machine
from thalweg.reference._rounding import INHERITED, ROUNDING, in_order

#: Near the edge of stability, rounding can hold states this far apart, relative to their size.
SLIGHT = 2.0**-26


def judge(machine: Machine, state: Point, status: Status) -> Status:
    """The truth about a run that its loop left with this status."""
    if not math.isfinite(machine.objective(state)[0]):
        return Status.DIVERGED
    if status is Status.CONVERGED and is_stalled(machine, state):
        return Status.STALLED
    return (
        Status.DIVERGED if status is Status.EXHAUSTED and has_blown_up(machine, state) else status
    )


def is_stalled(machine: Machine, state: Point) -> bool:
    """Where the slopes depend on tables, they are summed over a turn."""
    roles, steps = machine.roles, machine.steps
    x, rest = state[: roles.variables], state[roles.variables :]
    rows = range(1, roles.turn + 1) if roles.tabulated else [0]

    def each_row(x: Point) -> Iterator[Sequence[float]]:
        return (machine.objective(x + rest, ahead)[1:] for ahead in rows)

    def slopes(x: Point) -> Point:
        total = [0.0] * len(x)
        for row in each_row(x):
            total = [a + b for a, b in zip(total, row, strict=True)]
        return total

    def lost(x: Point) -> list[bool]:
        return list(map(any, zip(*(machine.lost(x + rest, ahead) for ahead in rows), strict=True)))

    def paces(slopes: Sequence[float]) -> Point:
        return [step * abs(slope) for step, slope in zip(steps, slopes, strict=True)]

    # A run that its rows push to and fro has settled on an orbit, not for want of a step.
    if roles.tabulated and any(largest(paces(row)) > 1e3 * machine.tol for row in each_row(x)):
        return False
    scales = scales_at(x, machine.start, paces(slopes(x)), machine.tol)
    return not has_arrived(slopes, lost, x, scales, roles.conservative)


def orbit(machine: Machine, state: Point) -> Iterator[Point]:
    """The states after this one."""
    while True:
        state = machine.update(state)
        yield state


def are_identical(state: Point, other: Point) -> bool:
    """Whether the two lead to the same future, which zeros of unlike sign need not."""
    pairs = zip(state, other, strict=False)
    return all(a == b and math.copysign(1, a) == math.copysign(1, b) for a, b in pairs)


def near(x: Point, other: Point, tol: float) -> bool:
    """Whether no coordinate differs by more than `tol` or rounding."""
    slack = max(tol, INHERITED * largest(x))
    return all(abs(a - b) <= max(slack, ROUNDING * abs(a)) for a, b in zip(x, other, strict=False))


def periods(machine: Machine, origin: Point) -> tuple[int, int]:
    """The exact period, and its least divisor that brings the position back but for rounding."""
    roles = machine.roles
    variables, watched = roles.variables, roles.variables + roles.memory

    def gap(state: Point, other: Point = origin) -> float:
        return largest(a - b for a, b in zip(state[:variables], other, strict=False))

    def stays_within(state: Point, slack: float) -> bool:
        """One position says too little."""
        pairs = zip(orbit(machine, state), orbit(machine, origin), strict=True)
        return all(gap(*pair) <= slack for pair in islice(pairs, 3))

    def is_rounding(state: Point) -> bool:
        """A gap that is far wider closes in a lap, but by no more than that many roundings."""
        wide = [b + 256 * (a - b) for a, b in zip(state[:watched], origin, strict=False)]
        wide += origin[watched:]
        closed = (gap(wide) - gap(next(islice(orbit(machine, wide), lap - 1, None)))) / lap
        return INHERITED * size < closed <= ROUNDING * size

    lap, size = 1, 0.0
    for state in orbit(machine, origin):
        if are_identical(state[:watched], origin):
            break
        moving = [
            pair for pair in zip(state[:variables], origin, strict=False) if pair[0] != pair[1]
        ]
        lap, size = lap + 1, max(size, largest(x for pair in moving for x in pair))
    slack = max(ROUNDING * size, INHERITED * largest(origin[:variables]))
    widest = max(slack, SLIGHT * size)
    for period, state in enumerate(islice(orbit(machine, origin), lap // 2), 1):
        is_close = lap % period == period % roles.turn == 0 and gap(state) <= widest
        if is_close and stays_within(state, widest) and (gap(state) <= slack or is_rounding(state)):
            return lap, period
    return lap, lap


def has_blown_up(machine: Machine, state: Point) -> bool:
    """Whether the value has changed by a million times its initial scale, and gathers pace."""
    variables = machine.roles.variables
    x, rest = state[:variables], state[variables:]
    (initial, *first), (value, *slopes) = map(machine.objective, (machine.start + rest, state))
    # One draw of noise says little about a map's scale, so 1 is added to it.
    scale = abs(initial) + (0.0 if machine.roles.conservative or machine.roles.repeats else 1.0)
    for step, slope in zip(machine.steps, first, strict=True):
        scale += step * slope * slope
    if not abs(value - initial) > 1e6 * scale:
        return False
    # A run that spirals out, or is shaken by noise, gains pace unevenly.
    if abs(value - initial) > 1e30 * max(scale, 1.0):
        return True

    path, before = [x, *(ahead[:variables] for ahead in islice(orbit(machine, state), 16))], 0.0
    for old, new in pairwise(path):
        pace = in_order(abs(a - b) for a, b in zip(new, old, strict=True))
        if math.isfinite(pace) and pace <= before:
            return False
        before = pace if math.isfinite(pace) else 0.0

    # A run also gathers pace as it leaves a summit. So where the slopes push it onward, they must
    # do so for as far as they are finite.
    way, stretch = [a - b for a, b in zip(path[-1], x, strict=True)], 1.0
    while math.isfinite(stretch):
        later, *there = machine.objective(
            [a + stretch * b for a, b in zip(x, way, strict=True)] + rest
        )
        if stretch == 1 and (later >= value if value < initial else later <= value):
            return False
        if not (dot(slopes, way) < 0 and math.isfinite(dot(there, way))):
            break
        if dot(there, way) >= 0:
            return False
        stretch = max(2.0, stretch * stretch)
    return True


def norm(values: Sequence[float]) -> float:
    """The Euclidean norm, rescaled where the squares would overflow or underflow."""
    plain = dot(values, values)
    scale = 1.0 if 1e-270 <= plain < 1e270 else 2.0**600 if plain < 1 else 2.0**-600
    scaled = [value * scale for value in values]
    return math.sqrt(dot(scaled, scaled)) / scale
