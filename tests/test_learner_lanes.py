"""Learners that share lanes end as they would alone, however their neighbours do."""

from types import SimpleNamespace

import numpy as np
import pytest
import thalweg as tw
from support import assert_same_bits, assert_same_fields, each_backend
from thalweg import _core
from thalweg.reference._learning import dot


def check(algorithm, *args, **kwargs):
    """Compare a sweep with the reference's, and give it."""
    expected = tw.sweep(getattr(tw.reference, algorithm), *args, **kwargs)
    for _ in each_backend():
        grid = tw.sweep(getattr(tw, algorithm), *args, threads=1, **kwargs)
        assert_same_fields(grid, expected, expected.fields)
    return grid


@pytest.fixture
def kernels(monkeypatch):
    """The kernels that the core may choose from, and those that it ran on each call."""
    learn, seen = _core.learn, SimpleNamespace(allowed=[], ran=[])

    def spy(*args, **kwargs):
        fields = learn(*args, **kwargs, kernels=seen.allowed)
        seen.ran.append(fields.pop("kernels"))
        return fields

    monkeypatch.setattr(_core, "learn", spy)
    return seen


#: Each kernel, with the numbers of features that it is compiled or tried for: perceptron, neuron.
KERNELS = {
    "Lone": ([1, 3, 16, 17], [1, 16, 17]),
    "LoneUnrolled": ([1, 2, 3, 4], []),
    "Shared": ([1, 16, 17], [1, 16, 17]),
    "SharedUnrolled": ([1, 2, 3, 4], [1, 2, 3]),
    "Tiled": ([1, 2, 3, 4, 16], [1, 16]),
}


def check_many(algorithm, features, runs, stacked, **options):
    rng = np.random.default_rng(features)
    X, y = rng.normal(size=(runs, 7, features)), rng.integers(0, 2, 7)
    X = tw.over(X, "run") if stacked else X[0]
    options = {"step": 0.03, "max_iterations": tw.over([10, 70]), **options}
    check(algorithm, X, y, initial_bias=tw.over(rng.normal(size=runs), "run"), **options)


@pytest.mark.parametrize(
    ("kernel", "algorithm", "features"),
    [
        (kernel, algorithm, features)
        for kernel, sizes in KERNELS.items()
        for algorithm, counts in zip(["perceptron", "neuron"], sizes, strict=True)
        for features in counts
    ],
)
def test_each_kernel_when_forced(kernels, kernel, algorithm, features):
    kernels.allowed = [kernel]
    check_many(algorithm, features, 40, stacked=kernel == "Tiled")
    assert [ran[0] for ran in kernels.ran] == [kernel] * len(_core.backends())


@pytest.mark.parametrize(
    ("kernel", "algorithm", "features", "runs", "stacked", "options"),
    [
        ("LoneUnrolled", "perceptron", 2, 2, False, {}),
        ("LoneUnrolled", "perceptron", 2, 20, False, {"keep": "best"}),
        ("LoneUnrolled", "perceptron", 2, 20, False, {"step": 1e300}),
        ("Lone", "neuron", 2, 2, False, {}),
        ("Lone", "neuron", 17, 20, True, {}),
        ("SharedUnrolled", "neuron", 3, 20, False, {}),
        ("Shared", "neuron", 4, 20, False, {}),
        ("Shared", "neuron", 1, 20, False, {"step": "auto"}),
        ("Shared", "perceptron", 1, 20, False, {"keep": "average"}),
        ("Shared", "perceptron", 17, 20, False, {}),
        ("Tiled", "perceptron", 3, 20, False, {"shuffle": True}),
        ("Tiled", "neuron", 1, 20, True, {"step": "auto"}),
    ],
)
def test_the_choice_of_kernel(kernels, kernel, algorithm, features, runs, stacked, options):
    kernels.allowed = list(KERNELS)
    check_many(algorithm, features, runs, stacked, **options)
    assert {ran[0] for ran in kernels.ran} == {kernel}


@pytest.mark.parametrize(
    ("shuffle", "activation"), [(False, "identity"), (True, "identity"), (False, "tanh")]
)
def test_automatic_steps_that_share_lanes(shuffle, activation):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(24, 6, 2)) * 10.0 ** rng.integers(-3, 4, (24, 1, 2))
    y = np.tanh(X[..., 0] / X[..., 0].std(axis=1, keepdims=True) + rng.normal(size=(24, 6)) / 4)
    grid = check(
        "neuron", tw.over(X, "set"), tw.over(y, "set"), shuffle=shuffle, activation=activation,
        max_iterations=tw.over([0, 9, 600]),
    )  # fmt: skip
    assert len(set(grid.halvings[:, -1])) > 1


@pytest.mark.parametrize("shuffle", [False, True])
def test_neurons_that_overflow_at_every_row_of_a_pass(shuffle):
    steps, budgets = tw.over(np.geomspace(1e20, 1e308, 90)), tw.over(range(1, 17))
    grid = check("neuron", [-1, 3, 2], [0.5, 2, 1], steps, shuffle=shuffle, max_iterations=budgets)
    ends = grid.iterations[:, -1]
    assert set(ends[ends < 16] % 3) == {0, 1, 2}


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
    assert fields or set(grid.status.flat) == set(tw.Status) - {tw.Status.STOPPED}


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
