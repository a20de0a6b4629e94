"""Descent in any number of variables: one loop, which runs as plain Python or plain Numba."""

import math

import numpy as np
from numba import prange

from peers.compiling import compiled, inlined, zeros
from peers.quartic import CONVERGED, DIVERGED, EXHAUSTED, FIELDS, TOL


@inlined
def descend(value, slopes, n, size, start, step, tol, budget, end):
    """Writes the last point to `end`, and gives the other `FIELDS`.

    Of the `size` numbers in `start`, those after the first `n` are parameters.
    """
    v, g = zeros(size), zeros(n)
    for j in range(size):
        v[j] = start[j]
    iterations, status, inf = 0, EXHAUSTED, math.inf
    for iterations in range(1, budget + 1):  # noqa: B007
        slopes(v, g, n)
        settled = finite = True
        for j in range(n):
            new = v[j] - step * g[j]
            moved, v[j] = abs(new - v[j]), new
            settled &= moved <= tol
            finite &= moved < inf
        if settled or not finite:
            status = CONVERGED if settled else DIVERGED
            break
    slopes(v, g, n)
    squares = 0.0
    for j in range(n):
        end[j] = v[j]
        squares += g[j] * g[j]
    return value(v, n), math.sqrt(squares), iterations, status


def _pose(family, start, step, tol):
    """The variables, the variables with the parameters, and the arguments of each cell."""
    start = np.atleast_2d(start)
    size, (_, step, tol) = start.shape[1], np.broadcast_arrays(start[:, 0], step, tol)
    cells = np.broadcast_to(start, (len(step), size)), step, tol
    return size - family.parameters, size, [np.array(column, order="C") for column in cells]


def in_python(family, start, step, budget, tol=TOL):
    """A call that gives the fields of a descent, whose arguments may be arrays of cells."""
    n, size, cells = _pose(family, start, step, tol)
    cells = list(zip(*(column.tolist() for column in cells), strict=True))

    def call():
        runs = []
        for cell in cells:
            end = [0.0] * n
            runs.append((end, *descend(family.value, family.slopes, n, size, *cell, budget, end)))
        return dict(zip(FIELDS, zip(*runs, strict=True), strict=True))

    return call


def in_numba(family, start, step, budget, tol=TOL):
    """The same call, compiled for this family and number of variables."""
    n, size, cells = _pose(family, start, step, tol)
    value, slopes = family.value, family.slopes

    def kernel(starts, steps, tols, budget):
        count = len(steps)
        x, values, norms = np.empty((count, n)), np.empty(count), np.empty(count)
        iterations, status = np.empty(count, np.int64), np.empty(count, np.int8)
        for c in prange(count):
            values[c], norms[c], iterations[c], status[c] = descend(
                value, slopes, n, size, starts[c], steps[c], tols[c], budget, x[c]
            )
        return x, values, norms, iterations, status

    kernel = compiled(kernel, slopes.__name__, n, parallel=len(cells[0]) > 1)
    return lambda: dict(zip(FIELDS, kernel(*cells, budget), strict=True))
