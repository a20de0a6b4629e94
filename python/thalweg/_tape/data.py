"""Snapshots of the arrays that loops read, and the order in which their rows are summed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import add
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from thalweg._base.cached import cached_property

#: The rows are summed in blocks, each in stripes. `src/program/loops/sums.rs` mirrors this.
BLOCK, STRIPES = 4096, 8
#: Rows that go into a hash, and cells that are compared at once.
_SAMPLE, _COMPARED = 64, 2**16


class Data:
    """A table of floats that never changes. Two are equal if they have the same bits."""

    def __init__(self, array: NDArray[np.float64]) -> None:
        """`array` is in C order, and nothing else has it."""
        array.flags.writeable = False
        self.array, self.shape, self._hash = array, array.shape, _sample_hash(array)

    @staticmethod
    def of(table: NDArray[Any]) -> Data:
        """A snapshot of `table`. A callable is traced again and again, so a live one is reused."""
        known = _LIVE.get(_sample_hash(table))
        if known is None or not known._holds(table):
            known = Data(np.array(table, np.float64, order="C"))
            _LIVE[known._hash] = known
        return known

    def _holds(self, table: NDArray[Any]) -> bool:
        def bits(array: NDArray[Any], row: int) -> NDArray[np.int64]:
            return np.asarray(array[row : row + step], np.float64).view(np.int64)

        step = 1 + _COMPARED // self.shape[1]
        return table.shape == self.shape and all(
            np.array_equal(bits(table, row), bits(self.array, row))
            for row in range(0, len(table), step)
        )

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if type(other) is not Data or self._hash != other._hash:
            return False
        return self is other or self._digest == other._digest

    @cached_property
    def _digest(self) -> tuple[tuple[int, ...], bytes]:
        # Equal graphs compare their data once for each column, and this is found only once.
        from hashlib import sha256

        return self.shape, sha256(self.array.data).digest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Data.of, (self.array,)

    def __repr__(self) -> str:
        return f"<data {self.shape[0]} x {self.shape[1]}>"


_LIVE: WeakValueDictionary[int, Data] = WeakValueDictionary()


def _sample_hash(table: NDArray[Any]) -> int:
    sample = table[:: 1 + len(table) // _SAMPLE]
    return hash((table.shape, np.asarray(sample, np.float64).tobytes()))


class Column(NamedTuple):
    data: Data
    number: int


def each_row(tables: Sequence[Data], rows: int) -> Iterator[list[float]]:
    """The rows of some tables that lie side by side."""
    for first in range(0, rows, BLOCK):
        parts = [table.array[first : first + BLOCK] for table in tables]
        yield from np.hstack([np.empty((min(BLOCK, rows - first), 0)), *parts]).tolist()


def sum_rows(
    terms: Callable[..., Sequence[float]], rows: Iterable[list[float]], operands: Sequence[float]
) -> list[float]:
    """The sum of each of the `terms` of a row and the operands, in the order of the core."""
    each, blocks = (terms(*row, *operands) for row in rows), []
    while block := list(islice(each, BLOCK)):
        blocks.append([_sum_block(column) for column in zip(*block, strict=True)])
    return [reduce(add, column, 0.0) for column in zip(*blocks, strict=True)]


def _sum_block(terms: Sequence[float]) -> float:
    # Not `sum`, which compensates for rounding from Python 3.12 on.
    a, b, c, d, e, f, g, h = (reduce(add, terms[row::STRIPES], 0.0) for row in range(STRIPES))
    return ((a + e) + (c + g)) + ((b + f) + (d + h))
