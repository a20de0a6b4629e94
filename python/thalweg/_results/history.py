"""A run's history: named columns that print as a table."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments import checks
from thalweg._base.extras import require
from thalweg._base.memory import ensure_room, has_room

#: A longer table prints only its first and last rows, and a wider vector only its first entries.
_PRINTED_ROWS = 40
_PRINTED_ENTRIES = 6


class History:
    """What a run held at each recorded iteration.

    Each column is a read-only array, reached as `history.x` or `history["x"]`. `len` counts rows,
    and a slice of rows is again a history.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.descend("x^2", start=8, step=0.25, max_iterations=2, history=True)
    >>> run.history
    iteration  x  value  gradient
            0  8     64        16
            1  4     16         8
            2  2      4         4
    >>> run.history.x
    array([8., 4., 2.])
    """

    __slots__ = ("_columns",)

    def __init__(self, columns: Mapping[str, NDArray[Any]]) -> None:
        self._columns = {name: checks.frozen(values) for name, values in columns.items()}

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns' names."""
        return tuple(self._columns)

    def __len__(self) -> int:
        return len(self._columns["iteration"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __getitem__(self, key: str | slice) -> Any:
        if isinstance(key, slice):
            return History({name: values[key] for name, values in self._columns.items()})
        if key not in self._columns:
            raise KeyError(f"{key!r} is not one of the columns {', '.join(self._columns)}")
        return self._columns[key]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"the history has no column {name!r}")
        return self._columns[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._columns]

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self._columns,)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Flat columns: entry `i` of a vector column such as `weights` is `weights_i`.

        Examples
        --------
        >>> import thalweg as tw
        >>> run = tw.descend("x*y", (1, 2), 0.25, max_iterations=1, history=True)
        >>> list(run.history.to_dict())
        ['iteration', 'x_0', 'x_1', 'value', 'gradient_0', 'gradient_1']
        """
        return dict(self._flat(None))

    def to_pandas(self) -> Any:
        """The columns of `to_dict` as a data frame.

        Examples
        --------
        >>> import thalweg as tw
        >>> run = tw.descend("x^2", 8, 0.25, max_iterations=1, history=True)
        >>> run.history.to_pandas().value.tolist()
        [64.0, 16.0]
        """
        return require("pandas", "pandas").DataFrame(self.to_dict())

    def to_string(self) -> str:
        """The whole table as text, with nothing left out.

        Examples
        --------
        >>> import thalweg as tw
        >>> run = tw.descend("x^2", 8, 0.25, max_iterations=1, history=True)
        >>> print(run.history.to_string())
        iteration  x  value  gradient
                0  8     64        16
                1  4     16         8
        """
        return _aligned(self._cells(whole=True))

    def __repr__(self) -> str:
        return _aligned(self._cells(whole=False))

    def _repr_html_(self) -> str:
        import html

        def line(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *body = self._cells(whole=False)
        rows = "".join(line("td", cells) for cells in body)
        return f"<table><thead>{line('th', head)}</thead><tbody>{rows}</tbody></table>"

    def _flat(self, entries: int | None) -> Iterator[tuple[str, NDArray[Any]]]:
        for name, values in self._columns.items():
            if values.ndim == 1:
                yield name, values
                continue
            for index, entry in enumerate(values.T[:entries]):
                yield f"{name}_{index}", entry
            if entries is not None and values.shape[1] > entries:
                yield "...", np.broadcast_to("...", len(values))

    def _cells(self, *, whole: bool) -> list[list[str]]:
        half = _PRINTED_ROWS // 2
        cut = not whole and len(self) > _PRINTED_ROWS
        columns = []
        for name, values in self._flat(None if whole else _PRINTED_ENTRIES):
            shown = [*values[:half], "...", *values[-half:]] if cut else values.tolist()
            columns.append(
                [name, *(f"{v:.10g}" if isinstance(v, float) else str(v) for v in shown)]
            )
        return [list(row) for row in zip(*columns, strict=True)]


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def spacing(history: Any) -> int:
    """The `history` argument as the iterations between records; 0 for no history."""
    if history is False or history is None:
        return 0
    if isinstance(history, str | list | tuple):
        raise TypeError(
            f"history must be True, or k to record every k-th iteration, not {history!r:.60}:"
            " only a call of perceptron or neuron takes the names of columns"
        )
    return (
        int(history) if isinstance(history, bool | np.bool_) else checks.count("history", history)
    )


def thinning(run: Any, most: int = 100_000) -> int:
    """The iterations between records that leave a run about so many at `most`, to draw."""
    every: int = 1 + run.iterations // most
    while math.gcd(every, run.period or 1) > 1:  # Or part of a cycle would never show.
        every += 1
    return every


def recorded(first: int, last: int, every: int, floats_per_row: int = 1) -> int:
    """How many `multiples` there are, or a `MemoryError` if a row for each cannot fit."""
    rows = last // every + 1 - first + (last % every > 0)
    ensure_room(
        8 * rows * floats_per_row,
        f"a history of up to {rows:,} rows",
        "record every k-th iteration with `history=k`, or lower the budget",
    )
    return rows


def too_long(budget: int, every: int, floats_per_row: int) -> int:
    """The iterations by which a history has outgrown memory, or `budget` if that is fewer."""
    rows, row_bytes = range(budget // every), 8 * floats_per_row
    if has_room(len(rows) * row_bytes):
        return budget
    return every * bisect(rows, False, key=lambda count: not has_room(count * row_bytes))


def multiples(first: int, last: int, every: int) -> checks.Integers:
    """The multiples of `every` from iteration `first` (0 or 1) on, and the `last` iteration."""
    iterations = np.arange(first, first + recorded(first, last, every), dtype=np.int64)
    if every > 1:
        iterations[:-1] *= every
        iterations[-1:] = last
    return iterations
