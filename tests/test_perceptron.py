import math
import pickle

import numpy as np
import pandas as pd
import pytest
import thalweg as tw
from support import CORNERS, FIVE_ROWS, assert_same_fields
from thalweg import Status


@pytest.fixture(params=[tw.perceptron, tw.reference.perceptron], ids=["core", "reference"])
def perceptron(request):
    return request.param


def noisy(seed, rows=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X @ [1, -2] + rng.normal(size=rows) > 0


@pytest.mark.parametrize(
    ("budget", "state"),
    [
        (4, [-0.106, -0.134, 0.3]),
        (5, [-0.24, -0.272, 0.1]),
        (10, [-0.318, -0.334, 0.1]),
        (15, [-0.29, -0.262, 0.3]),
    ],
)
def test_a_budget_may_end_in_mid_pass(perceptron, budget, state):
    run = perceptron(*FIVE_ROWS, 0.2, initial_bias=0.5, max_iterations=budget)
    assert [*run.weights, run.bias] == pytest.approx(state)
    assert (run.status, run.iterations) == (Status.EXHAUSTED, budget)


@pytest.mark.parametrize("budget", [17, 20, 10**12])
def test_the_five_rows(perceptron, budget):
    run = perceptron(*FIVE_ROWS, 0.2, initial_bias=0.5, max_iterations=budget, history=True)
    assert (run.status, run.iterations, run.updates, run.accuracy) == (Status.CONVERGED, 17, 5, 1)
    sums = run.decision_function(FIVE_ROWS[0])
    assert sums.round(3).tolist() == [0.270, 0.165, 0.139, -0.029, -0.075]
    assert run.history.sum[:6].tolist() == pytest.approx([0.5, 0.5, 0.5, 0.5, 0.13652, 0.07104])
    assert run.history.error.tolist() == [0, 0, 0, -1, -1, 0, 1, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0]
    assert run.history.iteration.tolist() == list(range(1, 18))
    assert run.history.row.tolist() == [i % 5 for i in range(17)]


def test_and(perceptron):
    run = perceptron(CORNERS, [0, 0, 0, 1])
    assert (run.weights.tolist(), run.bias, run.updates) == ([2, 1], -3, 11)
    run = perceptron(CORNERS, [0, 0, 0, 1], threshold=1.5)
    assert (run.weights.tolist(), run.bias, run.updates) == ([2, 1], -1, 9)
    assert run.predict(CORNERS).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("budget", [12, 1001, 10**18])
def test_xor(perceptron, budget):
    run = perceptron(CORNERS, [0, 1, 1, 0], max_iterations=budget)
    assert (run.status, run.period, run.iterations) == (Status.CYCLE, 4, budget)
    assert run.updates == budget - 2


def test_an_unchosen_budget_warns(perceptron):
    with pytest.warns(tw.ConvergenceWarning, match="not linearly separable"):
        assert perceptron(CORNERS, [0, 1, 1, 0]).iterations == 10**6


@pytest.mark.parametrize("seed", range(5))
def test_shortcuts_land_where_the_plain_loop_does(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-3, 4, (9, 2)), rng.integers(0, 2, 9)
    w, b, updates = np.zeros(2), 0, 0
    for i in range(5003):
        k = y[i % 9] - (w @ X[i % 9] + b >= 0)
        w, b, updates = w + k * X[i % 9], b + k, updates + (k != 0)
    run = tw.perceptron(X, y, max_iterations=5003)
    assert run.status in (Status.CYCLE, Status.CONVERGED)
    assert (run.weights.tolist(), run.bias, run.updates) == (w.tolist(), b, updates)


def test_a_slow_separable_case(perceptron):
    run = perceptron([1, 2, 3, 4, 5, 6], [0, 0, 0, 0, 0, 1])
    assert (run.weights.tolist(), run.bias, run.updates, run.accuracy) == ([2], -12, 30, 1)


def test_a_nan_sum_is_no_class(perceptron):
    X = [[1e200, 1e200], [1e200, -1e200]]
    with pytest.warns(tw.ConvergenceWarning, match="not finite"):
        run = perceptron(X, [0, 1])
    assert (run.status, run.iterations) == (Status.DIVERGED, 2)
    assert math.isnan(run.accuracy)
    with pytest.raises(ValueError, match=r"X\[1\]"):
        run.predict(X)


@pytest.mark.parametrize("labels", [[-1, 1], [99, 100], ["no", "yes"], [False, True], [0.5, 1.5]])
@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical])
def test_labels_of_any_type(labels, wrap):
    run = tw.perceptron([0, 2], wrap(labels))
    assert (run.weights.tolist(), run.bias) == ([2], -1)
    assert run.predict([0, 2]).tolist() == run.classes.tolist() == labels
    assert tw.perceptron([2, 0], wrap(labels[::-1])).classes.tolist() == labels


