"""Reads features and a target from a table, as people save it.

`rows` gives rows of cells, `layout` finds the table in the first of them, and `columns` turns
blocks of rows into arrays. Every refusal is a `TableError`.
"""

import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg.cli.table import layout, rows
from thalweg.cli.table.cells import day, loose, quoted, words
from thalweg.cli.table.columns import MOST_LABELS, Reader
from thalweg.cli.table.rows import TableError as TableError

#: "Atomic number" and "refractive index" are measurements, so only "id" may follow any word.
_IDENTIFIER = re.compile(
    r"(?-i:.*[a-z]I[Dd])|.*(\b|_)id|#|row(names?)?|record|serial|obs(ervation)?|unnamed: 0"
    r"|(row|line|record|serial|sample|case|obs|item|sl?)?[\W_]*(index|idx|number|num|no|nr|#)\.?",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|summe|gesamt)\W*", re.IGNORECASE)


class Table(NamedTuple):
    """The chosen columns, with their names, and what the user should know of how they were read."""

    X: NDArray[np.float64]
    y: NDArray[Any]
    sigma: NDArray[np.float64] | None
    features: list[str]
    target: str
    #: If `y` holds labels, the different ones, sorted.
    labels: list[Any]
    notes: list[str]


def read(data: bytes, *, labels: bool = False, **asked: Any) -> Table:
    """The table in `data`, as the command's options ask. With `labels`, the target holds those."""
    sheet, margin, advice = asked.get("sheet"), None, ""
    if sheet or data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        text, sheet, margin = rows.sheet_text(data, sheet, asked.get("decimal") or ".")
    else:
        text = rows.plain_text(data)
    separator = "," if sheet else asked.get("separator")
    try:
        found = layout.find(text, separator, asked.get("header"), asked.get("skip", 0))
        advice = found.advice
        table = _table(Reader(text, found, margin, asked), labels, asked)
    except TableError as error:
        where = f" (in the sheet {sheet!r}; --sheet chooses another)" * bool(sheet)
        raise TableError(f"{error}{advice}{where}") from None
    return table._replace(notes=[f"read the sheet {sheet!r}"] * bool(sheet) + table.notes)


def _table(reader: Reader, labelled: bool, asked: Any) -> Table:
    names = [name or f"column {at + 1}" for at, name in enumerate(reader.layout.names)]
    chosen, goal, sigma, texts = _choose(reader, names, labelled, asked)
    used = [*chosen, *[goal] * (not labelled), *sigma]
    first: dict[str, int] = {}  # Until all are known, a label is the line where it first stands.
    parts, marks, lines = [], [], []
    for block in reader.blocks():
        parts.append(reader.numbers(block, used))
        lines.append(block.lines)
        reader.refuse_numbers(block, texts)
        if labelled and len(first) <= MOST_LABELS:
            spellings = map(first.setdefault, block.cells.texts([goal]), block.lines)
            marks.append(np.fromiter(spellings, int))
    # A row of totals under a table is all numbers but for its name, and would pass for data.
    leading = block.cells.texts([0])
    for line, cell in zip(block.lines[-4:], leading[-4:], strict=True):
        if goal and _TOTAL.fullmatch(cell.strip()) and leading.count(cell) == 1:
            fault = f"{quoted(cell)} marks a summary of the rows above"
            raise reader.error(line, 0, f"{fault}; put '# ' before the line to leave it out")
    values, labels = np.concatenate(parts), reader.labels(goal, first)
    if sigma and (bad := values[:, -1] <= 0).any():
        raise reader.error([*chain(*lines)][bad.argmax()], sigma[0], "sigma must be above zero")

    named = [at for at, c in enumerate(chosen) if _IDENTIFIER.fullmatch(names[c])]
    counters = {
        chosen[at] for at in named if len(values) > 1 and (np.diff(values[:, at]) == 1).all()
    }
    counters = set() if asked.get("features") or len(counters) == len(chosen) else counters
    left_out = {"holding no numbers": texts, "counting the rows": sorted(counters)}
    notes = [
        f"left out, for {k}: {', '.join(names[c] for c in v)}" for k, v in left_out.items() if v
    ]
    y = np.concatenate(marks) if labelled else values[:, len(chosen)]
    if asked.get("drop_missing"):
        whole = ~np.isnan(values).any(axis=1) & (np.isin(y, [*labels]) if labelled else True)
        if not whole.any():
            raise TableError("every row has a missing value: leave a column out with --ignore")
        notes.append(f"dropped {np.sum(~whole):,} of {len(y):,} rows, for missing values")
        values, y = values[whole], y[whole]
    notes += [f"{names[c]} holds percentages: 50% is 0.5" for c in used if reader.units[c] == "%"]
    for at, column in enumerate(used):
        if reader.units[column] == "date":
            origin = values[:, at].min() // 86400 * 86400
            values[:, at] = (values[:, at] - origin) / 86400
            names[column] += f" (days since {day(origin)})"
    y, classes = _named(y, labels) if labelled else (values[:, len(chosen)], [])
    kept = {at: names[column] for at, column in enumerate(chosen) if column not in counters}
    X = values[:, [*kept] if counters else slice(len(chosen))]
    errors = values[:, -1] if sigma else None
    return Table(X, y, errors, [*kept.values()], names[goal], classes, notes)


