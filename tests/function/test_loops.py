"""Losses over data: NumPy code becomes a loop over rows."""

import os
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thalweg as tw
import zarr
from scipy import optimize, special
from sklearn import datasets, linear_model
from thalweg._function import objective
from thalweg._graph import loops
from thalweg._sources import rows

RNG = np.random.default_rng(0)
N = 101
X, Y, T = RNG.normal(size=(N, 4)), RNG.normal(size=N), np.linspace(0, 2, N)
LABELS, CLASSES, KEPT = (Y > 0) * 1.0, RNG.integers(0, 2, N), RNG.random(N) < 0.7
OTHER, SQUARE = RNG.normal(size=(70, 4)), RNG.normal(size=(80, 80))
POINT = np.array([0.3, -0.7, 0.45, 1.1])


@pytest.fixture(autouse=True)
def however_small(monkeypatch):
    monkeypatch.setattr(rows, "MIN_OPERATIONS", 0)


def in_place(w):
    z = X @ w
    z -= Y
    z *= z
    return z.mean()


def accumulated(w):
    total = np.zeros(N)
    for j in range(4):
        total += w[j] * X[:, j]
    return np.mean((total - Y) ** 2)


def softmax(w):
    scores = X[:, :2] @ w.reshape(2, 2)
    scores = scores - scores.max(axis=1, keepdims=True)
    chances = np.exp(scores) / np.exp(scores).sum(axis=1)[:, None]
    return -np.log(chances[np.arange(N), CLASSES]).mean()


def huber(w):
    r = X @ w - Y
    return np.mean(np.where(abs(r) < 1, r * r / 2, abs(r) - 0.5))


LOOPED = {
    "logistic": lambda w: np.mean(np.logaddexp(0, X @ w) - LABELS * (X @ w)) + 0.1 * w @ w,
    "entropy": lambda w: -np.mean(special.xlogy(LABELS, special.expit(X @ w))),
    "curve": lambda w: np.sum((w[0] * np.exp(-w[1] * T) + w[2] * np.sin(w[3] * T) - Y) ** 2),
    "layers": lambda w: np.mean((np.tanh(X[:, :2] @ w.reshape(2, 2)) @ w[:2] - Y) ** 2),
    "rectified": lambda w: np.mean(abs(np.maximum(X[:, :2] @ w.reshape(2, 2), 0) @ w[2:] - Y)),
    "columns": lambda w: np.sum(np.tanh(w.reshape(1, 4) @ X.T) * Y),
    "method": lambda w: np.sum(X.T.dot(np.cos(X.dot(w))) ** 2) + X.sum() * w[0],
    "hinge": lambda w: np.maximum(0, 1 - (2 * LABELS - 1) * np.dot(X, w)).mean(),
    "inner": lambda w: (X @ w - Y) @ (X @ w - Y) + Y @ np.cos(X @ w),
    "norm": lambda w: np.linalg.norm(X @ w - Y) + np.linalg.norm(X * w, axis=1).sum(),
    "of a sum": lambda w: np.log(np.sum(np.exp(X @ w))) * w[0],
    "two sets": lambda w: np.mean(np.sin(X @ w)) / np.mean(np.cosh(OTHER @ w)),
    "variance": lambda w: np.var(np.tanh(X @ w)) + (X @ w).std(ddof=1),
    "back again": lambda w: np.sum((X.T @ np.tanh(X @ w)) ** 2),
    "many sums": lambda w: np.prod(np.cos(np.hstack([X, X]) * np.tile(w, 2) / 2).mean(axis=0)),
    "einsum": lambda w: np.einsum("i,i->", np.einsum("ij,j", X, w) ** 3, Y),
    "outer": lambda w: np.sum(np.sin(np.outer(T, w)) * X),
    "mask": lambda w: np.sum((X @ w)[KEPT] ** 2) + np.mean(np.where(KEPT & (X @ w > 0), w[0], Y)),
    "slices": lambda w: np.sum(((X @ w)[1:] - np.sin(X @ w)[:-1]) ** 2),
    "stack": lambda w: np.sum((np.column_stack([np.ones(N), np.tanh(X @ w)]) @ w[:2]) ** 2),
    "shapes": lambda w: np.sum(((X @ w[:, None]).ravel().reshape(-1, 1).T.squeeze() - Y) ** 2),
    "weights": lambda w: np.average(np.clip(X @ w, -1, 1) ** 2, weights=T),
    "builtin": lambda w: sum((X @ w - Y) ** 2) / len(X @ w),
    "logsumexp": lambda w: special.logsumexp(X * w, axis=1).mean(),
    "integers": lambda w: np.sum(np.sin(np.arange(N) * w[0] / 50 + CLASSES * w[1:].sum())),
    "if": lambda w: np.sum((X @ w) ** 2) if np.mean(X @ w) > 0 else np.sum(np.cos(X @ w)),
    "edge": lambda w: np.sum(np.sqrt(T * np.exp(w[0]) + T * w[3])) * w[1] * w[2],
    "powers": lambda w: np.sum((np.exp(-((T / w[3]) ** w[0])) + w[1] * T ** w[2] - Y) ** 2),
    "part of it": lambda w: np.sum(np.cos(X @ w)) + np.max(OTHER @ w),
    "in place": in_place,
    "accumulated": accumulated,
    "softmax": softmax,
    "huber": huber,
}


