"""What a neuron's squared errors are held against: the targets' own spread, and least squares."""

import math

from thalweg._algorithms.neuron import Neuron
from thalweg.reference._driver import Vector
from thalweg.reference._learning import dot, sample_weights
from thalweg.reference._rounding import INHERITED, in_order
from thalweg.reference._sparse_baseline import products, project


def total_weight(p: Neuron) -> float:
    return in_order(sample_weights(p))


def baseline_passes(p: Neuron) -> int:
    """About how many passes least squares costs."""
    return min(p.features, 100) if p.is_sparse else p.features


def total_squares(p: Neuron) -> float:
    """The denominator of R²: the targets' squares about their mean, or 0 if the bias is fixed."""
    y, weights = p.y.tolist(), sample_weights(p)
    if not p.fit_bias:
        return dot(products(y, y), weights)
    first = next(target for target, weight in zip(y, weights, strict=True) if weight)
    y = [target - first for target in y]
    total = dot(y, weights)
    return dot(products(y, y), weights) - total * (total / total_weight(p))


def least_errors(p: Neuron, w: Vector, b: float) -> tuple[float, float]:
    """The least squared errors, and the length of the weakest column: modified Gram-Schmidt.

    With an activation, the fit is of the neuron made linear about `w` and `b`.
    """
    X, y = p.X.tolist(), p.y.tolist()
    errors, slopes = [target - (y[0] if p.fit_bias else b) for target in y], [1.0] * p.rows
    if p.activation is not None:
        answers = [p.activation.python(dot(w, x) + b) for x in X]
        errors = [target - output for target, (output, _) in zip(y, answers, strict=True)]
        slopes = [slope for _, slope in answers]
        if not any(slopes):  # That is no evidence that any error must remain.
            return 0.0, 0.0

    # Weighted least squares is plain least squares on rows scaled by the roots of their weights.
    roots = [*map(math.sqrt, sample_weights(p))]
    slopes, errors = products(slopes, roots), products(errors, roots)
    if p.is_sparse:
        return project(p, slopes, errors)

    columns = [([1.0] * p.rows, 0.0)] * p.fit_bias
    columns += [(cells, cells[0] if p.fit_bias else 0.0) for cells in p.X.T.tolist()]
    basis: list[Vector] = []
    weakest = math.inf
    for cells, origin in columns:
        pairs = list(zip(slopes, cells, strict=True))
        largest = max(0.0, *(abs(slope * cell) for slope, cell in pairs))
        if largest == 0 or len(basis) == p.rows:
            continue
        column = [slope * (cell - origin) / largest for slope, cell in pairs]
        for unit in basis:
            column = _without(column, unit)
        # A column is known only to the rounding of its magnitude.
        length = math.sqrt(dot(column, column))
        if length > INHERITED * math.sqrt(p.rows * (len(basis) + 1)):
            basis.append([cell / length for cell in column])
            errors, weakest = _without(errors, basis[-1]), min(weakest, length * largest)
    return dot(errors, errors), weakest


def _without(vector: Vector, unit: Vector) -> Vector:
    along = dot(vector, unit)
    return [cell - along * part for cell, part in zip(vector, unit, strict=True)]
