"""The single calls of the speed table."""

import itertools
import subprocess
import sys
from functools import partial

import data
import jax
import numba
import numexpr
import numpy as np
import padasip
import scipy.stats
import thalweg as tw
from peers import functions, in_jax, learners, line, quartic
from race import INSTALLED, THREADS, Row, Side, close, named, same, whole_budget
from sklearn import linear_model


def long_descent():
    run = 5.0, 1e-7, 10**6
    ours = partial(tw.descend, tw.Function(quartic.FORMULA), *run[:2], max_iterations=run[2])
    whole_budget(ours())
    return {
        "ours": ours,
        "plain Python": Side(named(quartic.FIELDS, quartic.descend, *run)),
        "plain Numba": Side(named(quartic.FIELDS, quartic.single, *run)),
    }


def in_sklearn(name, X, y, step, max_epochs, initial_bias=0.0):
    settings = {"eta0": step, "max_iter": max_epochs, "shuffle": False, "tol": None}

    runs = len(np.unique(y)) if name == "perceptron" else 1
    runs = runs if runs > 2 else 1

    def call():
        if name == "perceptron":
            model = linear_model.Perceptron(n_jobs=min(runs, THREADS), **settings)
        else:
            model = linear_model.SGDRegressor(penalty=None, learning_rate="constant", **settings)
        model.fit(X, y, intercept_init=[initial_bias] * runs)
        return {"weights": model.coef_, "bias": model.intercept_}

    return call


def learner(name, rows, features, epochs):
    X, y = data.FOR[name](rows, features)
    given = {"X": X, "y": y, "step": 1.0 if name == "perceptron" else 1e-5, "max_epochs": epochs}
    ours = partial(getattr(tw, name), **given)
    whole_budget(ours())
    check, note = (same, "") if features <= learners.IN_ORDER else (close, "fastmath")
    return {
        "ours": ours,
        "plain Numba": Side(learners.in_numba(name, **given), check, note=note),
        "scikit-learn": Side(in_sklearn(name, **given), close),
    }


def first_answer():
    """Each call has a coefficient of its own, so no cache has seen its function."""

    def fresh(solve):
        coefficients = (20 + 1e-9 * n for n in itertools.count())
        return lambda: solve(next(coefficients))

    def ours(c):
        return tw.descend(f"x^4 - 5*x^3 - 3*x^2 + {c!r}*x - 2", 5, 0.001)

    def in_numba(c):
        @numba.njit
        def descend(x, step):
            for iterations in range(1, 10**6):  # noqa: B007
                old, x = x, x - step * (4 * x**3 - 15 * x**2 - 6 * x + c)
                if abs(x - old) <= 1e-12:
                    break
            return x, iterations

        return dict(zip(("x", "iterations"), descend(5.0, 0.001), strict=True))

    def with_jax(c):
        run = in_jax.descent(lambda x: x**4 - 5 * x**3 - 3 * x**2 + c * x - 2, 10**6)
        return jax.block_until_ready(jax.jit(run)(5.0, 0.001))

    return {
        "ours": fresh(ours),
        "plain Numba": Side(fresh(in_numba), close),
        "JAX": Side(fresh(with_jax), partial(close, fields=("x", "value", "iterations"))),
    }


def short_descent(f):
    return {
        "ours": lambda: tw.descend(f, 5, 0.001),
        "plain Python": Side(named(quartic.FIELDS, quartic.descend, 5.0, 0.001, 10**6)),
    }


def five_rows():
    X = np.array([[0.03, 0.08], [0.14, 0.36], [0.4, 0.17], [0.53, 0.67], [0.67, 0.69]])
    y = np.array([1, 1, 1, 0, 0])
    return {
        "ours": lambda: tw.perceptron(X, y, 0.2, initial_bias=0.5, max_epochs=4),
        "scikit-learn": Side(in_sklearn("perceptron", X, y, 0.2, 4, 0.5)),
    }


def tracking():
    X, y = data.regression(100_000, 8)

    def peer():
        columns = padasip.filters.FilterLMS(8, mu=0.01, w="zeros").run(y, X)
        return dict(zip(("output", "error", "weights"), columns, strict=True))

    return {
        "ours": lambda: tw.neuron(X, y, 0.01, fit_bias=False, max_epochs=1, history=True),
        "padasip": Side(peer, lambda theirs, ours: close(theirs, ours.history)),
    }


def straight_line():
    X, y = data.regression(10**7, 1)
    x, fields = X.ravel(), ("weights", "bias", "r2")

    def linregress():
        fit = scipy.stats.linregress(x, y)
        return fit.slope, fit.intercept, fit.rvalue**2

    return {
        "ours": lambda: tw.least_squares(x, y),
        "NumPy polyfit": Side(named(fields[:2], np.polyfit, x, y, 1), close),
        "SciPy linregress": Side(named(fields, linregress), close),
        "plain Numba": Side(named(fields, line.fit, x, y), close, note="no extra precision"),
    }


