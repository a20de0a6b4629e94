"""A neuron's answer to each row, and how its last weights are judged from those."""

import math
from collections.abc import Iterator

from thalweg._algorithms.neuron import Neuron
from thalweg._base.status import Status
from thalweg.reference._driver import Vector
from thalweg.reference._learning import dot, initial_state, sample_weights
from thalweg.reference._neuron_baseline import (
    baseline_passes,
    least_errors,
    total_squares,
    total_weight,
)
from thalweg.reference._rounding import JITTER, in_order

#: A loss has exploded at this many times both the initial loss and that of answering zero.
EXPLODED = 1e6
#: How far R² may be below that of least squares in a run that has converged: with a chosen step,
#: and with "auto".
FAR, NEAR = 0.1, 0.002
#: At its budget, an "auto" run must also have no more than this share of its loss left to remove.
REMOVABLE = 0.01
#: The pull along the weakest column is an estimate, so it counts as unnoticed up to this factor.
LEEWAY = 16
#: How far off its place a weight may lie for a run to have converged, as a share of its size.
REACH = 0.01


def verdict(p: Neuron, auto: bool, w: Vector, b: float, status: Status, iterations: int) -> Status:
    """How the run ended, given how its loop did."""
    errors, settled = squared_errors(p, w, b), status is Status.CONVERGED
    if not all(math.isfinite(dot(w, x) + b) for x in p.X.tolist()) or has_exploded(p, errors):
        return Status.DIVERGED
    scale = total if (total := total_squares(p)) > 0 else squared_targets(p)
    if auto and settled and scale > 0 and errors - least_errors(p, w, b)[0] > NEAR * scale:
        return Status.STALLED
    if auto and status is Status.EXHAUSTED and iterations >= p.rows * baseline_passes(p):
        near = errors - least_errors(p, w, b)[0] <= min(REMOVABLE * errors, NEAR * scale)
        return Status.CONVERGED if near else status
    if auto or not settled:
        return status
    if has_stalled(p, w, b):
        return Status.STALLED
    if errors / (2 * total_weight(p)) > 0 and is_flipping(p, w, b):
        return Status.CYCLE
    if p.activation is None and scale > 0:
        lowest, weakest = least_errors(p, w, b)
        if errors - lowest > FAR * scale:
            # Either a slanting valley is too flat for the step, or the rows pull it to and fro.
            activity = in_order(rate(p, x) * weight for x, _, _, weight in answers(p, w, b))
            pull = activity / total_weight(p) * weakest * math.sqrt(errors - lowest)
            return Status.STALLED if pull <= LEEWAY * unnoticed(p, w, b) else Status.CYCLE
    return status


def unnoticed(p: Neuron, w: Vector, b: float) -> float:
    """The most that a pass could move a weight, and still count as settled."""
    return float(max(p.tol, p.rows * JITTER * max(map(abs, [*w, b]))))


def activate(p: Neuron, total: float) -> tuple[float, ...]:
    """The output and its slope."""
    return (total, 1.0) if p.activation is None else p.activation.python(total)


def rate(p: Neuron, x: Vector) -> float:
    """The step size for this row."""
    if p.rule == "lms":
        return float(p.step)
    norm = dot(x, x) + p.fit_bias + p.epsilon
    return p.step / norm if norm > 1e-300 else 0.0


def answers(p: Neuron, w: Vector, b: float) -> Iterator[tuple[Vector, float, float, float]]:
    """Each row, its error, the activation's slope and the row's sample weight."""
    for x, target, weight in zip(p.X.tolist(), p.y.tolist(), sample_weights(p), strict=True):
        output, slope = activate(p, dot(w, x) + b)
        yield x, target - output, slope, weight


def squared_errors(p: Neuron, w: Vector, b: float) -> float:
    return in_order(error * error * weight for _, error, _, weight in answers(p, w, b))


def squared_targets(p: Neuron) -> float:
    rows = zip(p.y.tolist(), sample_weights(p), strict=True)
    return in_order(target * target * weight for target, weight in rows)


def has_exploded(p: Neuron, errors: float) -> bool:
    return not math.isfinite(errors) or (
        errors > EXPLODED * squared_targets(p)
        and errors > EXPLODED * squared_errors(p, *initial_state(p))
    )


def has_stalled(p: Neuron, w: Vector, b: float) -> bool:
    """Whether no row can act on its error, or a weight is far off yet moves too little to see."""
    # With a bias, a weight is free to turn the line about any row, such as the first.
    pivots = [*(p.X[0].tolist() if p.fit_bias else [0.0] * len(w)), 0.0]
    pulls, stiffnesses = [0.0] * len(pivots), [0.0] * len(pivots)
    for x, error, slope, sample_weight in answers(p, w, b):
        gain = rate(p, x) * sample_weight * slope
        for j, (xj, pivot) in enumerate(zip([*x, 1.0], pivots, strict=True)):
            pulls[j] += gain * error * (xj - pivot)
            stiffnesses[j] += gain * slope * (xj - pivot) * (xj - pivot)
    activity = stiffnesses[-1]
    if activity == 0 and squared_errors(p, w, b) > 0:
        return True
    slack = unnoticed(p, w, b)
    targets = squared_targets(p) / total_weight(p)
    for j, weight in enumerate([*w, b] if p.fit_bias else w):
        # The weight that would account for the targets, where that is less than 1.
        natural = targets * activity / stiffnesses[j] if stiffnesses[j] else 1.0
        unit = math.sqrt(natural) if 0 < natural < 1 else 1.0
        pull_at_reach = stiffnesses[j] * (REACH * max(abs(weight), unit))
        if abs(pulls[j]) > pull_at_reach and pull_at_reach <= slack * max(abs(pivots[j]), 1):
            return True
    return False


def is_flipping(p: Neuron, w: Vector, b: float) -> bool:
    """Whether updates remove twice their error on average, and so throw it from side to side."""
    gain = 0.0
    for x, _, slope, weight in answers(p, w, b):
        gain += rate(p, x) * weight * slope * slope * (dot(x, x) + p.fit_bias)
    return gain >= (2 - 1e-9) * p.rows
