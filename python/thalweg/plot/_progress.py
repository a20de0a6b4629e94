"""Quantities against the iteration."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import thalweg as tw
from thalweg._arguments import checks
from thalweg._arguments.checks import Floats
from thalweg.plot import _paths, _runs, _style, _text

#: A long curve is cut into so many even stretches, and as many that favour its start.
_STRETCHES = 500
#: Of more variables than this, the legend names none.
_NAMED = 12


def convergence(runs: Any, field: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how one or several descents or iterations progress.

    Parameters
    ----------
    runs, ax
        As for `descent`.
    field
        "value" (the default for descents), "gradient_norm", "move" (the default for other
        iterations: the most that a coordinate changed) or "x" (each variable). The scale of the
        first three is logarithmic if they span several powers of ten.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.descend("x^2 + y^2 + z^2", (1, 2, 3), 0.1, history=True)
    >>> tw.plot.convergence(run, "gradient_norm").get_yscale()
    'log'
    """
    listed, entries = _runs.labelled(runs, *_paths.KINDS)
    descents = all(isinstance(run, tw.DescentRun) for run in listed)
    fields = ("value", "gradient_norm") * descents + ("move", "x")
    field = checks.choice("field", fields[0] if field is None else field, fields)
    ax = _style.axes(ax)
    curves, framed = [], []
    for run, name, count in zip(listed, entries, _paths.framed(listed), strict=True):
        heights, names = _heights(run, field), [name]
        if (size := heights.shape[1]) > 1:
            whose = f", {name}" * (len(listed) > 1)
            names = [f"{v}{whose}" * (bool(name) and size <= _NAMED) for v in run.variables]
        end = _paths.before_flight(run) + 1
        counts = run.history.iteration[:end]
        curves += [(counts, *curve) for curve in zip(heights[:end].T, names, strict=True)]
        framed.append(heights[: count + (field == "move")].ravel())
    draw_progress(ax, curves, np.concatenate(framed), np.inf if field == "x" else 2.5)
    height = field.replace("_", " ")
    if field == "x":
        height = listed[0].variables[0] if len(curves) == len(listed) else "coordinate"
    elif field == "move" and any(map(_runs.is_thinned, listed)):
        height = "move between recorded iterates"
    is_split = len(listed) == 1 < len(curves)
    _text.label(ax, "iteration", height, _text.ending(run) if is_split else _runs.title(listed))
    _style.legend(ax, beside=len(curves) > 2 or field == "x")
    return ax


def _heights(run: Any, field: str) -> Floats:
    """A row for each recorded iterate, and a column for each curve."""
    if field == "x":
        return _paths.places(run)
    if field == "move":
        return abs(np.diff(_paths.places(run), axis=0, prepend=np.nan)).max(axis=1, keepdims=True)  # type: ignore[no-any-return]
    if field == "value":
        return run.history.value[:, None]  # type: ignore[no-any-return]
    slopes = _style.drawable(run.history.gradient).reshape(len(run.history), -1)
    return np.hypot.reduce(abs(slopes), axis=1, keepdims=True)


def outline(heights: Floats) -> checks.Integers:
    """The places that keep the look of a long curve: the extremes of each short stretch."""
    if len(heights) <= 4 * _STRETCHES:
        return np.arange(len(heights))
    edges = np.union1d(*(_runs.spread(len(heights), _STRETCHES, early=e) for e in (False, True)))
    extremes = [a + f(heights[a:b]) for a, b in pairwise(edges) for f in (np.argmin, np.argmax)]
    return np.union1d(edges[[0, -1]], extremes)


def draw_progress(
    ax: Axes, curves: list[tuple[Any, Floats, str]], framed: Floats, decades: float
) -> None:
    """Lines against the iteration, on a scale that holds the `framed` heights.

    It is logarithmic if they span more than so many `decades`.
    """
    framed = _style.drawable(framed)
    if logarithmic := _style.spans_decades(framed, decades):
        ax.set_yscale("log")
        limits = _style.log_span(np.log10(framed[framed > 0]))
    else:
        limits = _style.span(framed)
    ax.set_ylim(*limits)
    reach = limits[1] * 1e9 if logarithmic else np.ptp(limits) * 1e3
    for (counts, heights, name), colour in zip(curves, _style.series(len(curves)), strict=True):
        shown = outline(heights)
        heights = np.clip(heights[shown], limits[0] - reach, limits[1] + reach)
        marker = "o" if len(shown) <= 60 else ""
        ax.plot(counts[shown], heights, color=colour, marker=marker, markersize=3.5, label=name)
    lengths = [counts.max(initial=1) for counts, _, _ in curves]
    if max(lengths) > max(20 * min(lengths), 100):
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xlim(-0.2, 1.3 * max(lengths))
    else:
        _style.whole_ticks(ax.xaxis)
