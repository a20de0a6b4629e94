"""Hénon's map and Adam on Rosenbrock's function, as a user of Numba or of JAX writes them."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numba import prange

from peers.compiling import compiled, inlined
from peers.quartic import TOL


@inlined
def henon_update(a, b, x, y, u, v):
    """The next point and tangent."""
    return 1 - a * x * x + y, b * x, v - 2 * a * x * u, b * u


@inlined
def adam_update(sqrt, step, beta1, x, y, mx, my, vx, vy, power1, power2):
    """The next state. `sqrt` is that of the library which runs it."""
    gy = 200 * (y - x * x)
    gx, power1, power2 = 2 * (x - 1 - x * gy), power1 * beta1, power2 * 0.999
    mx, my = beta1 * mx + (1 - beta1) * gx, beta1 * my + (1 - beta1) * gy
    vx, vy = 0.999 * vx + 0.001 * gx * gx, 0.999 * vy + 0.001 * gy * gy
    root = sqrt(1 - power2)
    rate, epsilon = step * root / (1 - power1), 1e-8 * root
    x, y = x - rate * mx / (sqrt(vx) + epsilon), y - rate * my / (sqrt(vy) + epsilon)
    return x, y, mx, my, vx, vy, power1, power2


def _exponents(a, b, budget):
    exponents = np.empty(len(a))
    for c in prange(len(a)):
        x, y, u, v, total = 0.1, 0.1, 0.6, 0.8, 0.0
        for _ in range(budget):
            x, y, u, v = henon_update(a[c], b[c], x, y, u, v)
            length = math.sqrt(u * u + v * v)
            u, v, total = u / length, v / length, total + math.log(length)
        exponents[c] = total / budget
    return (exponents,)


def _points(steps, betas, start, budget):
    points = np.empty((len(steps), 2))
    for c in prange(len(steps)):
        state = start[0], start[1], 0.0, 0.0, 0.0, 0.0, 1.0, 1.0
        for _ in range(budget):
            old, state = state, adam_update(math.sqrt, steps[c], betas[c], *state)
            if max(abs(state[0] - old[0]), abs(state[1] - old[1])) <= TOL:
                break
        points[c] = state[:2]
    return (points,)


henon_in_numba = compiled(_exponents, parallel=True)
adam_in_numba = compiled(_points, parallel=True)


def henon_in_jax(budget):
    def run(a, b):
        def advance(_, state):
            x, y, u, v = henon_update(a, b, *state[:4])
            length = jnp.sqrt(u * u + v * v)
            return x, y, u / length, v / length, state[4] + jnp.log(length)

        return {
            "exponent": jax.lax.fori_loop(0, budget, advance, (0.1, 0.1, 0.6, 0.8, 0.0))[4] / budget
        }

    return run


def adam_in_jax(start, budget):
    """With no test for its end."""

    def run(step, beta1):
        first = (*start, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0)
        update = partial(adam_update, jnp.sqrt, step, beta1)
        last = jax.lax.fori_loop(0, budget, lambda _, state: update(*state), first)
        return {"x": jnp.stack(last[:2])}

    return run
