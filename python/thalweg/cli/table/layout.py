"""Finds the table in a text, from its first rows: the separator, the header and the first data.

Only a row with no number where the data has numbers is ever passed over, so a faulty first row is
reported like any other and never mistaken for a title.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from thalweg.cli.table.cells import is_missing, is_number, is_number_like, quoted, words
from thalweg.cli.table.rows import Row, TableError, is_comment, lines, offset_of, rows

#: The earlier wins a tie. A space stands for any run of spaces and tabs.
_SEPARATORS = "\t;|, "
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 5000
_BASE_UNIT = r"(?:[kMGcmµμn]?(?:[msgNVAWJLlΩ]|Hz|Pa|eV|mol|Wh)|K|°[CF]?|h|min|sec|deg|rad|[%$€£1])"
_UNIT = re.compile(rf"[-:]*|[(\[].*[)\]]|{_BASE_UNIT}(?:[/*·]{_BASE_UNIT}|\^?[23²³])*")
_YEAR = re.compile(r"(19|20)\d\d")
#: In a header that is set out with spaces, one name, with its unit if it has one.
_SPACED_NAMES = (re.compile(r"\S+(?: +[(\[].{0,40}?[)\]])?"), re.compile(r"\S+(?: \S+)*"))


@dataclass(frozen=True)
class Layout:
    separator: str
    #: The line of the first row of data.
    start: int
    #: One for each column, and empty for a column with no name.
    names: list[str]
    #: The fewest cells that a row may have, where the last columns are mostly left blank.
    shortest: int
    #: The columns whose first rows hold text, or nothing.
    texts: frozenset[int]
    #: Whether the first column numbers the rows.
    numbered: bool

    @property
    def width(self) -> int:
        return len(self.names)

    def name(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def place(self, line: int, column: int) -> str:
        name = self.names[column]
        return f"line {line}, column {column + 1}" + f" ({name})" * bool(name)

    def index(self, name: str) -> int:
        """The column with this name, in any letter case if need be, or this number from 1."""
        name = words(name)
        for key in (str, _loose):
            found = [c for c, other in enumerate(self.names) if other and key(other) == key(name)]
            if len(found) > 1:
                raise TableError(
                    f"columns {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}:"
                    " choose one by its number"
                )
            if found:
                return found[0]
        if name in map(str, range(1, self.width + 1)):
            return int(name) - 1
        known = ", ".join(quoted(name) for name in self.names[:20] if name)
        raise TableError(
            f"no column is named {quoted(name)}: give a number from 1 to {self.width}"
            + f", or a name such as {known}" * bool(known)
        )

    def indices(self, names: str) -> list[int]:
        """The columns in a list with commas. A name may itself hold a comma."""
        whole = _loose(words(names)) in map(_loose, self.names)
        return [self.index(name) for name in ([names] if whole else names.split(","))]


def _loose(name: str) -> str:
    return re.sub(r"[-_ ]", "", unicodedata.normalize("NFKC", name).casefold())


def find(text: str, separator: str | None, header: bool | None, skip: int) -> Layout:
    """The layout below the first `skip` lines. None leaves the separator or header to be found."""
    offset = offset_of(text, skip + 1)
    samples = {
        candidate: _sample(rows(lines(text, offset), skip + 1, candidate, strict=False))
        for candidate in separator or _SEPARATORS
    }
    separator = max(samples, key=lambda candidate: _digits_read(samples[candidate], candidate))
    sample = samples[separator]
    width, data = _data(sample[1:] if header else sample)
    if not data:
        raise TableError(_why_no_table(samples.values()))

    counts = Counter(c for row in data for c in range(width) if is_number(row.cells[c]))
    numeric = [c for c in range(width) if 2 * counts[c] >= len(data)] or list(counts)
    if header is None:
        first = max(data, key=lambda row: sum(is_number(row.cells[c]) for c in numeric))
        head, first = _top(sample[: sample.index(first)], first, data, numeric, separator)
        if head is None:
            head = _odd_header(text, sample, first, width, separator)
        if head is None:
            _refuse_numbers_as_names(first, data, numeric)
    else:
        head, first = (sample[0], sample[1]) if header else (None, sample[0])

    names = [] if head is None else [words(cell) for cell in head.cells[: head.width]]
    names += [""] * (width - len(names))
    body = sample[sample.index(first) :]
    texts = [c for c in range(len(names)) if _is_text([row.cell(c) for row in body])]
    numbered = not names[0] and all(names[1:]) and all(row.cell(0).isdigit() for row in body)
    numbered = numbered and len(names) > 2
    return Layout(separator, first.line, names, width, frozenset(texts), numbered)


def _is_text(cells: list[str]) -> bool:
    """Some names begin with a digit. Where most cells do, they are dates or have units."""
    filled = [cell for cell in cells if cell and not is_missing(cell)]
    return not any(map(is_number, filled)) and 2 * sum(map(is_number_like, filled)) <= len(filled)


def _sample(found: Iterable[Row]) -> list[Row]:
    sample, cells = [], 0
    for row in islice(found, _SAMPLE_ROWS):
        sample.append(row)
        cells += len(row.cells)
        if cells > _SAMPLE_CELLS and len(sample) > 8:
            break
    return sample


def _data(sample: list[Row]) -> tuple[int, list[Row]]:
    """The usual width of a row that has a number, and those rows."""
    found = [row for row in sample if row.width > 1 and any(map(is_number, row.cells))]
    widths = Counter(row.width for row in found)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, [row for row in found if row.width == width]


def _digits_read(sample: list[Row], separator: str) -> int:
    """How well a separator fits. The wrong one leaves digits in cells that are no numbers."""
    _, data = _data(sample)
    numbers: list[str] = []
    others: list[str] = []
    for row in data:
        for cell in row.cells:
            (numbers if is_number(cell) else others).append(cell)
    if separator == " " and re.search("[,;]", "".join(others)):
        return 0
    return len(re.findall(r"\d", "".join(numbers)))


def _why_no_table(samples: Iterable[list[Row]]) -> str:
    for sample in samples:
        if not sample:
            return "the file is empty"
        if sample[-1].width > 1 and len(sample) > 1:
            line, cells = sample[-1]
            return f"no row holds plain numbers: line {line} begins with {quoted(cells[0])}"
    return "no rows of numbers were found, with a column for a feature and one for the target"


def _top(
    above: list[Row], first: Row, data: list[Row], numeric: list[int], separator: str
) -> tuple[Row | None, Row]:
    """The header and the first row of data, going up from the first row that is surely data."""
    labels = {(c, row.cell(c)) for row in data for c in range(first.width) if c not in numeric}

    def is_data(row: Row) -> bool:
        cells = [row.cell(c) for c in numeric if row.cell(c)]
        title = row.width != first.width if separator == " " else row.width == 1
        if title and not is_number(row.cell(0)):
            return False
        return (
            any(is_number(cell) or is_missing(cell) for cell in cells)
            or (bool(cells) and all(map(is_number_like, cells)))
            or any((c, row.cell(c)) in labels for c in range(row.width) if row.cell(c))
        )

    def is_names(row: Row) -> bool:
        fits = row.width == first.width or (row.width > first.width and separator != " ")
        return fits and row.filled > max(1, len(numeric) - 2) and not is_data(row)

    start = first
    for at in reversed(range(len(above))):
        row, below = above[at], [*above[at + 1 :], first]
        if is_names(row) and not (at and _is_units(row) and is_names(above[at - 1])):
            return row, below[_is_units(below[0]) and below[0] is not start]
        if is_data(row):
            start = row
    return None, start


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in row.cells)


def _odd_header(text: str, sample: list[Row], first: Row, width: int, separator: str) -> Row | None:
    """Names right above the data that are in a comment, or do not line up with its cells."""
    if first.line == 1:
        return None
    line = next(lines(text, offset_of(text, first.line - 1)))
    if is_comment(line):
        line = line.lstrip("# ")
    elif (at := sample.index(first)) and sample[at - 1].line == first.line - 1:
        count = sample[at - 1].filled
        # R's write.table and a printed data frame give the row numbers no name.
        if line.startswith(('"', " ")) and count == width - 1 > 1:
            return Row(first.line - 1, ["", *sample[at - 1].cells])
        if count > 1 and separator != " ":
            raise TableError(
                f"line {first.line - 1} has {count} names, but line {first.line} has {width} cells:"
                f" if line {first.line - 1} is a title, pass --skip {first.line - 1}"
                + "; put numbers with decimal commas in quotes"
                * (separator == ",")
            )
    else:
        return None
    ways = [way.findall(line) for way in _SPACED_NAMES]
    for names in ways if separator == " " else [line.split(separator)]:
        if len(names) == width and not any(map(is_number, names)):
            return Row(first.line - 1, names)
    return None


def _refuse_numbers_as_names(first: Row, data: list[Row], numeric: list[int]) -> None:
    """Years, and the 0, 1, 2 of pandas, can be names as well as data."""
    top = [first.cell(c) for c in numeric]
    rest = [row.cells[c].strip() for row in data[1:] for c in numeric]
    years = all(map(_YEAR.fullmatch, top)) and not any(map(_YEAR.fullmatch, rest))
    counting = first.cells == [*map(str, range(max(3, first.width)))]
    if rest and (years or (counting and not any(map(str.isdigit, rest[:2])))):
        raise TableError(
            f"line {first.line} ({quoted(', '.join(first.cells))}) could be names or data:"
            " pass --header or --no-header"
        )
