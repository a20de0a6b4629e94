"""Streams: rows in a circle, the count, and noise."""

import pickle
import tracemalloc

import numpy as np
import pytest
import thalweg as tw
from mpmath import mp
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from support import assert_same_bits, unwarned
from thalweg import Status, measures, streams
from thalweg._recurrence.noise import threefry
from thalweg._tape.runner import from_bits, to_bits


def data(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, X @ rng.normal(size=features) + 1 + 0.3 * rng.normal(size=rows)


@pytest.mark.parametrize("features", [1, 3, 16])
def test_the_learners_written_as_iterations(features):
    X, y = data(23, features)

    def delta(w, x, target):
        k = 0.01 * (target - (w[:-1] @ x + w[-1]))
        return w + k * np.append(x, 1)

    def perceptron(w, x, target):
        k = 0.5 * (target - np.where(w[:-1] @ x + w[-1] >= 0, 1, 0))
        return w + k * np.append(x, 1)

    for update, learn, targets, step in [
        (delta, tw.neuron, y, 0.01),
        (perceptron, tw.perceptron, y > 1, 0.5),
    ]:
        rows = {"x": streams.rows(X), "target": streams.rows(targets)}
        run = tw.iterate(update, np.zeros(features + 1), parameters=rows, max_iterations=200)
        expected = learn(X, targets, step, max_iterations=200)
        assert_same_bits(run.x, [*expected.weights, expected.bias])


def test_recursive_least_squares_reaches_the_fit_in_one_pass():
    X, y = data(60, 3)

    def rls(state, x, target):
        w, P = state[:3], state[3:].reshape(3, 3)
        gain = P @ x / (1 + x @ P @ x)
        return np.append(w + gain * (target - w @ x), P - np.outer(gain, x @ P))

    rows = {"x": streams.rows(X), "target": streams.rows(y)}
    run = tw.iterate(
        rls, np.append(np.zeros(3), 1e8 * np.eye(3)), parameters=rows, max_iterations=60
    )
    assert run.x[:3] == pytest.approx(tw.least_squares(X, y, fit_bias=False).weights, rel=1e-6)


@pytest.mark.parametrize("library", [tw, tw.reference])
def test_mini_batches_and_their_history(library):
    X, y = data(12, 2)
    blocks = {"x": streams.rows(X.reshape(3, 4, 2)), "y": streams.rows(y.reshape(3, 4))}
    run = library.descend(
        lambda w, x, y: np.mean((x @ w - y) ** 2), (0, 0), 0.1,
        parameters=blocks, max_iterations=5, history=True,
    )  # fmt: skip
    w, values = np.zeros(2), []
    for i in range(5):
        A, b = X[4 * (i % 3) :][:4], y[4 * (i % 3) :][:4]
        w = w - 0.1 * A.T @ (A @ w - b) / 2
        values.append(np.mean((A @ w - b) ** 2))
    assert run.x == pytest.approx(w, rel=1e-13)
    assert [*run.history.value[1:], run.value] == pytest.approx([*values, values[-1]], rel=1e-12)


@pytest.mark.parametrize("library", [tw, tw.reference])
def test_verdicts_go_by_whole_turns(library):
    def descend(targets, step, **options):
        with unwarned():
            options |= {"parameters": {"a": streams.rows(targets)}, "schedule": [1, 1, 1]}
            return library.descend("(x - a)^2", 0, step, **options)

    for targets in ([0, 4], [3, 3]):  # The first row alone would end it at once.
        run = descend(targets, 0.1)
        assert (run.status, run.iterations % 6) == (Status.CONVERGED, 0)
        assert run.x == pytest.approx(3 if targets[0] else 0.8 / 0.36)
    assert descend([0, 4], 1e-15).status == Status.STALLED
    assert descend([0, 4], 2, max_iterations=300).status == Status.DIVERGED


@pytest.mark.parametrize("library", [tw, tw.reference])
def test_rows_that_would_drift_apart_are_refused(library):
    def fit(x, y):
        rows = {"x": streams.rows(x), "y": streams.rows(y)}
        return library.descend("(w*x - y)^2", 0, 0.1, parameters=rows, max_iterations=500).x

    with pytest.raises(ValueError, match="'x' has 3 and 'y' has 2"):
        fit([1, 2, 1], [2, 4])
    assert [fit([1, 2, 1], [2, 4, 2]), fit([1, 1, 1], [2])] == pytest.approx([2, 2])


@pytest.mark.parametrize("hop", [1, -3])
@pytest.mark.parametrize("order", [1, -1])
def test_a_delay_line_travels_as_its_signal(hop, order, tmp_path):
    signals = np.random.default_rng(0).integers(-3, 4, (2, 2_000))
    taps = sliding_window_view(signals, 32, axis=1)[:, ::hop, ::order]

    def lms(w, x):
        return w + 0.001 * (x[5] - w @ x) * x

    def sweep(rows, **options):
        options |= {"parameters": {"x": streams.rows(tw.over(rows))}, "max_iterations": 2_500}
        return tw.sweep(tw.iterate, lms, np.zeros(32), **options)

    whole, grid = sweep(taps.copy()), sweep(taps, store=tmp_path)
    assert whole.x[:, 5] == pytest.approx(1, abs=1e-3)
    assert np.array_equal(grid.x, whole.x)
    assert np.array_equal(tw.load(tmp_path).replay(1).x, whole.x[1])
    assert len(pickle.dumps(sweep(taps))) < 8 * taps.size / 4
    for library in (tw, tw.reference):
        rows = {"x": streams.rows(taps[0])}
        run = library.iterate(lms, np.zeros(32), parameters=rows, max_iterations=2_500)
        assert np.array_equal(run.x, whole.x[0])


def test_a_formula_names_the_entries_of_a_row():
    run = tw.iterate(
        "x + p0*p2", 0, parameters={"p": streams.rows([[1, 9, 2], [3, 9, 4]])}, max_iterations=3
    )
    assert run.x == 16


def test_an_axis_over_data_sets():
    Xs = np.arange(12.0).reshape(4, 3)
    rows = {
        "a": streams.rows(tw.over(Xs)),
        "b": streams.rows(tw.over(2 * Xs)),
        "c": tw.over([0, 1]),
    }
    grid = tw.sweep(tw.iterate, "x + a + b + c", 0, parameters=rows, max_iterations=3)
    assert (grid.dims, grid.coords["dataset"].tolist()) == (("c", "dataset"), [0, 1, 2, 3])
    np.testing.assert_array_equal(grid.x, 3 * Xs.sum(axis=1) + [[0], [3]])
    assert grid.replay(1, 2).history.x.tolist() == [0, 19, 41, 66]


def test_a_small_step_ends_nothing_where_the_map_changes():
    run = tw.iterate("x + (i == 500)", 0, parameters={"i": streams.count()}, max_iterations=1000)
    assert (run.status, run.x) == (Status.EXHAUSTED, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_delay_line_is_read_in_place(order):
    signal = np.random.default_rng(0).integers(-9, 9, 100_000).astype(float)
    taps = sliding_window_view(signal, 64)[:, ::order]
    tracemalloc.start()
    run = tw.iterate(
        lambda x, row: x + row[3] * row[40], 0, parameters={"row": streams.rows(taps)},
        max_iterations=len(taps) + 5,
    )  # fmt: skip
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.x == taps[:, 3] @ taps[:, 40] + taps[:5, 3] @ taps[:5, 40]
    assert peak < taps.nbytes / 8


def test_a_setting_may_be_a_stream():
    rule = tw.rules.momentum(streams.rows([0.0, 0.5]))
    assert tw.descend("x", 0, 1, rule=rule, max_iterations=3).x == -(1 + 1.5 + 1)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([0] * 4, [0xF167B032C3B480BD, 0xE91F9FEE4B7A6FB5]),
        (
            [0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89],
            [0xC3AAC71561042993, 0x3FE7AE8801AFF316],
        ),
    ],
)
def test_the_generator_gives_random123s_known_answers(given, expected):
    assert list(map(to_bits, threefry.python(*map(from_bits, given)))) == expected


