"""The delta-rule neuron."""

import math
from collections.abc import Iterator
from typing import Any, Literal

from numpy.typing import ArrayLike

from thalweg import _gate
from thalweg._history import spacing
from thalweg._neuron import Neuron, NeuronRun
from thalweg._status import Status
from thalweg.reference._learning import (
    CycleWatch,
    Vector,
    dot,
    history_of,
    initial_state,
    reading_order,
)
from thalweg.reference._recorder import Recorder
from thalweg.reference._tolerances import JITTER, reach

#: A loss has exploded at this many times both the initial loss and that of answering zero.
EXPLODED = 1e6


def neuron(
    X: ArrayLike,
    y: ArrayLike,
    step: float | Literal["auto"] = "auto",
    *,
    activation: Any = "identity",
    rule: Literal["lms", "nlms"] = "lms",
    tol: float = 1e-12,
    initial_weights: ArrayLike | None = None,
    initial_bias: float = 0.0,
    fit_bias: bool = True,
    max_iterations: int | None = None,
    max_epochs: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    history: bool | int = False,
) -> NeuronRun:
    """`thalweg.neuron` in Python.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.reference.neuron([1, 2], [3, 5], step=0.125, max_epochs=1)
    >>> run.weights, run.bias
    (array([1.34375]), 0.859375)
    """
    problem = pose(
        _gate, X, y, step, activation, rule, tol,
        initial_weights, initial_bias, fit_bias, max_iterations, max_epochs, shuffle, seed,
    )  # fmt: skip
    result = run(problem, spacing(history))
    problem.warn(result, chose_budget=max_iterations is not None or max_epochs is not None)
    return result


def pose(gate: Any, *arguments: Any) -> Neuron:
    def largest_norms(stack: _gate.Floats) -> list[float]:
        return [max(dot(x, x) for x in X.tolist()) for X in stack]

    return Neuron.pose(gate, *arguments, largest_norms=largest_norms)


def run(p: Neuron, every: int) -> NeuronRun:
    X, y, n, budget = p.X.tolist(), p.y.tolist(), p.rows, p.budget()
    w, b = initial_state(p)
    rows, recorder, watch = reading_order(p), Recorder(every), CycleWatch([*w, b])
    iteration, status, began = 0, Status.EXHAUSTED, [*w, b]

    while iteration < budget:
        row = next(rows)
        x = X[row]
        total = dot(w, x) + b
        output, slope = activate(p, total)
        iteration += 1
        recorder.add(iteration, row, w, b, total, output)
        if not math.isfinite(total):
            status = Status.DIVERGED
            break
        k = rate(p, x) * (y[row] - output) * slope
        w = [wj + k * xj for wj, xj in zip(w, x, strict=True)]
        if p.fit_bias:
            b += k

        if iteration % n == 0:
            state = [*w, b]
            slack = max(p.tol, JITTER * max(map(abs, state)))
            if not p.shuffle:
                watch.observe(state)
            if watch.period == 1 or all(
                abs(now - then) <= slack < math.inf for now, then in zip(state, began, strict=True)
            ):
                status = Status.CONVERGED
                break
            if watch.period:
                status, lap = Status.CYCLE, watch.lap * n
                iteration += lap * recorder.laps_to_skip(iteration, budget, lap)
            began = state

    errors = squared_errors(p, w, b)
    if not all(math.isfinite(dot(w, x) + b) for x in X) or has_exploded(p, errors):
        status = Status.DIVERGED
    elif status is Status.CONVERGED and has_stalled(p, w, b):
        status = Status.STALLED
    period = watch.period * n if status is Status.CYCLE else 0
    return p.result((w, b, errors / (2 * n), iteration, status, period), history_of(p, recorder))


def activate(p: Neuron, total: float) -> tuple[float, ...]:
    """The output and its slope."""
    return (total, 1.0) if p.activation is None else p.activation.python(total)


def rate(p: Neuron, x: Vector) -> float:
    """The step size for this row."""
    if p.rule == "lms":
        return float(p.step)
    norm = dot(x, x) + p.fit_bias
    return p.step / norm if norm > 1e-300 else 0.0


def answers(p: Neuron, w: Vector, b: float) -> Iterator[tuple[Vector, float, float]]:
    """Each row, its error and the activation's slope."""
    for x, target in zip(p.X.tolist(), p.y.tolist(), strict=True):
        output, slope = activate(p, dot(w, x) + b)
        yield x, target - output, slope


def squared_errors(p: Neuron, w: Vector, b: float) -> float:
    total = 0.0
    for _, error, _ in answers(p, w, b):
        total += error * error
    return total


def has_exploded(p: Neuron, errors: float) -> bool:
    targets = 0.0
    for target in p.y.tolist():
        targets += target * target
    return not math.isfinite(errors) or (
        errors > EXPLODED * targets and errors > EXPLODED * squared_errors(p, *initial_state(p))
    )


def has_stalled(p: Neuron, w: Vector, b: float) -> bool:
    """Whether some weight belongs out of reach, yet moves too little for the test to notice."""
    # With a bias, a weight is free to turn the line about any row, such as the first.
    pivots = [*p.X[0].tolist(), 0.0] if p.fit_bias else [0.0] * len(w)
    pulls, stiffnesses = [0.0] * len(pivots), [0.0] * len(pivots)
    for x, error, slope in answers(p, w, b):
        gain = rate(p, x) * slope
        for j, (xj, pivot) in enumerate(zip([*x, 1.0], pivots, strict=False)):
            pulls[j] += gain * error * (xj - pivot)
            stiffnesses[j] += gain * slope * (xj - pivot) * (xj - pivot)
    unnoticed = max(p.tol, p.rows * JITTER * max(map(abs, [*w, b])))
    for weight, pivot, pull, stiffness in zip([*w, b], pivots, pulls, stiffnesses, strict=False):
        pull_at_reach = stiffness * reach(weight)
        if abs(pull) > pull_at_reach and pull_at_reach <= unnoticed * max(abs(pivot), 1.0):
            return True
    return False
