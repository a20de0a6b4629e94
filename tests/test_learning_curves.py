"""The learners' `squared_error`, histories by column, and delay lines."""

import pickle
import tracemalloc

import numpy as np
import pytest
import thalweg as tw
from numpy.lib.stride_tricks import sliding_window_view
from support import (
    CORNERS,
    assert_same_bits,
    assert_same_fields,
    assert_same_history,
    each_backend,
    unwarned,
)
from thalweg import over
from thalweg._base import memory

MODELS = [
    ("neuron", {"step": over([1e-3, 0.02, 0.1, 0.9, 30, 1e30])}),
    ("neuron", {"step": over([0.1, 1, 1.9, 3]), "rule": "nlms", "activation": "tanh"}),
    ("neuron", {"initial_bias": over([0, 1, 2])}),
    ("perceptron", {"threshold": over([-1, 0, 0.5, 1]), "margin": 0.1}),
    ("perceptron", {"step": over([1, 1e308]), "keep": "average"}),
    ("perceptron", {"step": over([1, 2]), "keep": "best"}),
]


@pytest.mark.parametrize(("name", "options"), MODELS)
@pytest.mark.parametrize(
    ("features", "stacked", "shuffle"),
    [(1, False, False), (2, True, False), (5, False, True), (3, True, True), (17, False, False)],
)
def test_squared_error_has_the_bits_of_the_reference(name, options, features, stacked, shuffle):
    random = np.random.default_rng(features)
    Xs, ys = random.normal(size=(2, 5, features)), np.array([[0, 1, 1, 0, 1], [1, 0, 0, 1, 1]])
    data = (over(Xs), over(ys)) if stacked else (Xs[0], ys[0])
    call = {**options, "max_iterations": over([0, 1, 2, 5, 6, 13, 40]), "shuffle": shuffle}
    call |= {"seed": over([0, 1]), "fields": ("squared_error", "status", "weights", "period")}
    expected = tw.sweep(getattr(tw.reference, name), *data, **call)
    for _ in each_backend():
        grid = tw.sweep(getattr(tw, name), *data, threads=1, **call)
        assert_same_fields(grid, expected, expected.fields)


@pytest.mark.parametrize(("name", "options"), MODELS)
@pytest.mark.parametrize(
    ("rows", "features", "stacked", "shuffle"),
    [(3, 1, False, False), (90, 2, True, False), (7, 3, True, True), (20, 17, True, False)],
)
@pytest.mark.parametrize("judged", [(), ("status", "period", "iterations")])
def test_a_close_curve_is_the_runs_that_end_there(
    backend, name, options, rows, features, stacked, shuffle, judged
):
    """Runs converge, cycle and blow up at different times, so their neighbours fall out of step."""
    Xs = np.random.default_rng(rows).normal(size=(9, rows, features))
    ys = Xs[..., 0] > np.where(np.arange(9)[:, None] % 2, 0, Xs[..., ::-1, 0])
    data = (over(Xs), over(ys)) if stacked else (Xs[0], ys[0])
    fields = ("squared_error", "weights", "bias", *judged, *["updates"] * (name == "perceptron"))
    call = {**options, "shuffle": shuffle, "seed": over(range(3)), "fields": fields, "threads": 1}
    learn = getattr(tw, name)
    grid = tw.sweep(learn, *data, max_iterations=over(range(200), "budget"), **call)
    for budget in (*range(12), *range(12, 200, 11)):
        place = tuple(budget if dim == "budget" else slice(None) for dim in grid.dims)
        alone = tw.sweep(learn, *data, max_iterations=budget, **call)
        assert_same_fields(grid[place], alone, fields)


def test_squared_error_is_that_before_the_update():
    budgets = over([0, 1, 2])
    grid = tw.sweep(
        tw.neuron, [1, 2], [3, 5], 0.125, max_iterations=budgets, fields="squared_error"
    )
    assert_same_bits(grid.squared_error, [np.nan, 3**2, (5 - 0.375 * 2 - 0.375) ** 2])
    assert grid[2].iterations == 2
    assert grid.replay(2).history.error[-1] ** 2 == grid.squared_error[2]
    with pytest.raises(AttributeError, match="name it in `fields`"):
        _ = tw.sweep(tw.neuron, [1, 2], [3, 5], max_iterations=budgets).squared_error


def test_squared_error_survives_the_skipping_of_cycles():
    call = {"max_iterations": over(10**12 + np.arange(9)), "fields": "squared_error"}
    call |= {"step": over([1, 2, 3, 4])}
    grid = tw.sweep(tw.perceptron, CORNERS, [0, 0, 0, 1], **call)
    assert not grid.squared_error.any()
    X, y = [*CORNERS, [5, 5]], [0, 1, 1, 0, 0]
    errors = tw.perceptron(X, y, max_iterations=3009, history=True).history.error
    grid = tw.sweep(tw.perceptron, X, y, **{**call, "max_iterations": over(range(3001, 3010))})
    assert set(errors[-9:] ** 2) == {0, 1}
    assert (grid.squared_error == errors[-9:] ** 2).all()


