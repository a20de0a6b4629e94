"""Descent on the quartic, with the gradient in the order that gives our bits."""

import math

import numpy as np
from numba import prange
from thalweg import Status

from peers.compiling import compiled, inlined

FORMULA = "x^4 - 5*x^3 - 3*x^2 + 20*x - 2"
FIELDS = ("x", "value", "gradient_norm", "iterations", "status")
TOL = 1e-12
CONVERGED, DIVERGED, EXHAUSTED = map(int, (Status.CONVERGED, Status.DIVERGED, Status.EXHAUSTED))


@inlined
def value(x):
    square = x * x
    return square * square - 5.0 * (square * x) - 3.0 * square + 20.0 * x - 2.0


@inlined
def slope(x):
    square = x * x
    return 4.0 * (square * x) - 15.0 * square - 6.0 * x + 20.0


@inlined
def descend(x, step, budget):
    """One run's `FIELDS`. The slope is written out, since a call would slow plain Python."""
    iterations, status, tol, inf = 0, EXHAUSTED, TOL, math.inf
    for iterations in range(1, budget + 1):  # noqa: B007
        square = x * x
        new = x - step * (4.0 * (square * x) - 15.0 * square - 6.0 * x + 20.0)
        moved, x = abs(new - x), new
        if not tol < moved < inf:
            status = CONVERGED if moved <= tol else DIVERGED
            break
    return x, value(x), abs(slope(x)), iterations, status


@inlined
def _fields(cells):
    floats = np.empty((3, cells))
    return floats[0], floats[1], floats[2], np.empty(cells, np.int64), np.empty(cells, np.int8)


@compiled
def single(x, step, budget):
    return descend(x, step, budget)


def _plain(starts, steps, budget):
    x, values, norms, iterations, status = _fields(len(starts) * len(steps))
    for i in prange(len(starts)):
        for j in range(len(steps)):
            c = i * len(steps) + j
            x[c], values[c], norms[c], iterations[c], status[c] = descend(
                starts[i], steps[j], budget
            )
    return x, values, norms, iterations, status


plain = compiled(_plain, parallel=True)


def lanes(width, burst):
    """`width` runs at a time, refilled after each `burst` iterations, which divides the budget."""

    def kernel(starts, steps, budget, threads):
        x, values, norms, iterations, status = _fields(len(starts) * len(steps))
        for thread in prange(threads):
            at, step, made = np.zeros(width), np.zeros(width), np.zeros(width)
            moved, cell = np.zeros(width), np.full(width, -1)
            i, j, busy = np.int64(thread), 0, 1
            while busy:
                busy = 0
                for k in range(width):
                    if not TOL < moved[k] < np.inf or made[k] == budget:
                        c, cell[k] = cell[k], -1
                        if c >= 0:
                            x[c], values[c], norms[c] = at[k], value(at[k]), abs(slope(at[k]))
                            ending = EXHAUSTED if moved[k] < np.inf else DIVERGED
                            status[c] = CONVERGED if moved[k] <= TOL else ending
                            iterations[c] = made[k]
                        at[k] = moved[k] = made[k] = 0.0
                        if i < len(starts):
                            cell[k] = i * len(steps) + j
                            at[k], step[k], moved[k] = starts[i], steps[j], 1.0
                            i, j = (i, j + 1) if j + 1 < len(steps) else (i + threads, 0)
                    busy += cell[k] >= 0
                for _ in range(burst):
                    for k in range(width):
                        old, last = at[k], moved[k]
                        live = (last > TOL) & (last < np.inf)
                        new = old - step[k] * slope(old)
                        at[k] = new if live else old
                        moved[k] = abs(new - old) if live else last
                        made[k] += 1.0 if live else 0.0
        return x, values, norms, iterations, status

    return compiled(kernel, width, burst, parallel=True)
