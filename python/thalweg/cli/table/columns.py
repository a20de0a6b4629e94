"""Turns the cells of a column into numbers or labels, block by block."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from fastnumbers import try_array
from numpy.typing import NDArray

from thalweg.cli.table.cells import BOOLEANS, is_number, number, quoted, words
from thalweg.cli.table.layout import Layout
from thalweg.cli.table.rows import Block, TableError

_MARKS = {".": "point", ",": "comma"}
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|summe|gesamt)\W*", re.IGNORECASE)


def _floats(cells: list[str], mark: str) -> NDArray[np.float64]:
    """The plainly written numbers, all at once, and NaN for each cell that `number` must judge."""
    if mark == ",":
        # No cell holds a carriage return, since those have all become line feeds.
        cells = "\r".join(cells).replace(".", "?").replace(",", ".").split("\r")
    return try_array(cells, on_fail=np.nan)


class Decimals:
    """The file's decimal mark, which is settled when a cell first needs it."""

    def __init__(
        self,
        layout: Layout,
        columns: Sequence[int],
        blocks: Callable[[], Iterator[Block]],
        mark: str | None,
    ) -> None:
        self._layout, self._columns, self._blocks, self._mark = layout, columns, blocks, mark
        #: Why the mark is what it is, for a cell that has the other.
        self.reason = "--decimal says so"

    def mark_for(self, cells: list[str]) -> str:
        if self._mark is None and _has_mark("".join(cells)):
            self._mark = self._settle()
        return self._mark or "."

    def _settle(self) -> str:
        """The mark of the first cell that can be read in only one way."""
        doubt = None
        for line, column, cell in self._marked():
            point, comma = number(cell, "."), number(cell, ",")
            if (point is None) != (comma is None):
                self.reason = f"line {line} has {quoted(cell)}"
                return "," if point is None else "."
            # Those who write 1.234 for a thousand and more save with semicolons.
            if not doubt and point != comma and ("," in cell or self._layout.separator == ";"):
                doubt = (
                    f"{self._layout.place(line, column)}: {quoted(cell)} could be {point:g} or"
                    f" {comma:g}: pass --decimal point or --decimal comma"
                )
        if doubt:
            raise TableError(doubt)
        return "."

    def _marked(self) -> Iterator[tuple[int, int, str]]:
        for block in self._blocks():
            for column in self._columns:
                cells = block.column(column)
                if _has_mark("".join(cells)):
                    yield from zip(block.lines, [column] * len(cells), cells, strict=True)


def _has_mark(text: str) -> bool:
    return any(mark in text for mark in ".,\uff0e\uff0c")


class Numbers:
    def __init__(self, layout: Layout, column: int, decimals: Decimals) -> None:
        self._layout, self._column, self._decimals = layout, column, decimals
        self._parts: list[NDArray[np.float64]] = []

    def add(self, block: Block) -> None:
        cells = block.column(self._column)
        mark = self._decimals.mark_for(cells)
        values = _floats(cells, mark)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            value = number(cells[row], mark)
            if value is None:
                raise TableError(self._complaint(block.lines[row], cells[row], mark))
            values[row] = value
        self._parts.append(values)

    def finish(self) -> NDArray[np.float64]:
        return np.concatenate(self._parts)

    def _complaint(self, line: int, cell: str, mark: str) -> str:
        layout = self._layout
        place = layout.place(line, self._column)
        if is_number(cell):
            return (
                f"{place}: {quoted(cell)} is not a number with a decimal {_MARKS[mark]}, which the"
                f" table uses ({self._decimals.reason})"
            )
        fault = f"{quoted(cell)} is not a number" if cell.strip() else "the cell is empty"
        fix = "correct it, or put '# ' before the line to leave it out"
        if self._column in layout.texts:
            fix = "choose columns of numbers with --target and --features"
        elif line == layout.start and not any(layout.names):
            fix = "correct it, or pass --header if this line has names, or --skip for a title"
        elif line == layout.start:
            fix = "correct it, or choose other columns with --target and --features"
        return f"{place}: {fault}; {fix}"


class Labels:
    """Two labels: numbers if both are, and otherwise text."""

    def __init__(self, layout: Layout, column: int) -> None:
        self._layout, self._column = layout, column
        #: The line on which each label first stands.
        self._labels: dict[float | str, int] = {}
        #: For each spelling, whether it is the second label.
        self._second: dict[str, bool] = {}
        self._parts: list[NDArray[np.bool_]] = []

    def add(self, block: Block) -> None:
        cells = block.column(self._column)
        for cell in dict.fromkeys(cells):
            if cell not in self._second:
                self._learn(cell, block.lines[cells.index(cell)])
        self._parts.append(np.fromiter(map(self._second.__getitem__, cells), bool, len(cells)))

    def finish(self) -> NDArray[Any]:
        return np.array(list(self._labels)).take(np.concatenate(self._parts))

    def _learn(self, cell: str, line: int) -> None:
        found, place = label(cell), self._layout.place(line, self._column)
        if found == "":
            raise TableError(f"{place}: the label is missing")
        if found not in self._labels and len(self._labels) == 2:
            others = (f"{quoted(str(name))} (line {at})" for name, at in self._labels.items())
            raise TableError(
                f"{place}: {quoted(cell)} is a third label, after {' and '.join(others)}; a"
                " perceptron takes two, so correct one or choose another column with --target"
            )
        self._labels.setdefault(found, line)
        self._second[cell] = found != next(iter(self._labels))


def label(cell: str) -> float | str:
    """The label that `cell` stands for, so that 1 and 1.0, or TRUE and true, are the same."""
    text = words(cell)
    if text.lower() in BOOLEANS:
        return text.lower()
    for mark in ",." if "," in text else ".":
        if (value := number(text, mark)) is not None:
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return text


class Ignored:
    """A column that is left out because its first rows are text. The rest must be, too."""

    def __init__(self, layout: Layout, column: int) -> None:
        self._layout, self._column = layout, column

    def add(self, block: Block) -> None:
        cells = block.column(self._column)
        numeric = np.isfinite(_floats(cells, ".")) | np.isfinite(_floats(cells, ","))
        for row in np.flatnonzero(numeric).tolist():
            if is_number(cells[row]):
                raise TableError(
                    f"{self._layout.place(block.lines[row], self._column)}: {quoted(cells[row])}"
                    " is a number in a column that began without any; fill in the column, or"
                    " choose the others with --features"
                )


def refuse_totals(layout: Layout, last: Block, target: int) -> None:
    """A row of totals under a table is all numbers but for its name, and would pass for data."""
    cells = last.column(0)
    for row in range(max(0, len(cells) - 4), len(cells)):
        if target and _TOTAL.fullmatch(cells[row].strip()) and cells.count(cells[row]) == 1:
            raise TableError(
                f"{layout.place(last.lines[row], 0)}: {quoted(cells[row])} marks a summary of the"
                " rows above; put '# ' before the line to leave it out"
            )
