"""Columns centred and scaled, and weights to and from those units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg._arguments.sparse import SparseRows
from thalweg.reference._driver import Vector
from thalweg.reference._learning import dot
from thalweg.reference._rounding import INHERITED, in_order


class Standardiser:
    """Each column of so many `rows` is all its cells or, if it is not to be `centred`, some."""

    def __init__(self, columns: Iterable[Sequence[float]], rows: int, centred: bool) -> None:
        self.centres: Vector = []
        self.scales: Vector = []
        for column in columns:
            offsets = in_order(cell - column[0] for cell in column)
            centre = column[0] + offsets / rows if centred else 0.0
            # Dividing by the largest keeps the squares in range.
            largest = max(abs(cell - centre) for cell in column)
            # A column that is constant but for rounding must not be magnified.
            scale = max(abs(centre), 1.0)
            if largest > max(INHERITED * abs(centre), 1e-300):
                shares = [(cell - centre) / largest for cell in column]
                squares = in_order(share * share for share in shares)
                scale = largest * math.sqrt(squares / rows)
            self.centres.append(centre)
            self.scales.append(scale)

    def table(self, X: Any) -> Any:
        """`X` in standard units."""
        with np.errstate(all="ignore"):
            if isinstance(X, SparseRows):
                return replace(X, values=X.values / np.take(self.scales, X.columns))
            return (X - self.centres) / self.scales

    def enter(self, w: Vector, b: float) -> tuple[Vector, float]:
        """The weights and bias that give the standard rows the sums that these give the user's."""
        return [wj * s for wj, s in zip(w, self.scales, strict=True)], b + dot(w, self.centres)

    def leave(self, w: Vector, b: float) -> tuple[Vector, float]:
        """The inverse of `enter`."""
        w = [wj / s for wj, s in zip(w, self.scales, strict=True)]
        return w, b - dot(w, self.centres)


def standardiser(X: Any, fit_bias: bool) -> Standardiser:
    """Only a fitted bias can make up for centring, and it would fill sparse columns."""
    if not isinstance(X, SparseRows):
        return Standardiser(X.T.tolist(), len(X), fit_bias)
    columns = [[0.0] for _ in range(X.features)]
    for column, value in zip(X.columns.tolist(), X.values.tolist(), strict=True):
        columns[column].append(value)
    return Standardiser(columns, len(X), False)
