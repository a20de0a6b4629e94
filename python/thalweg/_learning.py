"""What the perceptron and the neuron share: reading rows in a circle, and a weighted sum."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thalweg import _core, _gate
from thalweg._gate import MAX_COUNT, Floats, Integers
from thalweg._history import History, recorded
from thalweg._problem import Problem, Result, snapshots

#: A shuffled order is kept in 32 bits.
_LONGEST_SHUFFLE = 2**32 - 1


@dataclass(slots=True)
class Learning(Problem):
    VECTOR: ClassVar = ("weights", "feature")

    X: Any
    y: Any
    rows: int
    features: int
    initial_weights: list[Any]
    initial_bias: Any
    fit_bias: bool
    max_iterations: Any
    max_epochs: Any
    shuffle: bool
    seed: Any
    step: Any

    def vector_shape(self) -> tuple[int, ...]:
        return (self.features,)

    def axis_name(self, argument: str, part: int | None) -> str:
        if argument in ("X", "y"):
            return "dataset"
        return (
            f"{argument}_{part}" if part is not None and len(self.initial_weights) > 1 else argument
        )

    def budget(self) -> Any:
        iterations, epochs, rows = self.max_iterations, self.max_epochs, self.rows
        if epochs is None:
            return max(1000 * rows, 10**6) if iterations is None else iterations
        smaller: Any = np.minimum if np.ndarray in (type(iterations), type(epochs)) else min
        read = smaller(epochs, MAX_COUNT // rows) * rows
        return read if iterations is None else smaller(iterations, read)

    def outputs(self, sums: Floats) -> Floats:
        """The model's answer to each sum."""
        raise NotImplementedError

    def record(self, iterations: int, every: int) -> History:
        counts = recorded(1, iterations, every, 8 + 2 * self.features)
        weights, bias = np.empty((len(counts), self.features)), np.empty(len(counts))
        before = counts - 1
        self.solve_for_history(before, weights, bias)
        if self.shuffle:
            _core.shuffled(before, self.rows, self.seed)
        elif iterations > self.rows:
            before %= self.rows
        # One plain pass, as in tracking, reads the rows where they lie.
        in_place = every == 1 and iterations <= self.rows and not self.shuffle
        X = self.X[:iterations] if in_place else self.X.take(before, axis=0)
        sums = weighted_sums(X, weights, bias)
        return self.table(counts, before, weights, bias, sums, self.outputs(sums))

    def solve_for_history(self, budgets: Integers, weights: Floats, bias: Floats) -> None:
        """Fill in the running weights and bias after each budget."""
        if len(budgets):
            self.solve(budgets, snapshots(weights=weights, bias=bias))

    def table(
        self,
        iteration: Integers,
        row: Integers,
        weights: Floats,
        bias: Floats,
        sums: Floats,
        output: Floats,
    ) -> History:
        """The history with these columns, and those that follow from them."""
        target = self.y.take(row)
        with np.errstate(all="ignore"):
            error = target - output
        before = {"iteration": iteration, "row": row, "weights": weights, "bias": bias}
        return History({**before, "sum": sums, "output": output, "target": target, "error": error})


def common(
    gate: Any,
    shape: tuple[int, ...],
    initial_weights: Any,
    initial_bias: Any,
    fit_bias: Any,
    max_iterations: Any,
    max_epochs: Any,
    shuffle: Any,
    seed: Any,
) -> tuple[Any, ...]:
    """The fields of `Learning` from `rows` to `seed`, checked, for an `X` of this shape."""
    rows, features = shape[-2:]
    if initial_weights is None:
        parts = [np.zeros(features)]
    else:
        parts, size = gate.point("initial_weights", initial_weights)
        if (size or 1) != features:
            raise ValueError(
                f"initial_weights has {size or 1} numbers, but X has {features} features"
            )
    shuffle = _gate.flag("shuffle", shuffle)
    if shuffle and rows > _LONGEST_SHUFFLE:
        raise ValueError(f"shuffle takes at most {_LONGEST_SHUFFLE:,} rows, but X has {rows:,}")
    return (
        rows,
        features,
        parts,
        gate.number("initial_bias", initial_bias),
        _gate.flag("fit_bias", fit_bias),
        None if max_iterations is None else gate.count("max_iterations", max_iterations),
        None if max_epochs is None else gate.count("max_epochs", max_epochs),
        shuffle,
        gate.count("seed", seed),
    )


def weighted_sums(X: Floats, weights: Floats, bias: float | Floats) -> Floats:
    """Each row's sum, with the bits that a run gives it."""
    sums = _core.sums(X, weights)[:, 0]
    with np.errstate(all="ignore"):
        sums += bias
    return sums


class Model(Result):
    """A result that has weights and a bias."""

    weights: NDArray[np.float64]
    bias: float

    def decision_function(self, X: ArrayLike) -> Floats:
        """The weighted sum of each row of `X`, bias included."""
        return weighted_sums(_gate.new_rows(X, len(self.weights)), self.weights, self.bias)
