"""Sparse rows, against their dense form, the reference and scikit-learn."""

import pickle
import tracemalloc

import numpy as np
import pytest
import thalweg as tw
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import assert_same_bits, assert_same_fields, assert_same_history, each_backend
from thalweg.sklearn import NeuronRegressor, Perceptron

pytestmark = pytest.mark.filterwarnings("ignore::thalweg.ConvergenceWarning")

FIELDS = {
    "perceptron": ("weights", "bias", "accuracy", "iterations", "updates", "status", "period"),
    "neuron": ("weights", "bias", "loss", "r2", "iterations", "status", "period", "step"),
}


def problem(name, features, rows=30):
    rng = np.random.default_rng(features)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.4)
    X[3] = 0
    y = X @ rng.normal(size=features) + rng.normal(size=rows)
    return X, y > 0 if name == "perceptron" else y


@pytest.mark.parametrize("features", [1, 5, 16, 17, 75])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("perceptron", {}),
        ("perceptron", {"keep": "average", "shuffle": True, "margin": 0.3}),
        ("perceptron", {"keep": "best", "fit_bias": False}),
        ("perceptron", {"keep": "average", "step": 1e307}),
        ("perceptron", {"step": 1e308}),
        ("neuron", {"step": 0.01}),
        ("neuron", {"step": 0.01, "tol": 0.1}),
        ("neuron", {"step": 1e-15}),
        ("neuron", {"step": 1e100}),
        ("neuron", {"step": 0.5, "rule": "nlms", "shuffle": True}),
        ("neuron", {"step": 0.1, "activation": "tanh", "sample_weight": np.arange(30) % 3}),
    ],
    ids=str,
)
def test_a_run_has_the_bits_of_the_dense_one_and_of_the_reference(name, options, features):
    X, y = problem(name, features)
    rows, options = sparse.csr_array(X), {**options, "max_iterations": 200, "history": True}
    dense = getattr(tw, name)(X, y, **options)
    for _ in each_backend():
        assert_same_fields(
            getattr(tw, name)(rows, y, **{**options, "history": False}), dense, FIELDS[name]
        )
    for module in (tw, tw.reference):
        run = getattr(module, name)(rows, y, **options)
        assert_same_fields(run, dense, FIELDS[name])
        assert_same_history(run, dense)
    assert_same_bits(dense.decision_function(rows), dense.decision_function(X))


@pytest.mark.parametrize("features", [3, 20])
@pytest.mark.parametrize(
    "options",
    [{}, {"fit_bias": False}, {"activation": "tanh"}, {"sample_weight": np.arange(30) % 3}],
    ids=str,
)
def test_the_default_step_has_the_bits_of_the_reference(options, features):
    X, y = problem("neuron", features)
    ours, theirs = (
        module.neuron(sparse.csc_matrix(X), y, max_epochs=40, history=7, **options)
        for module in (tw, tw.reference)
    )
    assert_same_fields(ours, theirs, FIELDS["neuron"])
    assert_same_history(ours, theirs)


def test_the_default_step_converges_only_at_least_squares():
    X, y = problem("neuron", 12, rows=200)
    X *= 10.0 ** np.arange(-6, 6)
    run = tw.neuron(sparse.csr_array(X), y)
    assert run.status == tw.Status.CONVERGED
    assert run.r2 == pytest.approx(tw.least_squares(X, y).r2, abs=1e-6)
    years = np.arange(1990.0, 2021)
    assert tw.neuron(sparse.coo_array(years), 2 * years - 4000).status != tw.Status.CONVERGED


@pytest.mark.parametrize("features", [9, 40])
def test_a_side_that_depends_on_the_order_of_the_sum_is_the_dense_one(features):
    rng = np.random.default_rng(0)
    X, y = rng.choice([0, 1e16, -1e16, 1, -1, 0.1], (400, features)), rng.random(400) < 0.5
    options = {"step": 1e-40, "initial_weights": np.ones(features), "max_epochs": 2}
    ours, dense = (tw.perceptron(rows, y, **options) for rows in (sparse.csr_array(X), X))
    assert_same_fields(ours, dense, FIELDS["perceptron"])


