"""The perceptron."""

import math
from collections.abc import Sequence

from numpy.typing import ArrayLike

from thalweg._algorithms.learning import Table
from thalweg._algorithms.perceptron import Keep, Perceptron, PerceptronRun
from thalweg._algorithms.registry import register
from thalweg._arguments import checks
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Status
from thalweg.reference._driver import Vector, drive
from thalweg.reference._learning import Learner, dot, history_of, sample_weights
from thalweg.reference._rounding import in_order


def perceptron_rule(
    w: Vector, b: float, x: Vector, target: float, step: float, threshold: float
) -> tuple[Vector, float, float]:
    """Read one row, and move the separator if it is wrong. Also gives the row's sum."""
    total = dot(w, x) + b
    output = 1 if total >= threshold else 0
    if output != target:
        k = step * (target - output)
        w, b = [wj + k * xj for wj, xj in zip(w, x, strict=True)], b + k
    return w, b, total


@standard_floats
def perceptron(
    X: Table,
    y: ArrayLike,
    step: float = 1.0,
    *,
    threshold: float = 0.0,
    margin: float = 0.0,
    keep: Keep = "last",
    classes: ArrayLike | None = None,
    initial_weights: ArrayLike | None = None,
    initial_bias: float = 0.0,
    fit_bias: bool = True,
    max_iterations: int | None = None,
    max_epochs: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    sample_weight: ArrayLike | None = None,
    history: bool | int | Sequence[str] = False,
) -> PerceptronRun:
    """`thalweg.perceptron` in Python.

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.reference.perceptron([0, 2], [-1, 1]).weights
    array([2.])
    """
    problem = Perceptron.from_arguments(
        checks, X, y, step, threshold, margin, keep, classes,
        initial_weights, initial_bias, fit_bias, max_iterations, max_epochs, shuffle, seed,
        sample_weight,
    )  # fmt: skip
    result: PerceptronRun = problem.train(history, run)
    problem.warn(result, chose_budget=max_iterations is not None or max_epochs is not None)
    return result


class Classifying(Learner):
    """Repeats the rule until every row is right. The one total is the number of updates."""

    def __init__(self, p: Perceptron) -> None:
        super().__init__(p)
        self.p, self.keeper = p, Keeper(p, self.X, self.y, self.w, self.b)
        self.totals, self.right_in_a_row, self.all_right = [0], 0, False
        if p.keep == "average":  # It changes even while the weights do not.
            self.interval = 0

    def advance(self, iteration: int) -> Status | None:
        p, (x, target, weight) = self.p, self.next_row()
        step = p.step * weight
        if p.keep == "best":
            self.keeper.before_row((iteration - 1) % p.rows, self.w, self.b)
        # With a margin, the threshold moves against the row's own class.
        threshold = p.threshold + p.margin if target else p.threshold - p.margin
        w, b, total = perceptron_rule(self.w, self.b, x, target, step, threshold)
        if not math.isfinite(total):
            return Status.DIVERGED
        if w is self.w or weight == 0:
            self.right_in_a_row += 1
        else:
            self.w, self.b = w, b if p.fit_bias else self.b
            self.totals, self.right_in_a_row = [self.totals[0] + 1], 0
            self.keeper.on_update(iteration - 1, step if target else -step, x)

        # Under shuffling only a whole pass is sure to hold every row.
        self.all_right = self.right_in_a_row >= p.rows + (iteration % p.rows if p.shuffle else 0)
        return Status.CONVERGED if self.all_right and p.keep != "average" else None


def run(p: Perceptron, every: int) -> PerceptronRun:
    learner = Classifying(p)
    ending = drive(learner, p.budget(), every)
    w, b, status = learner.w, learner.b, Status.CONVERGED if learner.all_right else ending.status
    if status is not Status.DIVERGED and ending.iterations:
        w, b = learner.keeper.answer(ending.iterations, w, b)
    accuracy = learner.keeper.accuracy(w, b)
    if math.isnan(accuracy):
        status = Status.DIVERGED

    def output(total: float) -> float:
        return total >= p.threshold if math.isfinite(total) else math.nan

    fields = {
        "weights": w,
        "bias": b,
        "accuracy": accuracy,
        "iterations": ending.iterations,
        "updates": learner.totals[0],
        "status": status,
        "period": ending.period if status is Status.CYCLE else 0,
    }
    return p.result(fields, history_of(p, ending, output) if every else None)


register(perceptron, Perceptron, run_in_python=run)


class Keeper:
    """Follows a run, to give the weights that `keep` asks for."""

    def __init__(self, p: Perceptron, X: list[Vector], y: Vector, w: Vector, b: float) -> None:
        self.p, self.X, self.y = p, X, y
        # Scoring after every row would make a long pass quadratic.
        self.stride = max(1, p.rows // max(8, 2**20 // p.rows))
        self.scored: Vector | None = None
        self.best, self.record = (w, b), -1.0
        self.lagged = [0.0] * (len(w) + 1)

    def accuracy(self, w: Vector, b: float) -> float:
        sums = [dot(w, x) + b for x in self.X]
        rows = zip(sums, self.y, weights := sample_weights(self.p), strict=True)
        right = in_order(weight for s, t, weight in rows if (s >= self.p.threshold) == t)
        return right / in_order(weights) if all(map(math.isfinite, sums)) else math.nan

    def before_row(self, row: int, w: Vector, b: float) -> None:
        if row % self.stride == 0 and w is not self.scored:
            self.scored, accuracy = w, self.accuracy(w, b)
            if accuracy > self.record:
                self.best, self.record = (w, b), accuracy

    def on_update(self, rows_before: int, k: float, x: Vector) -> None:
        # An update is missing from the weights of every row before it.
        if self.p.keep == "average":
            for j, xj in enumerate([*x, 1.0] if self.p.fit_bias else x):
                self.lagged[j] += rows_before * k * xj

    def answer(self, iterations: int, w: Vector, b: float) -> tuple[Vector, float]:
        if self.p.keep == "average":
            *w, b = (v - lag / iterations for v, lag in zip([*w, b], self.lagged, strict=True))
        elif self.record >= 0 and not self.accuracy(w, b) >= self.record:
            return self.best
        return w, b
