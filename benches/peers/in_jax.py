"""JAX in float64: `vmap` over a batch of runs, batch after batch, with a CPU device per core."""

import jax
import jax.numpy as jnp
import numpy as np
from race import THREADS

from peers import quartic

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", THREADS)


def swept(run, batch, *cells):
    """A call that gives the fields of `run` for each cell, as arrays."""
    size = len(cells[0])
    spread = jax.pmap(lambda *part: jax.lax.map(lambda cell: run(*cell), part, batch_size=batch))
    share = -(-size // THREADS)
    parts = [np.resize(a, (THREADS, share, *a.shape[1:])) for a in cells]

    def call():
        fields = spread(*parts).items()
        return {name: np.asarray(a).reshape(-1, *a.shape[2:])[:size] for name, a in fields}

    return call


def descent(f, budget):
    """One run on `f`, with the gradient that JAX derives."""
    slope = jax.grad(f)

    def run(start, step):
        def going(state):
            _, moved, iterations = state
            return (moved > quartic.TOL) & (moved < jnp.inf) & (iterations < budget)

        def advance(state):
            x, _, iterations = state
            new = x - step * slope(x)
            return new, jnp.abs(new - x).max(), iterations + 1

        x, _, iterations = jax.lax.while_loop(going, advance, (start, 1.0, 0))
        norm = jnp.linalg.norm(jnp.ravel(slope(x)))
        return {"x": x, "value": f(x), "gradient_norm": norm, "iterations": iterations}

    return run


def ripple(v):
    x, y = v
    return -jnp.exp(-(x**2) - y**2) + jnp.sin(3 * x) + jnp.cos(2 * y) + 0.1 * (x**2 + y**2)


def neuron(x, y, epochs):
    """One run on one feature, with no test for its end."""

    def run(step):
        def read(state, row):
            (w, b), (x, target) = state, row
            k = step * (target - (w * x + b))
            return (w + k * x, b + k), None

        def epoch(_, state):
            return jax.lax.scan(read, state, (x, y))[0]

        w, b = jax.lax.fori_loop(0, epochs, epoch, (0.0, 0.0))
        return {"weights": w, "bias": b, "loss": jnp.mean((y - (w * x + b)) ** 2) / 2}

    return run