def aliased(w):
    z = X * w
    first = z[:, 0]
    z += 1
    return np.sum(first**2)


WRITTEN_OUT = {
    "few rows": lambda w: np.sum((X[:63] @ w) ** 2),
    "cumsum": lambda w: np.sum(np.cumsum(X @ w) ** 2),
    "max": lambda w: np.max(X @ w),
    "one row": lambda w: (X @ w)[3] ** 2,
    "each row": lambda w: sum(z * z for z in X @ w),
    "pairs": lambda w: np.sum(np.cos((OTHER @ w)[:, None] - OTHER[:, 0] * w[0])),
    "quadratic": lambda w: np.tile(w, 20) @ SQUARE @ np.tile(w, 20),
    "aliased": aliased,
}


def written_out(monkeypatch, source, *args):
    with monkeypatch.context() as patch:
        patch.setattr(rows, "MIN_ROWS", 10**9)
        return tw.Function(source, *args)


def bits(values):
    return np.asarray(values, float).tobytes()


@pytest.mark.parametrize("name", LOOPED)
def test_a_loop_has_the_value_and_derivatives_of_its_rows(name, monkeypatch):
    source = LOOPED[name]
    f, plain = tw.Function(source, 4), written_out(monkeypatch, source, 4)
    assert loops.has_sums(f._graph.nodes)
    for point in (POINT, -POINT[::-1] / 2 + 0.6):
        assert f(point) == pytest.approx(source(point), rel=1e-12)
        for found, expected in [
            (f.gradient(point), plain.gradient(point)),
            (f.hessian(point), plain.hessian(point)),
            (f.partial("w1")(point), plain.gradient(point)[1]),
        ]:
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10, equal_nan=False)


@pytest.mark.parametrize("name", LOOPED)
def test_a_run_a_sweep_and_the_reference_have_the_same_bits(name):
    f, steps = tw.Function(LOOPED[name], 4), [1e-6, 1e-5, 1e-4]
    grid = tw.sweep(tw.descend, f, POINT, tw.over(steps), max_iterations=3)
    run = tw.descend(f, POINT, steps[1], max_iterations=3)
    slow = tw.reference.descend(f, POINT, steps[1], max_iterations=3)
    assert bits(run.x) == bits(slow.x) == bits(grid.x[1]) != bits(POINT)
    assert bits(run.value) == bits(slow.value) == bits(grid.value[1])


@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_what_cannot_be_looped_is_written_out(name, monkeypatch):
    assert tw.Function(WRITTEN_OUT[name], 4) == written_out(monkeypatch, WRITTEN_OUT[name], 4)


