"""Collects a history, and says how far a run in a cycle may skip without losing any of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Recorder:
    """Keeps every `every`-th iteration and the last; nothing if `every` is 0."""

    def __init__(self, every: int) -> None:
        self.every = every
        self.rows: list[tuple[Any, ...]] = []

    def add(self, iteration: int, *values: Any) -> None:
        if self.rows and self.rows[-1][0] % self.every:
            self.rows.pop()  # It was kept only in case it was the last.
        if self.every:
            self.rows.append((iteration, *values))

    def laps_to_skip(self, iteration: int, budget: int, lap: int) -> int:
        """The whole laps of `lap` iterations that fit before the next one that matters."""
        if not self.every:
            return (budget - iteration) // lap
        next_record = min(budget, iteration - iteration % self.every + self.every)
        return max(0, next_record - 1 - iteration) // lap

    def column(self, index: int, dtype: type = float) -> NDArray[Any]:
        return np.array([row[index] for row in self.rows], dtype)