def draws(kind, iterations, seeds, size, name="z"):
    """Shaped (iterations, seeds, size)."""
    update = {f"x{i}": f"{name}{i}" for i in range(size)}
    return tw.sweep(
        tw.iterate, update, np.zeros(size), parameters={name: getattr(streams, kind)(size)},
        max_iterations=tw.over(range(1, iterations + 1)), seed=tw.over(seeds), fields="x",
    ).x  # fmt: skip


@pytest.mark.parametrize(("kind", "law"), [("normal", stats.norm), ("uniform", stats.uniform)])
def test_noise_is_independent_across_iterations_seeds_coordinates_and_names(kind, law):
    seeds = [*range(250), *(2**32 * n for n in range(1, 50)), 2**63 - 1]
    sample = np.stack([law.cdf(draws(kind, 300, seeds, 5, name)) for name in ("z", "u")])
    assert stats.kstest(sample.ravel(), "uniform").pvalue > 1e-3
    assert len(np.unique(sample)) == sample.size
    for axis in range(4):
        lined = np.moveaxis(sample, axis, 0)
        for lag in (1, 2)[: len(lined) - 1]:
            a, b = lined[:-lag].ravel(), lined[lag:].ravel()
            assert abs(stats.pearsonr(a, b).statistic) < 4 / np.sqrt(a.size)
            pairs = np.histogram2d(a, b, 16, [[0, 1], [0, 1]])[0]
            assert stats.chi2_contingency(pairs).pvalue > 1e-4