def test_small_data_are_written_out(monkeypatch):
    monkeypatch.undo()
    assert tw.Function(huber, 4) == written_out(monkeypatch, huber, 4)
    assert loops.has_sums(tw.Function(logistic(*classes(100)), 30)._graph.nodes)


def logistic(X, y, penalty=0.0):
    return lambda w: np.mean(np.logaddexp(0, X @ w) - y * (X @ w)) + penalty / 2 * (w @ w)


def classes(count, features=30):
    rng = np.random.default_rng(1)
    X = rng.random((count, features)) - 0.5
    return X, rng.random(count) < special.expit(X @ np.linspace(-1, 1, features))


def in_order(terms):
    """The order of summation that docs/exactness.md gives."""
    total = 0.0
    for first in range(0, len(terms), 4096):
        s = [np.cumsum([0.0, *terms[first : first + 4096][row::8]])[-1] for row in range(8)]
        total += ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
    return total


@pytest.mark.parametrize("count", [64, 65, 71, 127, 1024, 1031, 4096, 4097, 9001])
def test_rows_are_summed_in_the_documented_order(backend, count):
    rng = np.random.default_rng(count)
    for width in (1, 3, 4, 9):
        table = rng.normal(size=(count, width)) * 10.0 ** rng.integers(-3, 4, (count, 1))
        f = tw.Function(lambda w, table=table: np.sum(table @ w), width)
        points = rng.normal(size=(35, width))
        expected = [in_order(np.cumsum(table * point, axis=1)[:, -1]) for point in points]
        assert f(*points.T).tolist() == expected
        assert f(*points[0].tolist()) == expected[0]
        assert f.gradient(*points[0]).tolist() == list(map(in_order, table.T))
    slow = tw.reference.descend(f, points[0], 1e-9, max_iterations=0)
    assert slow.value == expected[0]


@pytest.mark.filterwarnings("ignore::thalweg.ConvergenceWarning")
@pytest.mark.parametrize("name", ["logistic", "rectified", "variance", "edge", "curve"])
def test_every_back_end_has_the_bits_of_the_reference(backend, name):
    f, starts = tw.Function(LOOPED[name], 4), np.tile(POINT, (40, 1))
    starts[1::3, :3], starts[2::3, 3] = 0, 1e9  # Ties, and huge angles.
    starts[:, 0] += np.arange(40) // 3
    grid = tw.sweep(tw.descend, f, tw.over(starts), 1e-4, max_iterations=18)
    for cell in (0, 1, 2, 37):
        slow = tw.reference.descend(f, starts[cell], 1e-4, max_iterations=18)
        np.testing.assert_array_equal([grid.x[cell], grid.replay(cell).x], [slow.x] * 2)
        assert grid.status[cell] == slow.status


@pytest.mark.parametrize("budget", [17, 20, 32, 40])
def test_rules_stops_and_measures_work_on_a_loop(budget):
    """The last block ends at the budget, before or after the run has settled."""
    measures = {
        "exponent": tw.measures.lyapunov(),
        "held_out": tw.measures.mean(lambda w: np.mean((OTHER @ w) ** 2)),
    }
    options = {"rule": tw.rules.nesterov(0.5), "measures": measures, "max_iterations": budget}
    steps, f = [0.01, 1.5], tw.Function(LOOPED["logistic"], 4)
    grid = tw.sweep(tw.descend, f, POINT, tw.over(steps), tol=1e-6, **options)
    for cell, step in enumerate(steps):
        slow = tw.reference.descend(f, POINT, step, tol=1e-6, **options)
        run = tw.descend(f, POINT, step, tol=1e-6, **options)
        for name in ("x", "value", "iterations", "status", *measures):
            assert bits(getattr(run, name)) == bits(getattr(slow, name))
            assert bits(getattr(grid, name)[cell]) == bits(getattr(slow, name))


