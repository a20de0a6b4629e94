"""Dr.Jit in float64 on LLVM: a plain `while_loop` for each run, with derivatives by hand."""

import ctypes
import math
from functools import partial
from pathlib import Path

import drjit as dr
import numpy as np
from drjit.llvm import Float64, UInt32
from race import THREADS

from peers.iterations import adam_update, henon_update
from peers.quartic import TOL

dr.set_thread_count(THREADS)
# It deals out 16,384 runs at a time, which would leave a small sweep on one core. Only its C++
# interface can change that.
ctypes.CDLL(Path(dr.__file__).with_name("libdrjit-core.so"))._Z23jit_llvm_set_block_sizej(1024)


def swept(run, *cells):
    """A call that gives the fields of `run` for each cell, as arrays."""
    cells = [Float64(np.ascontiguousarray(column)) for column in cells]

    def call():
        fields = run(*cells)
        dr.eval(fields)
        return {
            name: np.column_stack([*map(np.asarray, a)]) if isinstance(a, list) else np.asarray(a)
            for name, a in fields.items()
        }

    return call


def until_still(update, state, variables, budget, going=None):
    """The last state, whose first `variables` entries are the point, and the iterations."""

    def test(state, moved, count):
        live = (moved > TOL) & (moved < dr.inf) & (count < budget)
        return live & going(*state) if going else live

    def advance(state, _, count):
        new = list(update(*state))
        moved = dr.max([dr.abs(a - b) for a, b in zip(new[:variables], state, strict=False)])
        return new, moved, count + 1

    state, _, count = dr.while_loop((list(state), Float64(1), UInt32(0)), test, advance)
    return state, count


def ended(family, x, count):
    value, slopes = family
    norm = dr.sqrt(sum(g * g for g in slopes(*x)))
    return {"x": x, "value": value(*x), "gradient_norm": norm, "iterations": count}


def descent(family, budget, going=None):
    """One run from its step and coordinates. A family is a function and its slopes."""

    def run(step, *start):
        def update(*x):
            return [v - step * g for v, g in zip(x, family[1](*x), strict=True)]

        return ended(family, *until_still(update, start, len(start), budget, going))

    return run


def adam(family, start, budget):
    """The family is Rosenbrock's, whose slopes the update has in it."""

    def run(step, beta1):
        update = partial(adam_update, dr.sqrt, step, beta1)
        state, count = until_still(update, map(Float64, (*start, 0, 0, 0, 0, 1, 1)), 2, budget)
        return ended(family, state[:2], count)

    return run


def henon(budget, between):
    """The Lyapunov exponent, with the tangent scaled back every `between` iterations."""

    def run(a, b):
        def advance(x, y, u, v, total, count):
            for _ in range(between):
                x, y, u, v = henon_update(a, b, x, y, u, v)
            length = dr.sqrt(u * u + v * v)
            return x, y, u / length, v / length, total + dr.log(length), count + between

        start = *map(Float64, (0.1, 0.1, 0.6, 0.8, 0)), UInt32(0)
        *_, total, _ = dr.while_loop(start, lambda *state: state[-1] < budget, advance)
        return {"exponent": total / budget}

    return run


def _ripple_slopes(x, y):
    pull = 2 * dr.exp(-x * x - y * y) + 0.2
    return pull * x + 3 * dr.cos(3 * x), pull * y - 2 * dr.sin(2 * y)


def _rosenbrock_slopes(x, y):
    rise = 200 * (y - x * x)
    return 2 * (x - 1 - x * rise), rise


QUARTIC = (
    lambda x: x**4 - 5 * x**3 - 3 * x**2 + 20 * x - 2,
    lambda x: [4 * x**3 - 15 * x**2 - 6 * x + 20],
)
RIPPLE = (
    lambda x, y: -dr.exp(-x * x - y * y) + dr.sin(3 * x) + dr.cos(2 * y) + 0.1 * (x * x + y * y),
    _ripple_slopes,
)
BOWL = (
    lambda x: x * x + 0.2 * dr.cos(20 * math.pi * x),
    lambda x: [2 * x - 4 * math.pi * dr.sin(20 * math.pi * x)],
)
ROSENBROCK = lambda x, y: (1 - x) ** 2 + 100 * (y - x * x) ** 2, _rosenbrock_slopes
