"""Learners that share lanes end as they would alone, however their neighbours do."""

import numpy as np
import pytest
import thalweg as tw
from support import assert_same_bits, assert_same_fields, each_backend
from thalweg.reference._learning import dot


def check(algorithm, *args, **kwargs):
    """Compare a sweep with the reference's, and give it."""
    expected = tw.sweep(getattr(tw.reference, algorithm), *args, **kwargs)
    for _ in each_backend():
        grid = tw.sweep(getattr(tw, algorithm), *args, threads=1, **kwargs)
        assert_same_fields(grid, expected, expected.fields)
    return grid


def scattered(rng, values, count):
    """Runs start together only if they are claimed together, which takes a few hundred."""
    return tw.over(rng.choice(values, count))


@pytest.mark.parametrize("keep", ["last", "average"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_perceptrons_that_start_together_and_converge_apart(keep, shuffle):
    rng = np.random.default_rng(0)
    X, y = [[0, 1], [2, 1], [1, 3], [4, 4], [3, 0]], [0, 0, 1, 1, 0]
    grid = check(
        "perceptron", X, y, initial_bias=scattered(rng, np.arange(-9, 9.0), 700), keep=keep,
        shuffle=shuffle, max_iterations=tw.over([0, 8, 8, 20, 33]),
    )  # fmt: skip
    assert {tw.Status.CONVERGED, tw.Status.EXHAUSTED} <= set(grid.status[:, -1])


def test_perceptrons_that_start_together_and_cycle_apart():
    rng = np.random.default_rng(4)
    X, y = rng.integers(-3, 4, (6, 2)), [0, 1, 1, 0, 1, 0]
    biases, margins = scattered(rng, np.arange(-40, 40.0), 200), tw.over([0, 1, 2.5])
    budgets = tw.over([27, 6 * 16, 6 * 40 + 1])
    grid = check("perceptron", X, y, initial_bias=biases, margin=margins, max_iterations=budgets)
    assert len(set(grid.period[..., -1].flat)) > 2


@pytest.mark.parametrize("fields", [None, ["weights", "iterations"]])
def test_neurons_that_start_together_and_end_in_every_way(fields):
    steps = scattered(np.random.default_rng(2), [1e-18, 0.01, 0.3, 0.5, 1, 1.2, 9, 1e40], 600)
    budgets = tw.over([3, 11, 60])
    grid = check("neuron", [-1, 1], [0.5, 2], steps, max_iterations=budgets, fields=fields)
    assert fields or set(grid.status.flat) == set(tw.Status)


def test_each_huge_loss_is_held_against_its_own_start():
    starts = scattered(np.random.default_rng(3), [0.0, 1e5], 600)
    grid = check("neuron", [-1, 1], [0.5, 2], 1e-3, initial_bias=starts, max_epochs=3)
    assert (grid.status == tw.Status.EXHAUSTED).all()
    assert grid.loss.max() > 1e7


def test_one_perceptron_that_could_overflow_among_many():
    steps = tw.over([*np.linspace(0.1, 1, 20), 1e308])
    grid = check("perceptron", [[2, 1], [1, 3], [4, 4]], [0, 1, 0], steps, max_epochs=9)
    assert list(grid.status == tw.Status.DIVERGED) == [False] * 20 + [True]


@pytest.mark.parametrize("features", [17, 23, 24, 25, 31, 32, 41, 64, 130, 1024, 1025])
def test_every_length_of_the_last_stripes(features):
    rng = np.random.default_rng(features)
    X, y = rng.normal(size=(6, features)), rng.integers(0, 2, 6)
    steps, options = tw.over(np.geomspace(1e-3, 0.03, 19)), {"initial_bias": 0.1, "max_epochs": 3}
    check("perceptron", X, y, steps, **options)
    check("neuron", X, y, steps, **options)
    check("neuron", X, y, steps, rule="nlms", **options)


@pytest.mark.parametrize("features", [1, 2, 4])
def test_rows_that_every_perceptron_keeps_getting_right_or_wrong(features):
    rng = np.random.default_rng(features)
    X = rng.normal(size=(40, features))
    y = (X[:, 0] > 0) != (np.arange(40) % 9 == 0)
    check("perceptron", X, y, initial_bias=tw.over(np.linspace(-1, 1, 70)), max_epochs=40)


@pytest.mark.parametrize("features", [1, 2, 3, 4, 5, 17, 50])
def test_predictions_that_take_several_tasks(features):
    rng = np.random.default_rng(features)
    X = rng.normal(size=(70_000 // features, features))
    run = tw.neuron(X[:9], rng.normal(size=9), max_epochs=1)
    expected = [dot(run.weights.tolist(), row) + run.bias for row in X.tolist()]
    for _ in each_backend():
        assert_same_bits(run.predict(X), expected)


@pytest.mark.parametrize("rows", [30, 1500])
def test_the_pocket_is_offered_what_the_reference_offers(rows):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, 2))
    y = X[:, 0] + rng.normal(size=rows) / 2 > 0
    biases, budgets = tw.over([-1, 0.3]), tw.over([1, 29, 30, 31, 200])
    check("perceptron", X, y, keep="best", initial_bias=biases, max_iterations=budgets)
