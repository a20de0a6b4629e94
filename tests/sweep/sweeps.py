"""Sweeps that between them use every kind of argument. `format_1.zip` has each of them stored."""

from concurrent.futures import Executor, Future

import numpy as np
import thalweg as tw
from support import FIVE_ROWS, PLACES, TIMES, assert_same_fields
from thalweg import over


def descend(module=tw, **options):
    return tw.sweep(
        module.descend,
        "(x^2 - a)^2 + b * y^2 + sin(y) / 8",
        over([[0.5, 1.0], [-2.0, -0.0], [9.0, 3.0]]),
        over([0.01, 0.1, 0.3], "rate/η"),
        tol=over([1e-3, 1e-9, 0.0], "rate/η"),
        max_iterations=over([300, 4]),
        parameters={"a": over([1.0, 2.0]), "b": 0.5},
        **options,
    )


def perceptron(module=tw, **options):
    return tw.sweep(
        module.perceptron,
        FIVE_ROWS[0],
        ["sí", "sí", "sí", "no", "no"],
        0.2,
        keep="best",
        margin=0.01,
        initial_weights=(over([-1.0, 0.0, 1.0]), 0.25),
        max_epochs=over([1, 50]),
        shuffle=True,
        seed=over([0, 1, 2**63 - 1]),
        **options,
    )


def neuron(module=tw, **options):
    return tw.sweep(
        module.neuron,
        over([TIMES, PLACES]),
        over([PLACES, TIMES]),
        activation="max(s, s / 10)",
        initial_bias=over([0.1, 0.5, 1.0]),
        max_iterations=100,
        **options,
    )


SWEEPS = [descend, perceptron, neuron]


def line(cells=64, **options):
    """A plain sweep along one axis."""
    return tw.sweep(tw.descend, "x^3/3 - x", 0.5, over(np.linspace(0.1, 1.3, cells)), **options)


def assert_same_sweep(actual, expected):
    for name in ("algorithm", "dims", "shape", "fields"):
        assert getattr(actual, name) == getattr(expected, name)
    np.testing.assert_equal(actual.coords, expected.coords)
    assert_same_fields(actual, expected, expected.fields)
    for name in expected.fields:
        assert getattr(actual, name).dtype == getattr(expected, name).dtype


def contents(path):
    """Every file and folder under `path`, to show that nothing was touched."""
    return {
        entry: (entry.stat().st_mtime_ns, entry.is_file() and entry.read_bytes())
        for entry in [path, *path.rglob("*")]
    }


class Inline(Executor):
    """Runs each chunk at once, notes what it was sent, and fails after `limit` of them."""

    _max_workers = 1

    def __init__(self, limit=None):
        self.limit, self.sent = limit, []

    def submit(self, function, *args):
        future = Future()
        if len(self.sent) == self.limit:
            future.set_exception(ConnectionError("the executor is gone"))
        else:
            self.sent.append(args)
            future.set_result(function(*args))
        return future
