"""The iterates of any map: a cobweb in one variable, and the orbit in two."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thalweg._arguments.checks import Floats
from thalweg.plot import _paths, _runs, _style, _text
from thalweg.plot._landscape import Landscape, read_bounds
from thalweg.plot._progress import convergence


def orbit(runs: Any, *, ax: Axes | None = None, bounds: Any = None, numbered: bool = False) -> Axes:
    """Draw the iterates of one or several iterations or descents, without any level curves.

    A fixed map of one variable gives a cobweb, and two variables give the orbit in their plane.
    Otherwise each variable is drawn against the iteration.

    Parameters
    ----------
    runs
        A result of `iterate` or `descend` with a history, a list of them, or a mapping from names
        to them.
    ax
        The axes to draw on; by default those of a new figure. If they hold a picture, such as
        that of `function`, they keep its limits.
    bounds
        One `(low, high)` for each variable. By default the iterates fill the picture.
    numbered
        As for `descent`.

    Examples
    --------
    >>> import thalweg as tw
    >>> ax = tw.plot.orbit(tw.iterate("cos(x)", 1, history=True))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x', 'next x')
    """
    listed, entries = _runs.labelled(runs, *_paths.KINDS)
    if not has_plane(listed):
        return convergence(runs, "x", ax=ax)
    ax = stage(listed, ax, bounds)
    paths = [coordinates(ax, run) for run in listed]
    if len(listed[0].variables) == 2:
        _paths.draw(ax, listed, entries, paths)
    else:
        colours = _style.series(len(listed))
        for run, name, path, colour in zip(listed, entries, paths, colours, strict=True):
            web = threads(run, path[: _paths.JOINED])
            ax.plot(*web.T, color=colour, linewidth=0.9, zorder=3, label=name)
            shown = path[_runs.spread(len(path), _style.CROWD // 10)]
            ax.plot(*shown.T, "o", color=colour, markersize=3.5, zorder=3)
        _paths.mark_ends(ax, listed, paths)
    if numbered:
        _paths.number(ax, listed, paths)
    _style.legend(ax, beside=True)
    return ax


def has_plane(runs: list[Any]) -> bool:
    """Whether the runs have a cobweb, or an orbit in two variables."""
    return all(len(run.variables) == 2 for run in runs) or all(
        len(run.variables) == 1 and _runs.update(run) for run in runs
    )


def stage(runs: list[Any], ax: Axes | None, bounds: Any) -> Axes:
    """Axes for the runs, with the graph of each map if they have one variable."""
    ax, names = _style.axes(ax), runs[0].variables
    box = np.array([_style.span(column, 0.1) for column in _paths.in_view(runs).T])
    if bounds is not None:
        box = read_bounds(bounds, names)
    if bounds is not None or not ax.has_data():
        ax.set(xlim=box[0], ylim=box[-1])
    if len(names) == 2:
        _text.label(ax, names[0], names[1], _runs.title(runs))
        return ax
    is_shared = _runs.are_alike(runs)
    for run, colour in zip(runs, [_style.INK] if is_shared else _style.series(len(runs))):  # noqa: B905
        ax.plot(*_map(run).curve(np.array([ax.get_xlim()])), color=colour, linewidth=1.8)
    ax.axline((0, 0), slope=1, color=_style.GREY, linestyle="--", linewidth=0.9, zorder=1)
    ax.set_aspect("equal")
    _text.label(ax, names[0], f"next {names[0]}", _runs.title(runs))
    return ax


def coordinates(ax: Axes, run: Any) -> Floats:
    """Where each iterate goes: in the plane, or on the graph of a map of one variable."""
    path = _paths.places(run)
    if path.shape[1] == 1:
        path = np.column_stack([path, _style.drawable(_map(run).f(path[:, 0]))])
    return _paths.within_reach(ax, run, path)


def threads(run: Any, path: Floats) -> Floats:
    """The cobweb through points on a map's graph, by way of the diagonal."""
    if _runs.is_thinned(run):
        return path[:0]
    corners = np.stack([path, path[:, [1, 1]]], axis=1).reshape(-1, 2)
    return corners[:-1]


def _map(run: Any) -> Landscape:
    (update,) = _runs.update(run)
    return Landscape(update, _runs.held(run, update))
