"""Functions to descend: as a user of Thalweg writes them, and with a gradient derived by hand."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peers import quartic
from peers.compiling import inlined


class Family(NamedTuple):
    source: Callable | str
    #: `value(v, n)` is the function of `n` variables, and `slopes(v, g, n)` writes its gradient.
    value: Callable
    slopes: Callable
    parameters: int = 0


@inlined
def quartic_value(v, n):
    return quartic.value(v[0])


@inlined
def quartic_slopes(v, g, n):
    g[0] = quartic.slope(v[0])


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


@inlined
def valley_value(v, n):
    return (v[2] - v[0]) ** 2 + 10.0 * (v[1] - v[0] * v[0]) ** 2


@inlined
def valley_slopes(v, g, n):
    g[1] = 20.0 * (v[1] - v[0] * v[0])
    g[0] = 2.0 * (v[0] - v[2] - v[0] * g[1])


QUARTIC = Family(quartic.FORMULA, quartic_value, quartic_slopes)
RIPPLE = Family("-exp(-x^2-y^2) + sin(3*x) + cos(2*y) + 0.1*(x^2+y^2)", ripple_value, ripple_slopes)
VALLEY = Family("(a - x)^2 + 10*(y - x^2)^2", valley_value, valley_slopes, parameters=1)

# A chain takes any number of variables: a term in each, and a spring between neighbours.


def chain(term):
    return lambda v: np.sum(term(v)) + np.sum((v[1:] - v[:-1]) ** 2) / 2


@inlined
def springs(v, n):
    total = 0.0
    for j in range(1, n):
        total += (v[j] - v[j - 1]) ** 2
    return total / 2.0


@inlined
def add_spring_slopes(v, g, n):
    if n > 1:
        g[0] += v[0] - v[1]
        for j in range(2, n):
            g[j - 1] += 2.0 * v[j - 1] - v[j - 2] - v[j]
        g[n - 1] += v[n - 1] - v[n - 2]


@inlined
def polynomial_value(v, n):
    total = springs(v, n)
    for j in range(n):
        total += v[j] ** 4 / 4.0 - v[j]
    return total


@inlined
def polynomial_slopes(v, g, n):
    for j in range(n):
        x = v[j]
        g[j] = x * x * x - 1.0
    add_spring_slopes(v, g, n)


@inlined
def division_value(v, n):
    total = springs(v, n)
    for j in range(n):
        total += v[j] / (1.0 + v[j] * v[j])
    return total


@inlined
def division_slopes(v, g, n):
    for j in range(n):
        square = v[j] * v[j]
        g[j] = (1.0 - square) / ((1.0 + square) * (1.0 + square))
    add_spring_slopes(v, g, n)


@inlined
def branch_value(v, n):
    total = springs(v, n)
    for j in range(n):
        total += v[j] * v[j] / 2.0 if abs(v[j]) < 1.0 else abs(v[j]) - 0.5
    return total


@inlined
def branch_slopes(v, g, n):
    for j in range(n):
        x = v[j]
        g[j] = 1.0 if x > 1.0 else -1.0 if x < -1.0 else x
    add_spring_slopes(v, g, n)


@inlined
def elementary_value(v, n):
    total = springs(v, n)
    for j in range(n):
        total += math.exp(-v[j]) + math.sin(v[j])
    return total


@inlined
def elementary_slopes(v, g, n):
    for j in range(n):
        g[j] = math.cos(v[j]) - math.exp(-v[j])
    add_spring_slopes(v, g, n)


def _huber(v):
    return np.where(abs(v) < 1, v**2 / 2, abs(v) - 0.5)


CHAINS = {
    "polynomial": Family(chain(lambda v: v**4 / 4 - v), polynomial_value, polynomial_slopes),
    "division": Family(chain(lambda v: v / (1 + v**2)), division_value, division_slopes),
    "branches": Family(chain(_huber), branch_value, branch_slopes),
    "elementary": Family(
        chain(lambda v: np.exp(-v) + np.sin(v)), elementary_value, elementary_slopes
    ),
}