def test_the_tails_of_the_normal():
    levels, total = [3, 4, 5], 64 * 10**6
    beyond = {f"over{k}": measures.sum(f"(abs(z0) > {k}) + (abs(z1) > {k})") for k in levels}
    grid = tw.sweep(
        tw.iterate, "0*x", 0, parameters={"z": streams.normal(2)}, measures=beyond,
        seed=tw.over(range(64)), max_iterations=total // 128,
    )  # fmt: skip
    for k in levels:
        expected = total * 2 * stats.norm.sf(k)
        assert abs(getattr(grid, f"over{k}").sum() - expected) < 4 * np.sqrt(expected)


def test_the_normal_is_an_exact_transform_of_the_uniform():
    """So its tails are right as far as 52 bits reach, which is over eight standard deviations."""
    u, z = (draws(kind, 200, range(50), 2) for kind in ("uniform", "normal"))
    radius = np.sqrt(-2 * np.log(u[::2]))
    circle = np.vectorize(lambda v: complex(mp.expjpi(2 * v - 1)))(u[1::2])
    np.testing.assert_allclose(
        [z[::2], z[1::2]], [radius * circle.real, radius * circle.imag], rtol=1e-14
    )


@pytest.mark.parametrize("kind", ["normal", "uniform"])
def test_the_gradient_in_a_history_has_the_noise_that_its_iteration_drew(kind):
    noise = {"z": getattr(streams, kind)()}
    drawn = tw.iterate("z + 0*x", 0, parameters=noise, max_iterations=37, history=True).history.x
    run = tw.descend("z*x", 0, 1, parameters=noise, max_iterations=37, history=True)
    assert run.history.gradient[1:].tolist() == drawn[1:].tolist()
    assert run.history.x.tolist() == (-np.cumsum(drawn)).tolist()


@pytest.mark.parametrize("size", [1, 300])
def test_looking_beyond_an_odd_budget_meets_the_noise_that_the_reference_does(size):
    """Whether such a run has diverged depends on the draws after its last."""
    options = {
        "parameters": {"z": streams.uniform(size)}, "fields": "status",
        "seed": tw.over(range(12)), "max_iterations": tw.over(range(17, 25)),
    }  # fmt: skip
    ours, theirs = (
        tw.sweep(run, lambda x, z: x * (1.7 + z[0]), 1, **options).status
        for run in (tw.iterate, tw.reference.iterate)
    )
    assert ours.tolist() == theirs.tolist()
    assert set(ours.flat) == {Status.DIVERGED, Status.EXHAUSTED}


def test_noisy_descent_has_the_stationary_variance():
    grid = tw.sweep(
        tw.descend, "x^2/2 + noise*x", 0, 0.1, parameters={"noise": streams.normal()},
        measures={"variance": measures.mean("x^2", after=1000)},
        seed=tw.over(range(64)), max_iterations=20_000,
    )  # fmt: skip
    assert grid.variance.mean() == pytest.approx(0.1 / 1.9, rel=0.015)
    assert (grid.status == Status.EXHAUSTED).all()
