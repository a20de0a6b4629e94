"""Reads features and a target from a table, as people save it.

Bytes become text, `layout` finds the table in the text, `rows` cuts it into blocks of cells, and
`columns` turns those into arrays. Every refusal is a `TableError`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import chardet
import numpy as np
from numpy.typing import NDArray

from thalweg.cli.table import layout, rows
from thalweg.cli.table.columns import Decimals, Ignored, Labels, Numbers, refuse_totals
from thalweg.cli.table.rows import TableError

__all__ = ["Table", "TableError", "read"]

#: ASCII is a part of UTF-8, but naming it saves a large file from several more passes.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


class Table(NamedTuple):
    """The chosen columns, with the names of the features, the target and any text left out."""

    X: NDArray[np.float64]
    y: NDArray[Any]
    features: list[str]
    target: str
    ignored: list[str]


def read(
    data: bytes,
    *,
    target: str | None = None,
    features: Sequence[str] = (),
    labels: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int = 0,
) -> Table:
    """The table in `data`. With `labels`, the target holds two labels instead of numbers.

    Examples
    --------
    >>> table = read(b"x;y\\r\\n0,5;2\\r\\n1,5;4\\r\\n")
    >>> table.X.tolist(), table.y.tolist(), table.features
    ([[0.5], [1.5]], [2.0, 4.0], ['x'])
    """
    text = _text(data)
    found = layout.find(text, separator, header, skip)
    goal = found.width - 1 if target is None else found.index(target)
    chosen = [column for names in features for column in found.indices(names)]
    if goal in chosen:
        raise TableError(f"{found.name(goal)} is the target, so it cannot be a feature as well")
    ignored = []
    if not chosen:
        others = [column for column in range(found.width) if column != goal]
        # pandas and R save the row numbers as a first column with no name.
        others = others[1:] if found.numbered and goal else others
        chosen = [column for column in others if column not in found.texts]
        ignored = [column for column in others if column in found.texts]
    if not chosen:
        raise TableError(f"no column of numbers is left beside the target, {found.name(goal)}")

    def blocks() -> Any:
        return rows.blocks(text, found.start, found.separator, found.width, found.shortest)

    decimals = Decimals(found, chosen if labels else [*chosen, goal], blocks, decimal)
    inputs = [Numbers(found, column, decimals) for column in chosen]
    output = Labels(found, goal) if labels else Numbers(found, goal, decimals)
    readers: list[Numbers | Labels | Ignored] = [*inputs, output]
    readers += [Ignored(found, column) for column in ignored]
    for block in blocks():
        for reader in readers:
            reader.add(block)
    refuse_totals(found, block, goal)
    return Table(
        np.stack([column.finish() for column in inputs], axis=1),
        output.finish(),
        [found.name(column) for column in chosen],
        found.name(goal),
        [found.name(column) for column in ignored],
    )


def _text(data: bytes) -> str:
    """`data` as text in which every line ends with a line feed."""
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = str(data, found["encoding"] or "")
    except (LookupError, UnicodeError):
        raise TableError(
            "this is not plain text in UTF-8, UTF-16 or Windows-1252: save the table as CSV"
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n"