def _named(marks: NDArray[Any], labels: dict[int, Any]) -> tuple[NDArray[Any], list[Any]]:
    """The label that each mark stands for, and those that occur. Sorting every row's is slow."""
    names, place = np.array([*labels.values()]), np.zeros(max(labels) + 1, int)
    place[[*labels]] = range(len(labels))
    places = place[marks]
    return names.take(places), sorted({*names[np.bincount(places).nonzero()].tolist()})


def _choose(reader: Reader, names: list[str], labelled: bool, asked: Any) -> tuple[Any, ...]:
    """The features, the target, any sigma, and the columns of text that are left out unasked."""
    features, ignored = (_indices(names, asked.get(key, ())) for key in ("features", "ignore"))
    target, sigma = (
        _indices(names, [asked[k]] if asked.get(k) else ()) for k in ("target", "sigma")
    )
    if target[1:] or sigma[1:]:
        raise TableError(f"--{'target' if target[1:] else 'sigma'} takes one column")
    _, _, (corner, *header), sample, texts, _ = reader.layout
    # pandas and R number the rows in a first column with no name.
    numbered = not corner and all(header) and len(header) > 1 and all(map(str.isdigit, sample[0]))
    aside = {*ignored, *sigma}
    offered = [c for c in range(numbered, len(names)) if c not in aside]
    numeric = [c for c in offered if c not in texts]
    # Remarks and dates often stand last. Where too little else is left, the last is at fault.
    amounts = [
        c for c in numeric if reader.units[c] != "date" and len(numeric) > 1 and not labelled
    ]
    goal = (target or amounts or offered or [0])[-1]
    chosen = [c for c in features if c not in aside] if features else sorted({*numeric} - {goal})
    if goal in chosen or goal in aside:
        raise TableError(f"{names[goal]} is the target, so no other option can name it")
    if not chosen:
        raise TableError(f"no column of numbers is left beside the target, {names[goal]}")
    unused = sorted(texts - {goal, *chosen, *aside})
    return chosen, goal, sigma, [c for c in unused if not features or (not target and c > goal)]


def _indices(names: list[str], lists: Any) -> list[int]:
    """The columns in lists with commas: by name, in any letter case if need be, or by number."""
    alike: dict[str, list[int]] = {}
    for column, name in enumerate(names if lists else ()):
        alike.setdefault(loose(name), []).append(column)
    alike, chosen = {str(at + 1): [at] for at in range(len(names))} | alike, []
    for name in chain(*([text] if loose(text) in alike else text.split(",") for text in lists)):
        near = alike.get(loose(name), [])
        chosen += (found := [c for c in near if names[c] == words(name)] or near)
        if found[1:]:
            both = f"columns {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}"
            raise TableError(f"{both}: choose one by its number")
        if not found:
            known = ", ".join(map(quoted, names[:20]))
            raise TableError(f"no column is named {quoted(name)}: give a number, or one of {known}")
    return chosen
