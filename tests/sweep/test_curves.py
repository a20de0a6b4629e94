"""Snapshots so close together that they are written in bulk, unless one needs a verdict."""

import numpy as np
import pytest
import thalweg as tw
from support import assert_same_fields
from thalweg import Status, measures, streams

RUNS = 75
ENDING = ("x", "status", "iterations", "period")
DESCENT = (*ENDING, "value", "gradient_norm")


def each(*values):
    """The values in turn, a few runs at a time."""
    return tw.over(np.resize(np.repeat(values, 3), RUNS), "run")


NOISY = {"parameters": {"z": streams.normal()}, "seed": tw.over(range(RUNS), "run")}
ROWS = {"parameters": {"z": streams.rows(np.array([0.5, -1, 2, 0.25, 1]))}}
SETTLED = {"measures": {"late": measures.mean("x", after=4)}}
#: The algorithm, its function and start, its other arguments, and the statuses that it must show.
CASES = {
    "noise": (
        tw.descend, "(x - z)^2 + (y - x)^2", (0, 3),
        {"step": each(0.1, 0.01, 0.45, 3), **NOISY}, {Status.DIVERGED},
    ),
    "a value that is lost and found": (
        tw.descend, "(x - z)^2 + where(z > 2, log(-z), 0)", 1,
        {"step": each(0.1, 0.3), **NOISY}, {Status.DIVERGED},
    ),
    "rows and momentum": (
        tw.descend, "abs(x - z) + y^2", (4, 1),
        {"step": each(0.01, 0.3, 4), "rule": tw.rules.momentum(0.5), **ROWS}, {Status.DIVERGED},
    ),
    "cycles and runaways": (
        tw.descend, "x^2", 1,
        {"step": each(0.001, 0.3, 1, 1.05, 9)}, {Status.CONVERGED, Status.CYCLE, Status.DIVERGED},
    ),
    "squares that underflow and overflow": (
        tw.descend, "x^2 + y^2 + 1", (each(1, 1e-170, 1e154), 0),
        {"step": 0.01, "tol": 0}, set(),
    ),
    "measured runs at rest": (
        tw.iterate, "r*x*(1 - x)", 0.3,
        {"parameters": {"r": each(2, 2.9, 2.918, 3.2, 3.9, 4.2)}, **SETTLED},
        {Status.CONVERGED, Status.CYCLE, Status.DIVERGED},
    ),
    "a spike down a delay line": (
        tw.iterate, lambda x, z: np.concatenate([[np.where(z > 2.4, 1e31, z)], x[:-1]]),
        np.zeros(40), NOISY, {Status.DIVERGED},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_snapshots_are_the_runs_that_end_there(backend, case):
    algorithm, f, start, call, statuses = CASES[case]
    fields = (*(DESCENT if algorithm is tw.descend else ENDING), *call.get("measures", ()))
    call = {**call, "fields": fields}
    grid = tw.sweep(algorithm, f, start, max_iterations=tw.over(range(300), "budget"), **call)
    for budget in (*range(0, 300, 7), 15, 16, 17, 127, 128, 129, 143, 144, 145, 256, 297, 299):
        alone = tw.sweep(algorithm, f, start, max_iterations=budget, **call)
        place = tuple(budget if dim == "budget" else slice(None) for dim in grid.dims)
        assert_same_fields(grid[place], alone, fields)
    assert set(grid.status.flat) >= {Status.EXHAUSTED, *statuses}


def test_the_mean_curve_of_a_noisy_descent_has_its_closed_form():
    ensemble = tw.sweep(
        tw.descend, "(x - z)^2/2", 3, 0.1, parameters={"z": streams.normal()},
        max_iterations=tw.over(steps := np.arange(1, 60)), seed=tw.over(range(20_000)),
        average="seed",
    )  # fmt: skip
    # The value is taken at the draw that has just moved x.
    before = 9 * 0.81 ** (steps - 1) + (1 - 0.81 ** (steps - 1)) / 19
    np.testing.assert_allclose(ensemble.mean("value"), 0.81 * (before + 1) / 2, rtol=0.04)


@pytest.mark.parametrize("budgets", [range(70), [50, 3, 3, 0, 17, 16, 49, 32], range(5)])
@pytest.mark.parametrize("runs", [1, 75])
def test_the_snapshots_of_a_noisy_map_are_those_of_runs_that_end_there(backend, budgets, runs):
    """Runs stop, fly off and spike at different times, so their neighbours fall out of step."""
    update = {"x": "a*x + z + where(abs(z) > 2.5, 1e31, 0)", "y": "x"}
    gains = tw.over(np.resize([0.5, 0, 2.5, -1], runs), "run")
    call = {
        "parameters": {"z": streams.normal(), "a": gains},
        "measures": {"late": measures.mean("a*y", after=4), "top": measures.max("x")},
        "until": "z > 2 and z < 2.1", "seed": tw.over(range(runs), "run"),
        "fields": ("x", "status", "iterations", "period", "late", "top"),
    }  # fmt: skip
    grid = tw.sweep(tw.iterate, update, (1, 1e7), max_iterations=tw.over(budgets), **call)
    for place, budget in enumerate(budgets):
        alone = tw.sweep(tw.iterate, update, (1, 1e7), max_iterations=budget, **call)
        assert_same_fields(grid[place], alone, call["fields"])
    slow = tw.sweep(tw.reference.iterate, update, (1, 1e7), max_iterations=budget, **call)
    assert_same_fields(alone, slow, call["fields"])
    if runs > 1 and budget > 16:
        assert set(grid.status.flat) == {Status.DIVERGED, Status.EXHAUSTED, Status.STOPPED}


def test_the_mean_curve_of_a_noisy_map_has_its_closed_form():
    ensemble = tw.sweep(
        tw.iterate, "0.9*x + z", 10, parameters={"z": streams.normal()}, fields="x",
        max_iterations=tw.over(steps := np.arange(60)), seed=tw.over(range(20_000)), average="seed",
    )  # fmt: skip
    spread = np.sqrt((1 - 0.81**steps) / 0.19)
    np.testing.assert_allclose(ensemble.mean("x"), 10 * 0.9**steps, atol=4 * spread.max() / 141)
    np.testing.assert_allclose(ensemble.std("x"), spread, rtol=0.02)
