"""The delta-rule neuron."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from thalweg._algorithms.learning import Table
from thalweg._algorithms.neuron import Neuron, NeuronRun
from thalweg._algorithms.registry import register
from thalweg._arguments import checks, sparse
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Status
from thalweg.reference._driver import Vector, drive
from thalweg.reference._learning import Learner, dot, history_of
from thalweg.reference._neuron_baseline import (
    baseline_passes,
    least_errors,
    total_squares,
    total_weight,
)
from thalweg.reference._neuron_verdicts import activate, answers, rate, squared_errors, verdict
from thalweg.reference._rounding import JITTER
from thalweg.reference._standard import standardiser

Activation = Callable[[float], Sequence[float]]


def delta_rule(
    w: Vector, b: float, x: Vector, target: float, step: float, activation: Activation
) -> tuple[Vector, float, float]:
    """Read one row, and step down its squared error. Also gives the row's sum."""
    total = dot(w, x) + b
    output, slope = activation(total)
    k = step * (target - output) * slope
    return [wj + k * xj for wj, xj in zip(w, x, strict=True)], b + k, total


@standard_floats
def neuron(
    X: Table,
    y: ArrayLike,
    step: float | Literal["auto"] = "auto",
    *,
    activation: Any = "identity",
    rule: Literal["lms", "nlms"] = "lms",
    epsilon: float | None = None,
    tol: float = 1e-12,
    initial_weights: ArrayLike | None = None,
    initial_bias: float = 0.0,
    fit_bias: bool = True,
    max_iterations: int | None = None,
    max_epochs: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    sample_weight: ArrayLike | None = None,
    history: bool | int | Sequence[str] = False,
) -> NeuronRun:
    """`thalweg.neuron` in Python.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.reference.neuron([1, 2], [3, 5], step=0.125, max_epochs=1)
    >>> run.weights, run.bias
    (array([1.34375]), 0.859375)
    """
    problem = Neuron.from_arguments(
        checks, X, y, step, activation, rule, epsilon, tol,
        initial_weights, initial_bias, fit_bias, max_iterations, max_epochs, shuffle, seed,
        sample_weight,
    )  # fmt: skip
    result: NeuronRun = problem.train(history, run)
    problem.check(vars(result), python=True)
    problem.warn(result, chose_budget=max_iterations is not None or max_epochs is not None)
    return result


