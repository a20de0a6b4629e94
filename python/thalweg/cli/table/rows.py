"""Cuts text into rows of cells, and remembers the line that each came from."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

#: Characters in a block: few enough for its cells to stay in the processor's cache.
_BLOCK = 2**17
#: Rows in a block from the CSV reader: too few to set the garbage collector off.
_BATCH = 256
#: What `str.split` takes for a space within a line of ASCII.
_BLANK = re.compile(r"[\t\v\f\x1c-\x1f]")
_LINE = re.compile(r".*\n")


class TableError(ValueError):
    """A table cannot be read. The message says where, and what to do."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that holds something."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    @property
    def filled(self) -> int:
        """The number of cells that hold something."""
        return sum(bool(cell.strip()) for cell in self.cells)

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


class Block(NamedTuple):
    """Consecutive rows, as one flat list in which a row begins every `stride` cells."""

    lines: Sequence[int]
    cells: list[str]
    stride: int

    def column(self, column: int) -> list[str]:
        return self.cells[column :: self.stride]


def lines(text: str, offset: int = 0) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text, offset))


def offset_of(text: str, line: int) -> int:
    return sum(map(len, islice(lines(text), line - 1)))


def is_comment(line: str) -> bool:
    """A mark with text right after it may be a cell, such as `#N/A`, so that is no comment."""
    return line.startswith(("# ", "#\t", "#\n", "## ", "```"))


def rows(source: Iterator[str], line: int, separator: str, *, strict: bool) -> Iterator[Row]:
    """The rows that hold something, of text that begins at this line."""
    source = ("\n" if is_comment(text) else text for text in source)
    if separator == " ":
        source = (_BLANK.sub(" ", text).strip(" \n") + "\n" for text in source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=strict)
    first = line
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield Row(line, cells)
            line = first + reader.line_num
    except csv.Error as error:
        if strict:
            raise TableError(
                f"line {line} has a quotation mark out of place, or a huge cell ({error})"
            ) from None


def blocks(text: str, line: int, separator: str, width: int, shortest: int) -> Iterator[Block]:
    """The rows from this line on, each of which must have from `shortest` to `width` cells."""
    offset = offset_of(text, line)
    while offset < len(text):
        end = text.find("\n", offset + max(_BLOCK, 1024 * width)) + 1 or len(text)
        part = text[offset:end]
        bare = _unquoted(part, separator)
        if bare is None:
            break
        count = part.count("\n")
        if block := _regular(bare, range(line, line + count), separator, width):
            yield block
        elif batch := list(rows(lines(part), line, separator, strict=True)):
            yield _checked(batch, width, shortest)
        offset, line = end, line + count
    # A quoted cell may hold a line break, so from here only the CSV reader knows where rows end.
    found = rows(lines(text, offset), line, separator, strict=True)
    while batch := list(islice(found, _BATCH)):
        yield _checked(batch, width, shortest)


def _unquoted(part: str, separator: str) -> str | None:
    """`part` without quotation marks, if they only surround whole cells that need none."""
    if '"' not in part:
        return part
    pieces = part.split('"')
    inside = "".join(pieces[1::2])
    if separator == " " or separator in inside or "\n" in inside:
        return None
    edges = "\n" + part.replace(separator, "\n")
    return "".join(pieces) if edges.count('\n"') == edges.count('"\n') == len(pieces) // 2 else None


def _regular(part: str, numbers: range, separator: str, width: int) -> Block | None:
    """What `_checked` gives for rows that are all alike, several times sooner; None for others."""
    if "#" in part or "`" in part or "\0" in part:
        return None
    # A cell that marks each line's end shows whether all rows are equally long.
    marked = part.replace("\n", f"{separator}\0{separator}")
    if separator != " ":
        cells = marked.split(separator)
        cells.pop()
    elif part.isascii():
        cells = marked.split()
    else:
        return None
    stride, rest = divmod(len(cells), len(numbers))
    block = Block(numbers, cells, stride)
    if rest or stride <= width or block.column(stride - 1).count("\0") != len(numbers):
        return None
    spare = any(any(block.column(column)) for column in range(width, stride - 1))
    return block if all(map(str.strip, block.column(width - 1))) and not spare else None


def _checked(batch: list[Row], width: int, shortest: int) -> Block:
    for row in batch:
        if len(row.cells) != width:
            if row.width > width or len(row.cells) < shortest:
                raise TableError(
                    f"line {row.line} has {row.width} cell{'s' * (row.width > 1)}, but the table"
                    f" has {width} columns: correct it, or put '# ' before it to leave it out"
                )
            row.cells[:] = map(row.cell, range(width))
    cells = list(chain.from_iterable(row.cells for row in batch))
    return Block([row.line for row in batch], cells, width)
