"""Labels and titles. Whatever a caller wrote passes through `literal`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thalweg import Function, Status

MINUS = "\N{MINUS SIGN}"
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST = 60


def literal(text: object) -> str:
    """Text that matplotlib shows as it is, on one line of bounded length.

    Matplotlib reads `$` as the start of mathematics, and leaves a label that starts with `_` out
    of legends. `legend` takes off the space that is added here.
    """
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    if len(line) > _LONGEST + 20:
        line = line[: _LONGEST + 19] + "…"
    return " " * line.startswith("_") + line.replace("$", r"\$")


def label(ax: Axes, x: object, y: object, title: str | None = None) -> None:
    """Name the axes, and give them a title unless they have one."""
    ax.set_xlabel(literal(x).lstrip())
    ax.set_ylabel(literal(y).lstrip())
    if title and not ax.get_title():
        ax.set_title(literal(title).lstrip())


def number(value: float, digits: int = 4) -> str:
    return f"{value + 0.0:.{digits}g}".replace("-", MINUS)


def point(values: Any, digits: int = 4) -> str:
    """A number, or the first few coordinates in brackets."""
    parts = [number(value, digits) for value in np.ravel(values)[:4]]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts[:3] + ['…'] * (len(parts) > 3))})"


def points(rows: Iterable[Any]) -> list[str]:
    """Each point, with as many digits as it takes to tell those that differ apart."""
    listed = [tuple(np.ravel(row)[:3]) for row in rows]
    whole = [np.ravel(row) for row in rows]
    digits = 4
    while len({point(row, digits) for row in listed}) < len(set(listed)) and digits < 17:
        digits += 1
    return [point(row, digits) for row in whole]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def ending(run: Any) -> str:
    """How a run ended, in a few words."""
    if run.status is Status.CYCLE:
        return f"cycle of period {run.period:,}"
    word = "not settled" if run.status is Status.EXHAUSTED else run.status.name.lower()
    return f"{word} after {counted(run.iterations, 'iteration')}"


def formula(f: Function, parameters: Mapping[str, float]) -> str | None:
    """The formula and its parameters, if they are short enough for a title."""
    text = str(f)
    if len(text) > 2 * _LONGEST:
        return None
    text = re.sub(r"\^([0-9]+)(?![0-9.e^])", lambda power: power[1].translate(_RAISED), text)
    text = text.replace("*", "·").replace("-", MINUS)
    text += "".join(f", {name} = {number(value)}" for name, value in parameters.items())
    return text if len(text) <= _LONGEST else None