@pytest.mark.parametrize("name", ["logistic", "variance", "two sets", "huber"])
def test_an_exponent_through_a_loop_is_that_of_the_rows_written_out(name, monkeypatch):
    def exponent(f):
        def update(w):
            return w - 0.1 * f.gradient(w)

        measures = {"exponent": tw.measures.lyapunov()}
        return tw.iterate(update, POINT, max_iterations=20, measures=measures).exponent

    plain = written_out(monkeypatch, LOOPED[name], 4)
    assert exponent(tw.Function(LOOPED[name], 4)) == pytest.approx(exponent(plain), rel=1e-9)


def test_a_million_rows_have_the_graph_of_a_hundred():
    X, y = classes(10**6)
    tracemalloc.start()
    try:
        large = tw.Function(logistic(X, y), 30)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * X.nbytes
    assert len(large._graph.nodes) == len(tw.Function(logistic(X[:100], y[:100]), 30)._graph.nodes)
    # More rows than the core holds the totals of, on one thread and on several.
    runs = [
        tw.sweep(tw.descend, large, np.zeros(30), tw.over([20.0]), max_iterations=1, threads=n)
        for n in (1, 3)
    ]
    assert bits(runs[0].x) == bits(runs[1].x)
    np.testing.assert_allclose(runs[0].x[0], 20 * X.T @ (y - 0.5) / len(y), rtol=1e-9)


def test_a_sum_has_more_blocks_than_are_held_at_once():
    terms = np.random.default_rng(0).normal(size=257 * 4096 + 3)
    assert tw.Function(lambda a: np.sum(a * terms))(1.0) == in_order(terms)


@pytest.mark.parametrize(("name", "count"), [("logistic", 1), ("of a sum", 1), ("two sets", 2)])
def test_value_and_gradient_share_a_pass(name, count):
    assert len(objective(LOOPED[name], 4, (), None).tape.loops) == count


def test_logistic_regression_has_the_weights_of_scikit_learn():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    theirs = linear_model.LogisticRegression(tol=1e-12, solver="newton-cholesky")
    theirs.fit(X, y, sample_weight=np.full(len(y), 0.1))

    def loss(w):
        z = X @ w[1:] + w[0]
        return np.mean(np.logaddexp(0, z) - y * z) + w[1:] @ w[1:] / (2 * 0.1 * len(y))

    run = tw.descend(loss, np.zeros(31), 1.0)
    assert (run.status, run.kind) == (tw.Status.CONVERGED, tw.Kind.MINIMUM)
    np.testing.assert_allclose(run.x, [*theirs.intercept_, *theirs.coef_[0]], atol=1e-8)


def test_a_curve_has_the_parameters_of_curve_fit():
    def curve(t, a, rate, c):
        return a * np.exp(-rate * t) + c

    t = np.linspace(0, 4, 1000)
    y = curve(t, 2.5, 1.3, 0.5) + np.random.default_rng(0).normal(0, 0.2, 1000)
    run = tw.descend(lambda a, k, c: np.mean((curve(t, a, k, c) - y) ** 2), (1, 1, 0), 0.3)
    expected = optimize.curve_fit(curve, t, y, xtol=1e-14, ftol=1e-14)[0]
    assert (run.status, run.kind) == (tw.Status.CONVERGED, tw.Kind.MINIMUM)
    np.testing.assert_allclose(run.x, expected, rtol=1e-6)


