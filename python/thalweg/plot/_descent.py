"""The path of a descent on its function."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

import thalweg as tw
from thalweg._arguments.checks import Floats
from thalweg.plot import _paths, _runs, _style
from thalweg.plot._functions import draw_curve, draw_levels, draw_surface
from thalweg.plot._landscape import Landscape, read_levels
from thalweg.plot._orbit import orbit
from thalweg.plot._progress import convergence


def descent(
    runs: Any,
    *,
    ax: Axes | None = None,
    bounds: Any = None,
    surface: bool = False,
    levels: Any = None,
    numbered: bool = False,
) -> Axes:
    """Draw the iterates of one or several descents on their function.

    One variable gives a curve, and two give level curves or a surface. With more, the picture is
    that of `convergence`. A function that a stream changes has no one graph, so the picture is then
    that of `orbit`, as it is for a result of `iterate`. The legend says how each run ended.

    Parameters
    ----------
    runs
        A result of `descend` with a history, a list of them, or a mapping from names to them.
    ax
        The axes to draw on; by default those of a new figure.
    bounds
        One `(low, high)` for each variable. By default the iterates fill the picture, and a run
        that diverges is followed until it flies off.
    surface
        Draw two variables in 3-D, as also happens on axes made with `projection="3d"`.
    levels
        The heights of the level curves, or about how many to draw.
    numbered
        Write each iteration's number beside its point, for as long as the points stand apart.

    Examples
    --------
    >>> import thalweg as tw
    >>> runs = [tw.descend("x^2", 1, step, max_iterations=99, history=True) for step in (0.5, 1)]
    >>> [text.get_text() for text in tw.plot.descent(runs).get_legend().get_texts()]
    ['step 0.5: converged after 2 iterations', 'step 1: cycle of period 2', 'start', 'end']
    """
    listed, entries = _runs.labelled(runs, *_paths.KINDS)
    is_flat = not surface and getattr(ax, "name", None) != "3d"
    levels = read_levels(levels, is_flat and len(listed[0].variables) == 2 and has_ground(listed))
    if len(listed[0].variables) > 2 and all(isinstance(run, tw.DescentRun) for run in listed):
        return convergence(runs, ax=ax)
    if not has_ground(listed):
        if surface:
            raise ValueError("a surface needs descents on a function that no stream changes")
        return orbit(runs, ax=ax, bounds=bounds, numbered=numbered)
    ax, box = stage(listed, ax, bounds, surface, levels)
    paths = [coordinates(ax, run, box) for run in listed]
    _paths.draw(ax, listed, entries, paths)
    if numbered:
        _paths.number(ax, listed, paths)
    for path, colour in zip(paths, _style.series(len(paths)), strict=True):
        if len(box) == 1 and len(
            lost := path[np.isnan(path[:, 1]) & (abs(path[:, 0] - box.mean()) < np.ptp(box) / 2), 0]
        ):
            floor = ax.get_xaxis_transform()
            ax.plot(lost[0], 0.03, "x", color=colour, transform=floor, label="f is undefined")
    _style.legend(ax, beside=len(box) == 2 or len(listed) > 2)
    return ax


def has_ground(runs: list[Any]) -> bool:
    """Whether each run descends a function that stays the same."""
    return all(isinstance(r, tw.DescentRun) and _runs.is_fixed(r, r.function) for r in runs)


def stage(
    runs: list[Any], ax: Axes | None, bounds: Any, surface: bool, levels: Any = None
) -> tuple[Axes, Floats]:
    """Draw the function that the runs descend, and give the axes and the box that they show."""
    if not _runs.are_alike(runs):
        raise ValueError(
            "the runs descend different functions or hold different parameters, so they share no"
            " picture: compare them with thalweg.plot.convergence"
        )
    surface = surface or getattr(ax, "name", None) == "3d"
    land = Landscape(runs[0].function, _runs.held(runs[0], runs[0].function), least=1 + surface)
    box = _frame(runs) if bounds is None else land.box(bounds)
    if surface:
        ax = _style.axes(ax, projection="3d")
        draw_surface(ax, land, box)
    else:
        ax = _style.axes(ax)
        if land.size == 1:
            draw_curve(ax, land, box)
        else:
            draw_levels(ax, land, box, levels)
    if land.size == 1 and bounds is None:
        values = np.concatenate(
            [run.history.value[:n] for run, n in zip(runs, _paths.framed(runs), strict=True)]
        )
        # Steep walls beside the iterates would flatten the valleys.
        heights = land.heights(box)
        low, high = _style.span(np.append(values, heights[:1]), 0.8)
        ax.set_ylim(_style.span(np.append(values, heights.clip(low, high))))
    return ax, box


def coordinates(ax: Any, run: Any, box: Floats) -> Floats:
    """Where each iterate goes on these axes, up to the first that is gone for good."""
    path = _paths.places(run)
    if len(box) == 1 or ax.name == "3d":
        path = np.column_stack([path, _style.drawable(run.history.value)])
    return _paths.within_reach(ax, run, path)


def _frame(runs: list[Any]) -> Floats:
    """A box around the iterates, wide enough to show the valley that they are in."""
    box = np.array([_style.span(column, 0) for column in _paths.in_view(runs).T])
    middle, half = box.mean(axis=1), np.ptp(box, axis=1) / 2
    if len(box) == 2:
        half = np.maximum(half, 0.6 * half.max())
    box = middle[:, None] + 1.25 * half[:, None] * [-1, 1]
    # A run that comes from one side would otherwise leave its minimum at the edge.
    for run in runs:
        if run.status in (tw.Status.CONVERGED, tw.Status.STOPPED):
            box[:, 0] = np.minimum(box[:, 0], run.x - 0.8 * half)
            box[:, 1] = np.maximum(box[:, 1], run.x + 0.8 * half)
    return box  # type: ignore[no-any-return]
