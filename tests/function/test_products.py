"""Loops that are wide enough for the core to take their matrix products out of the code."""

import numpy as np
import pytest
import thalweg as tw
from thalweg._graph.loops import has_sums

pytestmark = pytest.mark.filterwarnings("ignore::thalweg.ConvergenceWarning")

MIXING = np.random.default_rng(0).normal(size=(9, 5))


def network(*widths, bend=np.tanh):
    def predict(X, w):
        for before, after in zip((9, *widths), widths, strict=False):
            matrix, bias, w = np.split(w, [before * after, (before + 1) * after])
            X = bend(X @ matrix.reshape(before, after) + bias)
        return X @ w

    weights = sum((a + 1) * b for a, b in zip((9, *widths), widths, strict=False))
    return predict, weights + widths[-1]


def recurrent(X, w, steps, bend):
    state, matrix = X[:, :6], w.reshape(6, 6)
    for _ in range(steps):
        state = state + bend(state @ matrix) / steps
    return state.sum(axis=1)


def skipping(X, w):
    hidden = np.tanh(X @ w[:45].reshape(9, 5))
    both = np.hstack([hidden[:, ::-1], X[:, 1::3], hidden[:, :1]])
    return np.tanh(both @ w[45:81].reshape(9, 4)) @ w[81:] + w[0] * X[:, 0] ** 2


#: For each model, its predictions and its number of weights.
MODELS = {
    "one layer": network(8),
    "odd widths": network(11, 7),
    "rectified": network(9, 8, bend=lambda z: np.maximum(z, 0)),
    "sines": network(9, 5, bend=np.sin),
    "one sum": (lambda X, w: np.tanh(np.tile(X, 4) @ w), 36),
    "hinge": (lambda X, w: np.maximum(0, 1 - X[:, 0] * (np.tile(X, 4) @ w)), 36),
    "constant weights": (lambda X, w: np.sin(np.tanh(X * w) @ MIXING).sum(axis=1), 9),
    "scattered inputs": (skipping, 85),
    "shared weights": (lambda X, w: recurrent(X, w, 3, np.tanh), 36),
    "many layers": (lambda X, w: recurrent(X, w, 150, lambda z: z), 36),
}


def problem(name, rows):
    (predict, size), rng = MODELS[name], np.random.default_rng(rows)
    X, y = rng.normal(size=(rows, 9)), rng.normal(size=rows)
    return lambda w: np.mean((predict(X, w) - y) ** 2), rng.normal(size=(21, size)) / 4


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_that_of_a_complex_step(name):
    loss, points = problem(name, 333)
    f, w = tw.Function(loss, points.shape[1]), points[0]
    assert has_sums(f._graph.nodes)
    expected = [loss(w + 1e-30j * axis).imag * 1e30 for axis in np.eye(len(w))]
    np.testing.assert_allclose(f.gradient(w), expected, rtol=1e-9, atol=1e-13)
    np.testing.assert_allclose(f(*points.T), list(map(loss, points)), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "rows"),
    [(name, 67) for name in MODELS] + [("one layer", rows) for rows in (64, 76, 121, 609, 4101)],
)
def test_every_back_end_has_the_bits_of_the_reference(backend, name, rows):
    loss, starts = problem(name, rows)
    # Ties, and angles that only the careful code can reduce.
    starts[1, 40:], starts[20, :2] = 0, 1e9
    f, budget = tw.Function(loss, starts.shape[1]), 2 if rows < 100 else 1
    grid = tw.sweep(tw.descend, f, tw.over(starts), 0.01, max_iterations=budget)
    for cell in (0, 1, 20) if rows < 100 and name != "many layers" else (0,):
        slow = tw.reference.descend(f, starts[cell], 0.01, max_iterations=budget)
        np.testing.assert_array_equal([grid.x[cell], grid.replay(cell).x], [slow.x] * 2)
        assert grid.value[cell] == slow.value  # And so it is no NaN.


def test_an_infinity_counts_only_where_its_row_does(backend):
    X = np.random.default_rng(1).random((75, 40)) + 1
    X[-1, 3], X[5, 9] = np.inf, -np.inf
    kept = np.arange(75) != 5
    f = tw.Function(lambda w: np.sum(np.where(kept, (X @ w) * X[:, 0], 0)), 40)
    expected = X[kept].T @ X[kept, 0]
    assert np.isinf(expected).sum() == 1
    np.testing.assert_allclose(f.gradient(np.ones(40)), expected, rtol=1e-13)
