"""What the perceptron and the neuron share: the sum, the order of the rows, and the history."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from thalweg._algorithms.learning import Learning
from thalweg._results.history import History
from thalweg.reference._driver import Ending, Iteration, Vector


def dot(w: Vector, x: Vector) -> float:
    """Adds up to 16 products left to right. More go into 16 stripes, which fold in halves."""
    if len(w) <= 16:
        total = 0.0
        for wj, xj in zip(w, x, strict=True):
            total += wj * xj
        return total
    stripes = [0.0] * 16
    for j, xj in enumerate(x):
        stripes[j % 16] += w[j] * xj
    for half in (8, 4, 2, 1):
        stripes = [stripes[i] + stripes[i + half] for i in range(half)]
    return stripes[0]


def initial_state(problem: Learning) -> tuple[Vector, float]:
    """The initial weights and bias, with -0.0 as 0.0."""
    weights = np.hstack(problem.initial_weights).tolist()
    return [weight + 0.0 for weight in weights], problem.initial_bias + 0.0


def sample_weights(problem: Learning) -> Vector:
    """What each row's step is multiplied by."""
    given = problem.sample_weight
    return [1.0] * problem.rows if given is None else given.tolist()


def reading_order(problem: Learning) -> Iterator[int]:
    """The row that each iteration reads."""
    for epoch in itertools.count():
        yield from (
            shuffled(problem.rows, problem.seed, epoch) if problem.shuffle else range(problem.rows)
        )


def shuffled(rows: int, seed: int, epoch: int) -> list[int]:
    """The inside-out Fisher-Yates shuffle, driven by SplitMix64."""
    golden, word = 0x9E3779B97F4A7C15, 2**64

    def mix(z: int) -> int:
        z %= word
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % word
        z = (z ^ z >> 27) * 0x94D049BB133111EB % word
        return z ^ z >> 31

    state = mix(mix(seed + golden) + epoch)
    order = [0] * rows
    for row in range(rows):
        place = mix(state + (row + 1) * golden) * (row + 1) // word
        order[row] = order[place]
        order[place] = row
    return order


class Learner(Iteration):
    """Reads a row in each iteration. The state is the weights and then the bias."""

    def __init__(self, problem: Learning) -> None:
        self.X, self.y, self.order = problem.X.tolist(), problem.y.tolist(), reading_order(problem)
        self.w, self.b = initial_state(problem)
        self.sample_weight = sample_weights(problem)
        #: The last row read, and the weights and bias that it met.
        self.met = 0, self.w, self.b
        # Shuffled passes differ, so a state that comes back is no cycle.
        self.interval = 0 if problem.shuffle else problem.rows
        self.first_checkpoint = 4 * problem.rows

    @property
    def state(self) -> Vector:  # type: ignore[override]
        return [*self.w, self.b]

    def next_row(self) -> tuple[Vector, float, float]:
        """The features, the target and the sample weight."""
        row = next(self.order)
        self.met = row, self.w, self.b
        return self.X[row], self.y[row], self.sample_weight[row]

    def record(self) -> tuple[Any, ...]:
        return self.met


def history_of(problem: Learning, ending: Ending, output: Callable[[float], float]) -> History:
    """The table of a learner's records, given its `output` for a weighted sum."""
    iterations, rows, weights, biases = ([r[i] for r in ending.records] for i in range(4))
    sums = [dot(w, problem.X[row].tolist()) + b for _, row, w, b in ending.records]
    return problem.table(
        np.array(iterations, np.int64),
        np.array(rows, np.int64),
        np.array(weights, float).reshape(-1, problem.features),
        np.array(biases, float),
        np.array(sums, float),
        np.array([output(total) for total in sums], float),
    )
