"""Turns the cells of columns into numbers or labels, block by block."""

import re
from collections.abc import Callable, Iterator
from itertools import count, islice, product
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg.cli.table import cells, rows
from thalweg.cli.table.cells import is_missing, quoted
from thalweg.cli.table.layout import Layout
from thalweg.cli.table.rows import Block, TableError

MOST_LABELS = 1000
_DROP = "correct it, or pass --drop-missing to leave such rows out"
#: For each option that settles a spelling: its values, their reader, and the sign of a need for it.
_SPELLINGS: dict[str, tuple[dict[str, str], Callable[[str, str], float | None], str]] = {
    "decimal": ({".": "point", ",": "comma"}, cells.number, "[.,\uff0e\uff0c]"),
    "dates": ({o: o for o in cells.ORDERS}, cells.instant, r"(?<!\S)\d\d?[-/.]\d\d?[-/.]"),
}


def _places(block: Block, columns: list[int], where: Any) -> Iterator[tuple[int, int, str]]:
    """The line, the column and the text of each cell for which `where` holds."""
    for place in np.flatnonzero(where).tolist():
        row, at = divmod(place, len(columns))
        yield block.lines[row], columns[at], block.cells.cell(row, columns[at]).strip()


class Reader:
    """Reads as the options `asked`. In a sheet, `margin` counts the empty columns at the left."""

    def __init__(self, text: rows.Text, layout: Layout, margin: int | None, asked: Any) -> None:
        self._text, self.layout, self._margin = text, layout, margin
        numbers = (next(filter(cells.is_number, column), "") for column in layout.sample)
        self.units = np.array([*map(cells.unit, numbers)])
        self._drop = asked.get("drop_missing")
        #: Each spelling holds for the whole file. It is settled, for a reason, when first needed.
        self._ways = {option: asked.get(option) for option in _SPELLINGS}
        self._reasons = {option: f"--{option} says so" for option in _SPELLINGS}

    def blocks(self) -> Iterator[Block]:
        separator, start, names, _, texts, _ = self.layout
        # Text in the last columns may be left off.
        shortest = 1 + max({*range(len(names))} - texts, default=len(names) - 1)
        return rows.blocks(self._text, start, separator, len(names), shortest)

    def error(self, line: int, column: int, fault: str) -> TableError:
        place, name = f"line {line}, column {column + 1}", self.layout.names[column]
        if self._margin is not None:
            letters = (p for size in count(1) for p in product(ascii_uppercase, repeat=size))
            place = (
                f"row {line}, column {''.join(next(islice(letters, self._margin + column, None)))}"
            )
        return TableError(f"{place}{f' ({name})' * bool(name)}: {fault}")

    def numbers(self, block: Block, columns: list[int]) -> NDArray[np.float64]:
        """Dates are in seconds, and a gap is NaN if its row is to be dropped."""
        units = self.units[columns]
        self._settle("dates", block, np.compress(units == "date", columns).tolist())
        self._settle("decimal", block, columns)
        values = block.cells.numbers(columns, self._ways["decimal"] == ",")
        values = values.reshape(len(block.lines), -1)
        values[:, (units == "%") | (units == "date")] = np.nan  # There a plain number is a fault.
        odd = ~np.isfinite(values)
        values[odd] = [self._read(*place) for place in _places(block, columns, odd)]
        return values

    def _settle(self, option: str, block: Block, columns: list[int]) -> None:
        """Rule out ways of reading, until one is left or those left agree on every cell."""
        names, read, sign = _SPELLINGS[option]
        if self._ways[option] or not re.search(sign, " ".join(block.cells.texts(columns))):
            return
        ways, doubt, search = list(names), None, re.compile(sign).search
        for some in self.blocks():
            signs = [*map(bool, map(search, some.cells.texts(columns)))]
            for line, column, cell in _places(some, columns, signs):
                found = {way: value for way in ways if (value := read(cell, way)) is not None}
                if len(found) == 1:
                    [self._ways[option]] = found
                    self._reasons[option] = f"line {line} has {quoted(cell)}"
                    return
                # Those who write 1.234 for a thousand and more save with semicolons.
                plain = option == "decimal" and "," not in cell and self.layout.separator != ";"
                if len({*found.values()}) > 1 and not plain and (not doubt or [*found] != ways):
                    shown = map(cells.day if option == "dates" else "{:g}".format, found.values())
                    fix = " or ".join(f"--{option} {names[way]}" for way in found)
                    doubt = (
                        line,
                        column,
                        f"{quoted(cell)} could be {' or '.join(shown)}: pass {fix}",
                    )
                ways = [*found] or ways
        if doubt:
            raise self.error(*doubt)
        self._ways[option] = ways[0]

    def _read(self, line: int, column: int, cell: str) -> float:
        """A cell that is not plainly written."""
        kind = str(self.units[column])
        option, noun = ("dates", "date") if kind == "date" else ("decimal", "number")
        names, read, _ = _SPELLINGS[option]
        way, gap = self._ways[option] or next(iter(names)), not cell or is_missing(cell)
        fault = f"{quoted(cell)} is not a {noun}" if cell else "the cell is empty"
        if (value := read(cell, way)) is not None:
            # Accounts give the currency only in the first row, but 5 among percentages is unclear.
            if kind == "date" or (cells.unit(cell) or kind.strip("%")) == kind:
                return value
            fault = f"{quoted(cell)} is in a column that began with {kind or 'plain numbers'}"
        elif gap and self._drop:
            return np.nan
        elif any(read(cell, other) is not None for other in names):
            fault += f" with {option} {names[way]}, which the table uses ({self._reasons[option]})"
        elif gap:
            fault += f"; {_DROP}"
        elif line != self.layout.start:
            fault += "; correct it, or put '# ' before the line to leave it out"
        elif any(self.layout.names):
            fault += "; correct it, or choose other columns with --ignore, --target or --features"
        else:
            fault += "; correct it, or pass --header if this line has names, or --skip for a title"
        raise self.error(line, column, fault)

    def labels(self, column: int, first: dict[str, int]) -> dict[int, float | str]:
        """From the line where each spelling `first` stands to its label, unless it marks a gap."""
        found = {line: cells.label(cell) for cell, line in first.items()}
        if len({*found.values()}) > len({str(name).casefold() for name in found.values()}):
            found = {line: cells.label(cell.casefold()) for cell, line in first.items()}
        many = len({*found.values()}) > 2
        for cell, line in first.items():
            marker = (many or self._drop) and is_missing(cell) and cell.strip().lower() != "none"
            if found[line] == "" or marker:
                if not self._drop:
                    raise self.error(line, column, f"the label is missing; {_DROP}")
                del found[line]
            elif len(first) > MOST_LABELS or (many and isinstance(found[line], float)):
                fault = f"{quoted(cell)} is one of too many values for classes"
                raise self.error(line, column, f"{fault}; choose another column with --target")
        return found

    def refuse_numbers(self, block: Block, texts: list[int]) -> None:
        """Columns are left out because their first rows are text. The rest must be, too."""
        for comma in (False, True):
            numbers = np.isfinite(block.cells.numbers(texts, comma))
            for line, column, cell in _places(block, texts, numbers):
                fault = f"{quoted(cell)} is a number in a column that began without any"
                raise self.error(line, column, f"{fault}; fill in the column, or pass --ignore")
