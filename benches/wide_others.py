"""The wide set's other public calls: least squares, calculus, the estimators and the command."""

from functools import partial

import data
import numpy as np
import scipy.optimize
import thalweg as tw
from peers import functions
from race import Side, close, same
from table_calls import in_sklearn
from thalweg.sklearn import NeuronRegressor, Perceptron
from wide_runs import case

MODEL = ("weights", "bias")


def model_of(result):
    return {name: getattr(result, name) for name in MODEL}


def least_squares(rows, features, degree):
    X, y = data.regression(rows, features)
    few = min(rows, 200)
    small = tw.least_squares(X[:few], y[:few], degree=degree)

    def in_numpy():
        powers = np.vander(X[:, 0], degree + 1, increasing=True) if degree > 1 else None
        solution = np.linalg.lstsq(np.c_[np.ones(rows), X] if powers is None else powers, y)[0]
        return {"bias": solution[0], "weights": solution[1:]}

    return {
        "ours": lambda: tw.least_squares(X, y, degree=degree),
        "NumPy": Side(in_numpy, partial(same, within=1e-6)),
        "reference": Side(
            lambda: tw.reference.least_squares(X[:few], y[:few], degree=degree),
            lambda theirs, _: close(model_of(theirs), small),
            rows / few,
            "scaled" * (few < rows),
        ),
    }


def prediction(rows, features):
    X, y = data.regression(rows, features)
    run = tw.neuron(X, y, max_epochs=1)
    return {
        "ours": lambda: {"y": run.predict(X)},
        "NumPy": Side(lambda: {"y": X @ run.weights + run.bias}, close),
    }


def hessian(points):
    f = tw.Function(functions.VALLEY.source.replace("a", "1"))
    x, y = np.random.default_rng(0).normal(size=(2, points))

    def in_numpy():
        entries = [2 - 40 * y + 120 * x * x, -40 * x, -40 * x, np.full(points, 20.0)]
        return {"hessian": np.stack(entries, axis=-1)}

    return {"ours": lambda: {"hessian": f.hessian(x, y)}, "NumPy": Side(in_numpy, close)}


def critical_points(n):
    f = tw.Function(lambda v: np.sum(v**4 - 2 * v**2), n)
    starts = np.stack(np.meshgrid(*[np.linspace(-2, 2, 10)] * n), axis=-1).reshape(-1, n)

    def newton(start):
        return scipy.optimize.root(
            lambda v: (4 * v**3 - 4 * v, np.diag(12 * v**2 - 4)), start, jac=True, tol=1e-12
        )

    def distinct(points):
        return {"x": np.unique(np.round(points, 8) + 0.0, axis=0)}

    return {
        "ours": lambda: distinct([p.x for p in tw.critical_points(f, [(-2, 2)] * n)]),
        "SciPy": Side(
            lambda: distinct([found.x for found in map(newton, starts) if found.success]),
            note="`root` from ten starts a side",
        ),
    }


def estimator(rows, features, classes, epochs=20):
    """No classes stands for regression."""
    name, kind, step = (
        ("perceptron", Perceptron, 1) if classes else ("neuron", NeuronRegressor, 1e-5)
    )
    X, y = data.classes(rows, features, classes) if classes else data.regression(rows, features)
    targets = [y == label for label in range(classes == 2, classes)] or [y]
    few = min(rows, 100)
    scale = rows * len(targets) / few
    small = getattr(tw, name)(X[:few], targets[0][:few], step, max_epochs=epochs)

    def ours():
        model = kind(step, max_epochs=epochs).fit(X, y)
        return {"weights": model.coef_, "bias": model.intercept_}

    learn = getattr(tw.reference, name)
    return {
        "ours": ours,
        # The least of biases makes scikit-learn break the first tie our way.
        "scikit-learn": Side(in_sklearn(name, X, y, step, epochs, 1e-300), close),
        "reference": Side(
            lambda: learn(X[:few], targets[0][:few], step, max_epochs=epochs),
            lambda theirs, _: same(model_of(theirs), small),
            scale,
            "scaled" * (scale > 1),
        ),
    }


def cases(group, title, build, peers, *sizes):
    return [case(group, title.format(*size), partial(build, *size), peers) for size in sizes]


ROWS = [
    *cases(
        "Least squares",
        "{:,} rows by {}, degree {}",
        least_squares,
        ["NumPy", "reference"],
        *[(8, 1, 1), (10**5, 1, 10), (10**5, 7, 1)],
    ),
    # With this many features the reference's time is not in proportion to the rows.
    *cases("Least squares", "{:,} rows by {}", least_squares, ["NumPy"], (10**4, 50, 1)),
    *cases("Other calls", "predict, {:,} rows by {}", prediction, ["NumPy"], (5, 3), (10**5, 50)),
    *cases("Other calls", "hessian, {:,} points", hessian, ["NumPy"], (3,), (10**6,)),
    *cases("Other calls", "critical points in {}D", critical_points, ["SciPy"], (1,), (3,)),
    *cases(
        "Estimators",
        "perceptron, {:,} rows by {}, {} classes",
        estimator,
        ["scikit-learn", "reference"],
        *[(20, 3, 2), (10**5, 17, 2), (150, 4, 3), (2000, 64, 10), (5000, 784, 10)],
    ),
    *cases(
        "Estimators",
        "neuron, {:,} rows by {}",
        estimator,
        ["scikit-learn", "reference"],
        *[(20, 3, 0), (10**5, 17, 0)],
    ),
]