def test_the_mean_learning_curve_settles_at_the_misadjustment():
    features, step, random = 4, 0.05, np.random.default_rng(0)
    Xs = random.normal(size=(1000, 300, features))
    ys = Xs.sum(-1) + random.normal(size=Xs.shape[:2])
    curve = tw.sweep(
        tw.neuron, over(Xs), over(ys), step, fit_bias=False, max_iterations=over(range(1, 301)),
        fields="squared_error", average="dataset",
    ).mean("squared_error")  # fmt: skip
    assert curve[0] == pytest.approx(np.mean(ys[:, 0] ** 2))
    settled = 1 + step * features / (2 - step * (features + 2))
    assert curve[100:].mean() == pytest.approx(settled, abs=0.012)


@pytest.mark.parametrize("module", [tw, tw.reference])
@pytest.mark.parametrize(("name", "step"), [("neuron", 0.1), ("neuron", "auto"), ("perceptron", 1)])
def test_a_history_keeps_the_columns_that_are_named(module, name, step):
    def history(columns):
        learn = getattr(module, name)
        return learn(CORNERS, [0, 1, 1, 1], step, max_epochs=3, history=columns).history

    whole = history(True)
    for columns in (["error"], ("weights", "row"), ("error", "target", "bias", "sum", "output")):
        part = history(columns)
        assert set(part.columns) == {"iteration", *columns}
        assert_same_fields(part, whole, part.columns)
    assert history("error").columns == ("iteration", "error")
    with pytest.raises(ValueError, match=r"each column of history must be one of .* not 'loss'"):
        history(("loss",))
    with pytest.raises(ValueError, match="at least one of the columns"):
        history(())


VIEWS = {
    "plain": lambda s, taps: sliding_window_view(s, taps, -1),
    "newest first": lambda s, taps: sliding_window_view(s, taps, -1)[..., ::-1],
    "backwards": lambda s, taps: sliding_window_view(s, taps, -1)[..., ::-1, :],
    "hopping": lambda s, taps: sliding_window_view(s, taps, -1)[..., ::2, ::-1],
    "one channel": lambda s, taps: sliding_window_view(s[..., ::2], taps, -1),
    "samples": lambda s, taps: sliding_window_view((2 * s).astype(np.int16), taps, -1),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("taps", [3, 19])
def test_a_delay_line_gives_the_bits_of_its_copy(view, taps):
    Xs = view(np.random.default_rng(0).normal(size=(3, 90)), taps)
    ys, copies = Xs[..., 0] > Xs[..., 1], Xs.astype(float, order="C")
    steps = over(np.geomspace(1e-3, 1e-2, 12))
    for learn, options in [
        (tw.neuron, {}),
        (tw.neuron, {"activation": "tanh", "shuffle": True}),
        (tw.neuron, {"step": 0.5, "rule": "nlms"}),
        (tw.perceptron, {"keep": "best"}),
    ]:
        runs = [learn(X[1], ys[1], max_epochs=25, history=True, **options) for X in (Xs, copies)]
        assert_same_fields(*runs, ("weights", "bias", "status"))
        assert_same_history(*runs)
        for data in (lambda X: X[1], over):
            call = {"y": data(ys), "step": steps, "max_epochs": 2, "shuffle": "shuffle" in options}
            grids = [tw.sweep(learn, data(X), **call) for X in (Xs, copies)]
            assert_same_fields(*grids, grids[0].fields)


def test_a_bad_sample_in_a_delay_line_is_named():
    X = sliding_window_view(np.array([0, 1, 2, np.nan, 4]), 3)
    with pytest.raises(ValueError, match=r"X\[1, 2\] is nan"):
        tw.neuron(X, [1, 2, 3])


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("view", ["plain", "newest first"])
def test_ten_seconds_of_audio_take_a_few_times_their_size(view, monkeypatch):
    monkeypatch.setattr(memory, "has_room", lambda _: True)  # Its trial would be counted.
    monkeypatch.setattr("thalweg._results.history.has_room", memory.has_room)
    signal = np.random.default_rng(0).normal(size=441_000)
    X = VIEWS[view](signal, 64)
    y = X[:, 5] - X[:, 40]
    run, peak = peak_of(lambda: tw.neuron(X, y, 0.5, rule="nlms", max_epochs=1, history=("error",)))
    assert peak < 7 * signal.nbytes
    assert np.abs(run.history.error[-1000:]).max() < 1e-12
    outputs, peak = peak_of(lambda: run.predict(X))
    assert peak < 5 * signal.nbytes
    np.testing.assert_allclose(outputs, y, atol=1e-12)
    with unwarned():
        assert peak_of(lambda: tw.neuron(X, y, 1.0))[1] < 5 * signal.nbytes


def test_a_stack_of_delay_lines_travels_as_its_signals(tmp_path):
    signals = np.random.default_rng(0).normal(size=(8, 2000))
    Xs = VIEWS["newest first"](signals, 64)
    data = over(Xs), over(Xs[..., 3].copy())
    grid, peak = peak_of(lambda: tw.sweep(tw.neuron, *data, 0.5, rule="nlms", max_epochs=1))
    assert peak < 6 * signals.nbytes
    assert len(pickle.dumps(grid[2:])) < 2 * signals.nbytes
    assert_same_fields(pickle.loads(pickle.dumps(grid)).replay(7), grid[7], grid.fields)
    tw.sweep(tw.neuron, *data, 0.5, rule="nlms", max_epochs=1, store=tmp_path)
    assert sum(file.stat().st_size for file in tmp_path.rglob("c.*")) < 3 * signals.nbytes
    assert_same_fields(tw.load(tmp_path).replay(7), grid[7], grid.fields)