def test_a_perceptron_with_many_weights_finds_its_cycles():
    laps = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = np.zeros((6, 70)), [0, 1, 1, 0, 1, 0]
        X[:, [40, 69]] = rng.integers(-3, 4, (6, 2))
        expected = tw.reference.perceptron(X, y, max_epochs=100)
        for rows in (X, sparse.csr_array(X)):
            run = tw.perceptron(rows, y, max_epochs=100)
            assert_same_fields(run, expected, FIELDS["perceptron"])
        laps.add(expected.period // 6)
    assert {0, 1} < laps


def test_many_shuffled_rows_are_the_dense_ones():
    X, y = problem("perceptron", 75, rows=3000)
    runs = [tw.perceptron(rows, y, shuffle=True, max_epochs=2) for rows in (sparse.csr_array(X), X)]
    assert_same_fields(*runs, FIELDS["perceptron"])


def test_a_chosen_step_that_follows_the_latest_rows_is_a_cycle():
    x = np.linspace(0, 1, 50)[:, None]
    runs = [tw.neuron(X, np.cos(5 * x[:, 0]), 0.5) for X in (x, sparse.csr_array(x))]
    assert [run.status for run in runs] == [tw.Status.CYCLE] * 2


def untidy(X, dtype):
    """The entries split in three, with stored zeros, and unsorted within each row."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(X)
    parts = [rng.integers(0, 100, len(rows)) * 1.1 for _ in range(3)]
    values, rows = np.concatenate([*parts, np.zeros(len(X))]), [*rows] * 3 + [*range(len(X))]
    order = np.lexsort((rng.random(len(rows)), rows))
    starts = np.searchsorted(np.take(rows, order), range(len(X) + 1))
    columns = np.take([*columns] * 3 + [0] * len(X), order)
    return sparse.csr_array((values[order].astype(dtype), columns, starts), shape=X.shape)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_any_matrix_stands_for_its_dense_form_and_is_left_alone(form, dtype):
    X, y = problem("neuron", 20)
    matrix = untidy(X, dtype).asformat(form)
    dense, before = matrix.toarray(), pickle.dumps(matrix)
    run, model = tw.neuron(matrix, y, 1e-7, max_epochs=2), NeuronRegressor(1e-7, max_epochs=2)
    assert_same_bits(run.weights, tw.neuron(dense, y, 1e-7, max_epochs=2).weights)
    assert_same_bits(model.fit(matrix, y).predict(matrix), run.predict(dense))
    assert pickle.dumps(matrix) == before


def test_wide_indices_a_flat_array_and_no_entries():
    X, y = problem("perceptron", 20)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for rows in (wide, sparse.coo_array(X[:, 0]), sparse.csr_array(X.shape)):
        run, dense = (tw.perceptron(it, y, max_epochs=3) for it in (rows, rows.toarray()))
        assert_same_fields(run, dense, FIELDS["perceptron"])
        assert_same_bits(run.predict(rows), dense.predict(rows.toarray()))
    assert run.predict(sparse.coo_array(X[0])).shape == (1,)
    assert tw.neuron(sparse.csr_array(X.shape), y).bias == pytest.approx(y.mean(), abs=1e-3)


def test_a_large_matrix_takes_memory_for_its_entries_and_gives_scikit_learns_weights():
    rng = np.random.default_rng(0)
    places = tuple(rng.integers(n, size=400_000, dtype=np.int32) for n in (20_000, 200_000))
    X = sparse.coo_array((rng.random(400_000), places), shape=(20_000, 200_000)).tocsr()
    y = rng.normal(size=20_000)
    tracemalloc.start()
    run = tw.neuron(X, y, 0.05, fit_bias=False, max_epochs=3)
    assert Perceptron().fit(X, y > 0).score(X, y > 0) > 0.95
    assert NeuronRegressor(max_epochs=10).fit(X, y).score(X, y) > 0.9
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.data.nbytes
    theirs = linear_model.SGDRegressor(
        penalty=None, learning_rate="constant", eta0=0.05, fit_intercept=False, max_iter=3,
        shuffle=False, tol=None,
    )  # fmt: skip
    np.testing.assert_allclose(run.weights, theirs.fit(X, y).coef_, atol=1e-12)


@pytest.mark.filterwarnings("error::thalweg.ConvergenceWarning")
def test_pipelines_that_make_sparse_rows():
    texts, labels = ["cheap pills", "lunch today", "meeting notes"], ["spam", "home", "work"]
    assert (
        make_pipeline(HashingVectorizer(), Perceptron()).fit(texts, labels).score(texts, labels)
        == 1
    )
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (2000, 3))
    y = np.sin(X).sum(axis=1) + rng.normal(size=2000)
    ours, exact = (
        make_pipeline(OneHotEncoder(), model).fit(X, y)
        for model in (NeuronRegressor(), linear_model.LinearRegression())
    )
    assert ours[-1].status_ == tw.Status.CONVERGED
    assert ours.score(X, y) == pytest.approx(exact.score(X, y), abs=1e-5)


@pytest.mark.parametrize(("name", "step"), [("perceptron", 1.0), ("neuron", 0.01)])
def test_a_sweep_is_the_dense_one_and_is_stored_with_its_rows(name, step, tmp_path):
    X, y = problem(name, 20)
    rows, learner = sparse.csr_array(X), getattr(tw, name)
    given = tw.over([y, y[::-1]]), tw.over(step * np.arange(1, 7))
    dense = tw.sweep(learner, X, *given, max_epochs=tw.over([1, 5]))
    grid = tw.sweep(learner, rows, *given, max_epochs=tw.over([1, 5]))
    tw.sweep(learner, rows, *given, max_epochs=tw.over([1, 5]), store=tmp_path / "rows")
    rows.data[:] = 0
    for found in (grid, tw.load(tmp_path / "rows")):
        assert_same_fields(found, dense, ("weights", "bias", "status", "iterations"))
        assert_same_history(found.replay(1, 2, 1), dense.replay(1, 2, 1))


@pytest.mark.parametrize(("name", "step"), [("perceptron", 1.0), ("neuron", 0.01)])
def test_a_learning_curve_and_named_columns_are_the_dense_ones(name, step):
    (X, y), learner = problem(name, 20), getattr(tw, name)
    fields, budgets = ("squared_error", "status"), tw.over([1, 7, 45])
    both = sparse.csr_array(X), X
    grids = (tw.sweep(learner, it, y, step, max_iterations=budgets, fields=fields) for it in both)
    assert_same_fields(*grids, fields)
    assert_same_history(*(learner(it, y, step, max_epochs=2, history=("error",)) for it in both))


def test_what_cannot_work_names_the_cause():
    X, y = sparse.csr_array(np.eye(3)), [0, 1, 1]
    bad, outside = X.copy(), X.copy()
    bad.data[2], outside.indices[1] = np.nan, -1
    for call, message in [
        (lambda: tw.perceptron(bad, y), r"X\[2, 2\] is nan"),
        (lambda: Perceptron().fit(bad, y), r"X\[2, 2\] is nan"),
        (lambda: tw.perceptron(outside, y), "index outside its shape"),
        (lambda: tw.perceptron(X * 1j, y), "real numbers"),
        (lambda: tw.perceptron(X[:0], []), "no rows"),
        (lambda: tw.perceptron(X, y[:2]), "X has 3 rows but y has 2"),
        (lambda: tw.perceptron(sparse.csr_array((3, 2**40)), y), "the limit is"),
        (lambda: tw.perceptron(X, y).predict(X[:, :2]), "rows of 3 features"),
        (lambda: tw.over([X, X]), "sparse data sets cannot be an axis"),
        (lambda: tw.least_squares(X, y), "X is sparse"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_advice_reads_sparse_rows():
    X = sparse.csr_array([[3.0, 0], [0, 1]])
    with pytest.warns(tw.ConvergenceWarning, match="A step of 0.1 is safe"):
        tw.neuron(X, [1, 2], 5)
    with pytest.warns(tw.ConvergenceWarning, match="flat at every row"):
        tw.neuron(X, [0, 0], 0.1, activation=lambda s: np.tanh(s), initial_bias=100)
    with pytest.warns(tw.ConvergenceWarning, match="X reaches 3 "):
        tw.perceptron(X, [0, 1], 1e308, initial_weights=[1e308, 0])
