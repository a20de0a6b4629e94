"""Bytes as rows of cells. A workbook's sheet becomes a line of CSV for each of its rows.

`csv` defines what a row is. The core's reader is quicker, but knows no line numbers and
no ragged rows, so it gets only the stretches in which each line is one full row.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import NamedTuple, TextIO

import chardet

from thalweg._core import Cells

#: ASCII is a part of UTF-8, but naming it saves several more passes.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
#: Characters in a block: few enough for its cells to stay in the processor's cache.
_BLOCK = 2**17
#: The other spaces of ASCII that may stand within a line.
_SPACES = "\t\v\f\x1c\x1d\x1e\x1f"
#: A mark with text right after it may be a cell, such as `#N/A`, so that is no comment.
COMMENT = ("# ", "#\t", "#\n", "## ", "```")


class TableError(ValueError):
    """A table cannot be read. The message says where, and what to do."""


class Row(NamedTuple):
    line: int
    #: Stripped, and up to the last that holds something.
    cells: list[str]
    #: The number of cells, empty ones included.
    written: int

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Block(NamedTuple):
    """Consecutive rows: the line of each, and their cells."""

    lines: Sequence[int]
    cells: Cells


class Text(NamedTuple):
    data: bytes
    encoding: str

    def open(self, line: int) -> TextIO:
        """The text from this line on, decoded as it is read, with line feeds for line ends."""
        stream = io.TextIOWrapper(io.BytesIO(self.data), self.encoding, "replace")
        next(islice(stream, line - 1, line - 1), None)
        return stream


def plain_text(data: bytes) -> Text:
    # The only accent may come late, but where there is none the first bytes tell all.
    window = _BLOCK if data.isascii() else len(data) + 1
    if name := chardet.detect(data, max_bytes=window, include_encodings=_ENCODINGS)["encoding"]:
        return Text(data, name)
    raise TableError("this is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252")


def sheet_text(data: bytes, name: str | None, mark: str) -> tuple[Text, str, int]:
    """A sheet as CSV, its name, and the number of empty columns to the left of its cells."""
    from python_calamine import CalamineError, CellError, SheetVisibleEnum, load_workbook

    def spelled(cell: object) -> str:
        if isinstance(cell, float):  # With three decimals, it could be taken for thousands.
            digits = repr(cell).removesuffix(".0")
            return digits.replace(".", mark) + "0" * (digits[-4:-3] == ".")
        return cell.value if isinstance(cell, CellError) else " ".join(str(cell).splitlines())

    try:
        book = load_workbook(io.BytesIO(data))
        shown = (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
        if (name := name or next(shown, "")) not in book.sheet_names:
            raise TableError(f"--sheet must be one of {', '.join(map(repr, book.sheet_names))}")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise TableError(f"this cannot be read as a workbook: {error}") from None
    (top, left), stream = sheet.start or (0, 0), io.StringIO()
    csv.writer(stream).writerows(map(spelled, row) for row in sheet.to_python(preserve_errors=True))
    return Text(b"\n" * top + stream.getvalue().encode(), "utf-8"), name, left


def rows(source: Iterable[str], line: int, separator: str, stop: int = 0) -> Iterator[Row]:
    """The rows that hold something and begin before `stop`, of text that begins at `line`.

    Without `stop` this is a first look, at titles too, so faulty quotation marks are let by.
    """
    source = ("\n" if text.startswith(COMMENT) else text for text in source)
    if separator == " ":
        source = (re.sub(f"[{_SPACES}]", " ", text).strip(" \n") + "\n" for text in source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=bool(stop))
    first = line
    try:
        for written in reader:
            cells = [*map(str.strip, written)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells, len(written))
            if (line := first + reader.line_num) >= stop > 0:
                return
    except csv.Error as error:
        if stop:
            fault = f"line {line} has a quotation mark out of place, or a huge cell ({error})"
            raise TableError(fault) from None


def blocks(text: Text, line: int, sep: str, width: int, shortest: int) -> Iterator[Block]:
    """The rows from this line on, each of which must have from `shortest` to `width` cells."""
    stream = text.open(line)
    while part := stream.read(_BLOCK) + stream.readline():
        if block := _regular(part, line, sep, width, shortest):
            yield block
            line += len(block.lines)
            continue
        # A quoted cell may hold a line break, so the last row may take more lines from the stream.
        lines, counter = io.StringIO(part).readlines(), count(line)
        source = (one for one, _ in zip(chain(lines, stream), counter, strict=False))
        batch = [*rows(source, line, sep, line + len(lines))]
        for at, cells, written in batch:
            if len(cells) > width or written < shortest:
                fault = f"line {at} has {len(cells)} cell{'s' * (len(cells) > 1)}"
                fix = "correct it, or put '# ' before it to leave it out"
                raise TableError(f"{fault}, but the table has {width} columns: {fix}")
        if padded := [row.cells + [""] * (width - len(row.cells)) for row in batch]:
            yield Block([row.line for row in batch], Cells([*chain(*padded)], width))
        line = next(counter)


def _regular(text: str, line: int, sep: str, width: int, shortest: int) -> Block | None:
    """The cells of `text`, if each of its lines is a full row that `csv` would read alike."""
    if "#" in text or "`" in text or "\ufeff" in text or not sep.isascii():
        return None
    if sep == " " and any(space in text for space in _SPACES):
        text = re.sub(f"[{_SPACES}]", " ", text)
    # The two differ on a quotation mark within a cell, and on an empty cell among spaces.
    whole_cell = rf'"(?<![^{sep}\n]")[^"]*(?:""[^"]*)*"(?![^{sep}\n])'
    if '"' in text and ('"' in re.sub(whole_cell, "", text) or (sep == " " and '""' in text)):
        return None
    text = text.removesuffix("\n") + "\n"
    cells, lines = (
        Cells.split(text, ord(sep), width, shortest),
        range(line, line + text.count("\n")),
    )
    return Block(lines, cells) if cells and len(cells) == len(lines) else None
