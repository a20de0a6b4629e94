"""Descent in any number of variables: one loop, which runs as plain Python or plain Numba.

A family's `slopes(v, g, n)` writes the gradient into `g`, and its `value(v, n)` is the function.
Its `source` is what a user of Thalweg would write.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import prange

from peers.compiling import compiled, inlined, zeros
from peers.quartic import CONVERGED, DIVERGED, EXHAUSTED, FIELDS, TOL


class Family(NamedTuple):
    source: Callable | str
    value: Callable
    slopes: Callable


@inlined
def ripple_value(v, n):
    x, y = v[0], v[1]
    square = x * x + y * y
    return -math.exp(-square) + math.sin(3.0 * x) + math.cos(2.0 * y) + 0.1 * square


@inlined
def ripple_slopes(v, g, n):
    x, y = v[0], v[1]
    pull = 2.0 * math.exp(-x * x - y * y) + 0.2
    g[0] = pull * x + 3.0 * math.cos(3.0 * x)
    g[1] = pull * y - 2.0 * math.sin(2.0 * y)


RIPPLE = Family("-exp(-x^2-y^2) + sin(3*x) + cos(2*y) + 0.1*(x^2+y^2)", ripple_value, ripple_slopes)


@inlined
def descend(value, slopes, n, start, step, budget, end):
    """Writes the last point to `end`, and gives the other `FIELDS`."""
    v, g = zeros(n), zeros(n)
    for j in range(n):
        v[j] = start[j]
    iterations, status = 0, EXHAUSTED
    for iterations in range(1, budget + 1):  # noqa: B007
        slopes(v, g, n)
        settled = finite = True
        for j in range(n):
            new = v[j] - step * g[j]
            moved, v[j] = abs(new - v[j]), new
            settled &= moved <= TOL
            finite &= moved < math.inf
        if settled or not finite:
            status = CONVERGED if settled else DIVERGED
            break
    slopes(v, g, n)
    squares = 0.0
    for j in range(n):
        end[j] = v[j]
        squares += g[j] * g[j]
    return value(v, n), math.sqrt(squares), iterations, status


def in_python(family, starts, steps, budget):
    """A call that gives the fields of a run from each start, with the step beside it."""
    starts, steps, n = starts.tolist(), steps.tolist(), starts.shape[1]

    def call():
        runs = []
        for start, step in zip(starts, steps, strict=True):
            end = [0.0] * n
            runs.append((end, *descend(family.value, family.slopes, n, start, step, budget, end)))
        return dict(zip(FIELDS, zip(*runs, strict=True), strict=True))

    return call


def in_numba(family, starts, steps, budget):
    """The same call, compiled for this family and number of variables."""
    _, value, slopes = family
    n = starts.shape[1]

    def kernel(starts, steps, budget):
        cells = len(steps)
        x, values, norms = np.empty((cells, n)), np.empty(cells), np.empty(cells)
        iterations, status = np.empty(cells, np.int64), np.empty(cells, np.int8)
        for c in prange(cells):
            values[c], norms[c], iterations[c], status[c] = descend(
                value, slopes, n, starts[c], steps[c], budget, x[c]
            )
        return x, values, norms, iterations, status

    kernel = compiled(kernel, slopes.__name__, n, parallel=len(steps) > 1)
    return lambda: dict(zip(FIELDS, kernel(starts, steps, budget), strict=True))