def test_a_network_has_a_ragged_edge_between_training_and_diverging():
    """Sohl-Dickstein's network (arXiv 2402.06184), of width 4, against backpropagation by hand."""
    rng = np.random.default_rng(0)
    X, y, first = rng.normal(size=(80, 4)), rng.normal(size=80), rng.normal(size=20)

    def loss(w):
        return np.mean((np.tanh(X @ w[:16].reshape(4, 4) / 2) @ w[16:] / 4 - y) ** 2)

    def trained(a, b, budget):
        step = [tw.over(a, "a")] * 16 + [tw.over(b, "b")] * 4
        return tw.sweep(tw.descend, loss, first, step, max_iterations=budget).value

    hidden, output = first[:16].reshape(4, 4), first[16:]
    for _ in range(50):
        h = np.tanh(X @ hidden / 2)
        error = (h @ output / 4 - y) / 2 / 80
        hidden = hidden - 2 * X.T @ (np.outer(error, output) * (1 - h * h)) / 2
        output = output - 0.5 * h.T @ error
    expected = np.mean((np.tanh(X @ hidden / 2) @ output / 4 - y) ** 2)
    assert trained([2.0], [0.5], 50).item() == pytest.approx(expected, rel=1e-10)

    # A smooth edge would be crossed once by a short enough line. Each zoom is on a crossing.
    low, high = 10.0, 1e6
    for _ in range(3):
        a = np.geomspace(low, high, 64)
        crossings = np.flatnonzero(np.diff(trained(a, [9.9], 200)[:, 0] < 100))
        assert len(crossings) > 2
        low, high = a[crossings[len(crossings) // 2] :][:2]


@pytest.mark.parametrize("descend", [tw.descend, tw.reference.descend])
def test_level_ground_has_arrived_only_if_no_row_lost_its_slope(descend):
    met = descend(lambda a: np.sum(np.maximum(0, T - a) ** 2), 5, 0.001)
    with pytest.warns(tw.ConvergenceWarning):
        lost = descend(lambda a: -np.sum(np.exp(-((T - a) ** 2))), 50, 0.001)
    assert (met.status, lost.status) == (tw.Status.CONVERGED, tw.Status.STALLED)


def test_ties_and_seams_in_the_rows_are_those_of_the_rows_written_out(monkeypatch):
    whole = np.round(3 * T) - 3

    def smooth(a):
        return np.sum(np.maximum(np.maximum(a - whole, 0), 0) + np.minimum(a - whole, 0))

    assert tw.Function(smooth).gradient(1)[0] == N
    for source, kind in [
        (lambda a: np.sum((a - whole) ** 2 + abs(a - whole)), tw.Kind.DEGENERATE),
        (lambda a: np.sum((a - whole) ** 2 + abs(a - whole - 20.5)), tw.Kind.MINIMUM),
    ]:
        plain = written_out(monkeypatch, source)
        point = np.array([[0.0 if kind is tw.Kind.DEGENERATE else whole.mean() + 0.5]])
        assert [objective(f, None, (), None).kinds(point)[0] for f in (source, plain)] == [kind] * 2


def test_a_gradient_by_hand_and_a_function_inside_are_looped():
    activation, loss = tw.Function("tanh(z)"), tw.Function(LOOPED["logistic"], 4)
    nested = tw.Function(lambda w: np.sum(activation(X @ w)) + loss(2 * w), 4)
    assert len(nested._graph.nodes) < 100
    assert nested(POINT) == pytest.approx(np.tanh(X @ POINT).sum() + loss(2 * POINT))
    run = tw.descend(
        lambda w: np.sum((X @ w - Y) ** 2), POINT, 0.002, gradient=lambda w: 2 * X.T @ (X @ w - Y)
    )
    np.testing.assert_allclose(run.x, np.linalg.lstsq(X, Y)[0], rtol=1e-8)


def test_the_data_are_part_of_the_snapshot():
    table = np.ones((1000, 2))
    source = lambda w: np.sum(table @ w) ** 2  # noqa: E731
    f, before = tw.Function(source, 2), tw.descend(source, (1, 1), 1e-9, max_iterations=0)
    assert f == tw.Function(source, 2) == pickle.loads(pickle.dumps(f))
    assert hash(f) == hash(pickle.loads(pickle.dumps(f)))
    table[1, 1] = 2  # No hash samples this row.
    assert f != tw.Function(source, 2)
    assert f(1, 1) == before.value == 2000**2
    assert tw.descend(source, (1, 1), 1e-9, max_iterations=0).value == 2001**2


def test_a_function_prints_its_arrays_by_name():
    f = tw.Function(lambda a, b: np.mean((a * T + b - Y) ** 2))
    assert str(f) == (
        "data1 = <101 x 1 array>; data2 = <101 x 1 array>;"
        " sum((a*data1[i] + b - data2[i])^2 for i < 101)/101"
    )
    assert repr(f).startswith("<Function of")
    assert r"\sum_{i}" in f._repr_latex_()


def test_a_refusal_names_what_stood_in_the_way_of_a_loop():
    table = np.ones((100_000, 30))
    with pytest.raises(tw.TraceError, match=r"100,000 rows are written out.*cumsum"):
        tw.Function(lambda w: np.sum(np.cumsum(table @ w)), 30)


def test_data_that_cannot_be_copied_are_refused(monkeypatch):
    monkeypatch.setattr("thalweg._base.memory.limit", lambda: 10**8)
    windows = np.lib.stride_tricks.sliding_window_view(np.ones(10**6), 30)
    with pytest.raises(tw.TraceError, match="half of the memory"):
        tw.Function(lambda w: np.sum(windows @ w), 30)


def test_the_check_against_the_callable_sees_into_a_loop():
    with pytest.raises(tw.TraceError, match="tracing cannot follow"):
        tw.Function(lambda w: np.sum((X @ w) ** (2 if (X @ w).dtype == float else 4)), 4)
    single = T.astype(np.float32)
    assert tw.descend(lambda a: np.mean((a * single - single / 3) ** 2), 1, 0.3).value < 1e-14


def test_a_run_is_checked_where_the_trial_points_do_not_reach():
    def loss(a, w):
        return np.mean((X @ w - a) ** 2) + (100 if type(a) is float and a > 50 else 0) * a

    assert tw.descend(loss, POINT, 0.1, parameters={"a": 3}).status == tw.Status.CONVERGED
    with pytest.raises(tw.TraceError, match="tracing cannot follow"):
        tw.descend(loss, POINT, 0.1, parameters={"a": 60})


def test_a_store_holds_the_data_once_and_as_arrays(tmp_path):
    def sweep(table):
        loss, steps = logistic(table, LABELS), tw.over([0.1, 0.2])
        options = {"measures": {"size": tw.measures.max(lambda w: np.sum(table @ w))}}
        return tw.sweep(
            tw.descend, loss, POINT, steps, max_iterations=5, store=tmp_path / "s", **options
        )

    grid, opened = sweep(X), tw.load(tmp_path / "s")
    arrays = dict(zarr.open_group(tmp_path / "s" / "arguments", mode="r").arrays())
    tables = [array[:].tolist() for name, array in sorted(arrays.items()) if "data" in name]
    assert tables == [X.tolist(), LABELS[:, None].tolist()]
    assert opened.replay(1).function == tw.Function(logistic(X, LABELS), 4)
    assert bits(opened.replay(1).x) == bits(grid.x[1])
    with pytest.raises(ValueError, match="made with another"):
        sweep(X + 1)


def test_the_data_go_to_a_worker_once():
    X, y = classes(2000)
    sizes = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *task):
            sizes.append(len(pickle.dumps(task)))
            return super().submit(*task)

    call = (tw.descend, logistic(X, y), np.zeros(30), tw.over(np.linspace(0.1, 1, 2048)))
    with Counting(1) as executor:
        grid = tw.sweep(*call, max_iterations=1, executor=executor)
    assert len(sizes) > 2
    assert sum(size > X.nbytes for size in sizes) == 1
    assert max(sizes) < 1.5 * X.nbytes
    assert bits(grid.x) == bits(tw.sweep(*call, max_iterations=1).x)


@pytest.mark.parametrize("runs", [1, 64])
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_gets_through(runs):
    t = np.arange(2e5)
    # Huge angles are slow to reduce, so a block of iterations from 1e30 takes a long time.
    f = tw.Function(lambda a: np.sum(np.sin(np.outer(a * t, np.linspace(1e-7, 2e-7, 20)))))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tw.sweep(tw.descend, f, tw.over(np.geomspace(1e30, 1e31, runs)), 1e20)