class FixedStep(Learner):
    """Repeats the rule until a pass leaves the weights where it found them."""

    halvings = 0

    def __init__(self, p: Neuron) -> None:
        super().__init__(p)
        self.p, self.activation = p, partial(activate, p)
        self.began, self.resting_period = self.state, p.rows

    def advance(self, iteration: int) -> Status | None:
        p, (x, target, weight) = self.p, self.next_row()
        w, b, total = delta_rule(self.w, self.b, x, target, rate(p, x) * weight, self.activation)
        if not math.isfinite(total):
            return Status.DIVERGED
        self.w, self.b = w, b if p.fit_bias else self.b
        if iteration % p.rows:
            return None
        began, self.began = self.began, self.state
        moves = [abs(now - then) for now, then in zip(self.began, began, strict=True)]
        return self.after_pass(iteration // p.rows, moves)

    def after_pass(self, passes: int, moves: Vector) -> Status | None:
        slack = max(self.p.tol, JITTER * max(map(abs, self.state)))
        return Status.CONVERGED if all(move <= slack < math.inf for move in moves) else None

    def model(self) -> tuple[Vector, float]:
        """The weights and bias, in the units of the caller's columns."""
        return self.w, self.b


#: A pass that moves the weights by less than this share of the summed gradient has all but settled.
SETTLING = 0.1
#: Shuffled passes never settle. Their noise is what holds a run back once a pass adds this share
#: to what least squares would remove.
NOISY = 0.3
#: A run has arrived when least squares would remove no more than this share of its loss.
ARRIVED = 1e-7
MOST_HALVINGS = 127


class HalvedSteps(FixedStep):
    """`step="auto"`: learns on standardised columns, and halves the step whenever it settles."""

    def __init__(self, given: Neuron) -> None:
        self.given, self.standard = given, standardiser(given.X, given.fit_bias)
        super().__init__(replace(given, X=self.standard.table(given.X)))
        self.w, self.b = self.standard.enter(self.w, self.b)
        self.began, self.interval = self.state, 0
        spread = math.sqrt(max(total_squares(self.p), 0.0) / total_weight(given))
        self.tol = given.tol * (spread if 0 < spread < 1 else 1)
        self.halve, self.halved_at, self.errors, self.lowest = False, 0, math.inf, 0.0

    def advance(self, iteration: int) -> Status | None:
        if self.halve:  # Not until now, so that a run reports a step that it has used.
            self.p.step /= 2
            self.halvings += 1
            self.halve, self.halved_at = False, (iteration - 1) // self.p.rows
        return super().advance(iteration)

    def after_pass(self, passes: int, moves: Vector) -> Status | None:
        p, moved = self.p, max(0.0, *moves)
        pull, errors = summed_gradient(p, self.w, self.b), squared_errors(p, self.w, self.b)
        rose = errors - self.errors > NOISY * abs(errors - self.lowest)
        noisy = p.shuffle and rose and passes >= 2 * self.halved_at
        self.halve = (moved < SETTLING * pull or noisy) and self.halvings < MOST_HALVINGS
        self.errors = errors
        if not math.isfinite(errors):
            return Status.DIVERGED
        if max(moved, pull) <= max(self.tol, JITTER * max(map(abs, self.state))):
            return Status.CONVERGED
        # Least squares waits for as many passes as it costs.
        if passes == baseline_passes(p) or (self.halve and passes > baseline_passes(p)):
            self.lowest, _ = least_errors(self.given, *self.model())
            if abs(errors - self.lowest) <= ARRIVED * errors:
                return Status.CONVERGED
        return None

    def record(self) -> tuple[Any, ...]:
        row, w, b = self.met
        return row, *self.standard.leave(w, b)

    def model(self) -> tuple[Vector, float]:
        return self.standard.leave(self.w, self.b)


def run(given: Neuron, every: int) -> NeuronRun:
    step, epsilon = given.settings(row_norms)
    p = replace(given, step=step, epsilon=epsilon)
    learner = HalvedSteps(p) if given.auto else FixedStep(p)
    ending = drive(learner, p.budget(), every)
    w, b = learner.model()
    status = verdict(p, given.auto, w, b, ending.status, ending.iterations)
    errors, total = squared_errors(p, w, b), total_squares(p)
    fields = {
        "weights": w,
        "bias": b,
        "loss": errors / (2 * total_weight(p)),
        "iterations": ending.iterations,
        "status": status,
        "period": max(ending.period, p.rows) if status is Status.CYCLE else 0,
        "r2": 1.0 if errors == 0 else 1 - errors / total if total > 0 else math.nan,
        "halvings": learner.halvings,
    }
    history = history_of(p, ending, lambda total: activate(p, total)[0]) if every else None
    return given.result(fields, history, row_norms)


register(neuron, Neuron, run_in_python=run)


def summed_gradient(p: Neuron, w: Vector, b: float) -> float:
    """The most that a pass would move a weight or the bias, if every row met these same weights."""
    pulls = [0.0] * (p.features + p.fit_bias)
    for x, error, slope, weight in answers(p, w, b):
        k = rate(p, x) * weight * slope * error
        pulls = [pull + k * xj for pull, xj in zip(pulls, [*x, 1.0], strict=False)]
    return max(0.0, *map(abs, pulls))


def row_norms(stack: Any, standardise: bool, fit_bias: bool) -> list[list[float]]:
    """For each data set, the largest of the rows' sums of squares and their mean."""
    found = []
    for X in [stack] if sparse.is_sparse(stack) else stack:
        largest = mean = 0.0
        for x in (standardiser(X, fit_bias).table(X) if standardise else X).tolist():
            largest, mean = max(largest, dot(x, x)), mean + dot(x, x) / len(X)
        found.append([largest, mean])
    return found
