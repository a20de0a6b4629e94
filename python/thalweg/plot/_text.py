"""Labels and titles. Whatever a caller wrote passes through `literal`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thalweg import Function, Status
from thalweg._graph import composites, printing
from thalweg._results.result import counted as counted

MINUS = "\N{MINUS SIGN}"
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST = 60
_LEAST_DEFAULT_BUDGET = 10**6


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
    if title:
        entitle(ax, title)


def entitle(ax: Axes, title: str) -> None:
    if not ax.get_title():
        ax.set_title(literal(title).lstrip(), {"size": "medium"} if len(title) > 45 else None)


def number(value: float, digits: int = 4) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:.{max(digits, 6)}g}".replace("-", MINUS)


def point(values: Any, digits: int = 4) -> str:
    """A number, or the first few coordinates in brackets."""
    parts = [number(value, digits) for value in np.ravel(values)[:4]]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts[:3] + ['…'] * (len(parts) > 3))})"


def points(rows: Sequence[Any], digits: int = 4) -> list[str]:
    """Each point, with as many digits as it takes to tell those that differ apart."""
    different = len({point(row, 17) for row in rows})
    while len({point(row, digits) for row in rows}) < different:
        digits += 1
    return [point(row, digits) for row in rows]


def ending(run: Any) -> str:
    """How a run ended, in a few words."""
    if run.status is Status.CYCLE:
        return f"cycle of period {run.period:,}"
    after = f"after {counted(run.iterations)}"
    if run.status is Status.EXHAUSTED:
        # A budget below the default was chosen, and to reach it is no failure.
        return after if run.iterations < _LEAST_DEFAULT_BUDGET else f"not settled {after}"
    return f"{run.status.name.lower()} {after}"


def written(f: Function) -> str:
    """The formula, with `heaviside` and its kin under their names."""
    if len(f._graph.nodes) > 10 * _LONGEST:
        return str(f)
    return printing.formula(composites.named(f._graph), f.variables)


def formula(f: Function | str, parameters: Mapping[str, float]) -> str | None:
    """The formula and its parameters, if they are short enough for a title."""
    text = f if isinstance(f, str) else written(f)
    if len(text) > 2 * _LONGEST:
        return None
    text = re.sub(r"\^([0-9]+)(?![0-9.e^])", lambda power: power[1].translate(_RAISED), text)
    text = text.replace("*", "·").replace("-", MINUS)
    text += "".join(f", {name} = {number(value)}" for name, value in parameters.items())
    return text if len(text) <= _LONGEST else None
