"""Results as a summary, an aligned table, CSV or JSON."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

Columns = Mapping[str, NDArray[Any]]

#: Cells that are held as Python objects at a time.
_BATCH = 2**16


def brief(value: Any) -> str:
    """A number to twelve digits, and a vector of them in brackets."""
    if np.ndim(value):
        return f"[{', '.join(map(brief, value))}]"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def summary(title: str, lines: Sequence[Sequence[Any]]) -> str:
    """A title, and under it lines whose entries are set in columns.

    Examples
    --------
    >>> print(summary("Line", [("slope", 0.5), ("intercept", 2.0)]))
    Line
      slope      0.5
      intercept  2
    """
    cells = [[brief(entry) for entry in line] for line in lines]
    widths: dict[int, int] = {}
    for line in cells:
        for column, cell in enumerate(line[:-1]):
            widths[column] = max(widths.get(column, 0), len(cell))
    body = ("  ".join(c.ljust(widths.get(i, 0)) for i, c in enumerate(line)) for line in cells)
    return "\n".join([title, *(f"  {line}".rstrip() for line in body)])


def flat(name: str, values: NDArray[Any]) -> Columns:
    """One column, or for a vector in each row, `name_0`, `name_1` and so on."""
    if values.ndim == 1:
        return {name: values}
    return {f"{name}_{index}": column for index, column in enumerate(values.T)}


def _batches(columns: Columns) -> Iterator[list[list[Any]]]:
    rows = max(1, _BATCH // len(columns))
    for start in range(0, len(next(iter(columns.values()))), rows):
        yield [column[start : start + rows].tolist() for column in columns.values()]


def write_table(columns: Columns, stream: TextIO) -> None:
    def texts() -> Iterator[list[list[str]]]:
        yield [[name] for name in columns]
        for batch in _batches(columns):
            yield [[f"{v:.10g}" if type(v) is float else str(v) for v in part] for part in batch]

    widths = np.max([[max(map(len, part)) for part in batch] for batch in texts()], axis=0)
    line = "  ".join(f"%{width}s" for width in widths) + "\n"
    for batch in texts():
        stream.write("".join(line % row for row in zip(*batch, strict=True)))


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that begins with one of these, unless an apostrophe is first."""
    return f"'{cell}" if cell.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else cell


def write_csv(columns: Columns, stream: TextIO) -> None:
    """Floats have the shortest digits that read back to the same bits."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    for batch in _batches(columns):
        safe = (map(_as_text, part) if type(part[0]) is str else part for part in batch)
        writer.writerows(zip(*safe, strict=True))


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, Mapping):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    array = np.asarray(value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        array = np.where(np.isfinite(array), array.astype(object), np.array(None))
    return array.tolist()


def as_json(fields: Mapping[str, Any]) -> str:
    """Strict JSON, which has no NaN or infinity: those are null.

    Examples
    --------
    >>> as_json({"x": np.array([1.5, np.inf])})
    '{"x": [1.5, null]}'
    """
    return json.dumps(_plain(fields), allow_nan=False)