def on_points(source, in_numpy, steps):
    """`steps` are numexpr's: each result is named, so that later ones can share it."""
    f = tw.Function(source)
    points = np.random.default_rng(0).uniform(-3, 3, (len(f.variables), 10**6))
    numexpr.set_num_threads(THREADS)

    def in_numexpr():
        known = dict(zip(f.variables, points, strict=True))
        for name, expression in steps.items():
            known[name] = numexpr.evaluate(expression, known)
        return [known[name] for name in ("f", *(f"d{v}" for v in f.variables))]

    def check(theirs, ours):
        close({"f": theirs[0], "gradient": np.transpose(theirs[1:])}, ours)

    return {
        "ours": lambda: {"f": f(*points), "gradient": f.gradient(*points)},
        "NumPy": Side(partial(in_numpy, *points), check),
        "numexpr": Side(in_numexpr, check),
    }


def quartic_points():
    def horner(x):
        return (((x - 5) * x - 3) * x + 20) * x - 2, ((4 * x - 15) * x - 6) * x + 20

    steps = {"f": "(((x - 5)*x - 3)*x + 20)*x - 2", "dx": "((4*x - 15)*x - 6)*x + 20"}
    return on_points(quartic.FORMULA, horner, steps)


def elementary_points():
    def in_numpy(x, y):
        square, u, v = x * x + y * y, 3 * x, 2 * y
        bell = np.exp(-square)
        pull = 2 * bell + 0.2
        value = np.sin(u) + np.cos(v) + 0.1 * square - bell
        return value, pull * x + 3 * np.cos(u), pull * y - 2 * np.sin(v)

    steps = {
        "bell": "exp(-x*x - y*y)",
        "f": "sin(3*x) + cos(2*y) + 0.1*(x*x + y*y) - bell",
        "dx": "(2*bell + 0.2)*x + 3*cos(3*x)",
        "dy": "(2*bell + 0.2)*y - 2*sin(2*y)",
    }
    return on_points(functions.RIPPLE.source, in_numpy, steps)


def importing():
    def importer(module):
        command = [sys.executable, "-c", f"import {module}"]
        return lambda: {"exit": subprocess.check_call(command, env=INSTALLED)}

    return {"ours": importer("thalweg"), "import numpy": Side(importer("numpy"))}


ROWS = [
    Row(
        "call_long_descent",
        "One descent on the quartic, 10⁶ iterations",
        long_descent,
        {"plain Python": 30, "plain Numba": 0.9},
    ),
    *(
        Row(
            f"call_{name}_{features:03}_features",
            f"One {name}, {rows:,} rows by {features}, {epochs:,} passes",
            partial(learner, name, rows, features, epochs),
            {"plain Numba": 0.9, "scikit-learn": 3 if features > 2 else None},
        )
        for name in ("neuron", "perceptron")
        for rows, features, epochs in [
            (1000, 1, 1000),
            (1000, 2, 1000),
            (5000, 32, 100),
            (5000, 256, 100),
        ]
    ),
    Row(
        "call_first_answer",
        "From a new formula to the first answer",
        first_answer,
        {"plain Numba": 200, "JAX": 200},
    ),
    Row(
        "call_short_descent_function",
        "446 iterations, whole call, from a `Function`",
        lambda: short_descent(tw.Function(quartic.FORMULA)),
        {"plain Python": 10},
    ),
    Row(
        "call_short_descent_lambda",
        "446 iterations, whole call, from a lambda",
        lambda: short_descent(lambda x: x**4 - 5 * x**3 - 3 * x**2 + 20 * x - 2),
        {"plain Python": 2},
    ),
    Row(
        "call_five_rows",
        "Five-row perceptron, whole call (we stop at a clean pass, after 17 rows of 20)",
        five_rows,
        {"scikit-learn": 30},
    ),
    Row("call_tracking", "Tracking, 10⁵ rows by 8, with history", tracking, {"padasip": 50}),
    Row(
        "call_line",
        "Least-squares line, 10⁷ points",
        straight_line,
        {"NumPy polyfit": None, "SciPy linregress": 5, "plain Numba": None},
    ),
    Row(
        "call_points_quartic",
        "Quartic and its gradient, 10⁶ points",
        quartic_points,
        {"NumPy": 2, "numexpr": 2},
    ),
    Row(
        "call_points_elementary",
        "exp, sin and cos with gradient, 10⁶ points",
        elementary_points,
        {"NumPy": 2, "numexpr": 2},
    ),
    Row(
        "call_import",
        "`import thalweg` in a new process",
        importing,
        {"import numpy": 1 / 1.5},
    ),
]