def test_one_label():
    assert tw.perceptron([1, 2], [0, 0]).predict([1]).tolist() == [0]
    assert tw.perceptron([1, 2], [True, True]).classes.tolist() == [False, True]
    assert tw.perceptron([1, 2], ["b", "b"], classes=["b", "a"]).bias < 0
    with pytest.raises(ValueError, match="classes="):
        tw.perceptron([1, 2], ["b", "b"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2], {}, r"sklearn.Perceptron.*neuron.*y\[2\] is 2"),
        ([0, 1, math.nan], {}, r"y\[2\] is nan"),
        (["a", "b", None], {}, r"y\[2\] is None"),
        ([None, "a", "b"], {}, r"none missing.*y\[0\] is None"),
        (pd.Series(["a", "b", None]), {}, r"y\[2\]"),
        (pd.Series([True, False, None], dtype="boolean"), {}, r"y\[2\]"),
        ([0, 1, 1], {"classes": ["a", "b"]}, r"one of the classes.*y\[0\] is 0"),
        ([0, 1, 1], {"classes": [1, 1]}, "two different"),
    ],
)
def test_bad_labels(y, options, message):
    with pytest.raises(ValueError, match=message):
        tw.perceptron([1, 2, 3], y, **options)


def test_a_shuffled_run_that_converged_is_right_on_every_row():
    options = {"initial_bias": 0.5, "shuffle": True, "seed": tw.over(range(1000))}
    grid = tw.sweep(tw.perceptron, *FIVE_ROWS, 0.2, **options)
    assert (grid.status == Status.CONVERGED).all()
    sums = grid.weights @ np.transpose(FIVE_ROWS[0]) + grid.bias[:, None]
    assert ((sums >= 0) == FIVE_ROWS[1]).all()
    assert len(np.unique(grid.weights, axis=0)) > 1


def test_shuffling_gives_every_order_alike():
    run = tw.perceptron(CORNERS, [0, 1, 1, 0], shuffle=True, max_epochs=24_000, history=True)
    orders, counts = np.unique(run.history.row.reshape(-1, 4), axis=0, return_counts=True)
    assert (np.sort(orders) == [0, 1, 2, 3]).all()
    assert (len(orders), run.status) == (24, Status.EXHAUSTED)
    assert np.abs(counts - 1000).max() < 130


def test_a_margin_keeps_rows_away_from_the_separator(perceptron):
    run = perceptron(*FIVE_ROWS, margin=2, threshold=1)
    assert run.status == Status.CONVERGED
    assert np.abs(run.decision_function(FIVE_ROWS[0]) - 1).min() >= 2


def test_the_average_is_the_mean_of_the_weights_after_each_row(perceptron):
    X, y = noisy(0)
    after = perceptron(X, y, max_iterations=501, history=True).history[1:]
    run = perceptron(X, y, max_iterations=500, keep="average")
    assert [*run.weights, run.bias] == pytest.approx([*after.weights.mean(0), after.bias.mean()])
    assert run.accuracy == (run.predict(X) == y).mean()
    clean = perceptron(*FIVE_ROWS, max_epochs=200, keep="average")
    assert (clean.status, clean.iterations) == (Status.CONVERGED, 1000)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_is_the_most_accurate_ever_held(perceptron, seed):
    X, y = noisy(seed)
    held = perceptron(X, y, max_iterations=501, history=True).history
    accuracies = ((held.weights @ X.T + held.bias[:, None] >= 0) == y).mean(axis=1)
    run = perceptron(X, y, max_iterations=500, keep="best")
    assert run.accuracy == accuracies.max() == (run.predict(X) == y).mean()


def test_a_stream_in_pieces_is_one_pass():
    X, y = noisy(1)
    state = {}
    for i in range(60):
        run = tw.perceptron(X[i : i + 1], y[i : i + 1], 0.3, max_epochs=1, **state)
        state = {"initial_weights": run.weights, "initial_bias": run.bias}
    assert_same_fields(run, tw.perceptron(X, y, 0.3, max_epochs=1), ["weights", "bias"])


def test_covers_share_of_separable_labellings():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 20, 10)), rng.integers(0, 2, (4000, 20))
    epochs = tw.over([10, 100, 1000])
    grid = tw.sweep(tw.perceptron, tw.over(X), tw.over(y), fit_bias=False, max_epochs=epochs)
    shares = (grid.status == Status.CONVERGED).mean(axis=0)
    assert shares[0] < shares[1] < shares[2] < 0.5
    assert shares[2] == pytest.approx(0.45, abs=0.025)


def test_results_pickle():
    run = tw.perceptron(CORNERS, list("aaab"), history=True)
    copy = pickle.loads(pickle.dumps(run))
    assert (repr(copy), repr(copy.history)) == (repr(run), repr(run.history))
    assert copy.predict([1, 1]).tolist() == ["b"]
