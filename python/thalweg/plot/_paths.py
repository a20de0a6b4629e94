"""The iterates of descents and other iterations, as paths across a picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

import thalweg as tw
from thalweg._arguments.checks import Floats
from thalweg.plot import _runs, _style

#: The results that have a path.
KINDS = (tw.DescentRun, tw.IterationRun)
#: Later iterates are drawn as dots, as lines between them would blot out a chaotic run.
JOINED = 120
#: The most iterates of a run that get their number.
_NUMBERED = 30
#: The least distance between numbered points, as a share of the axes.
_GAP = 0.045
#: The endings of runs that may have flown off.
_RUNAWAYS = (tw.Status.DIVERGED, tw.Status.EXHAUSTED)


def places(run: Any) -> Floats:
    """The recorded iterates, with a column for each variable."""
    return _style.drawable(run.history.x).reshape(len(run.history), -1)


def before_flight(run: Any) -> int:
    """How many recorded iterates come before the run flies off; all of them, if it never does."""
    path = places(run)
    moves = abs(np.diff(path, axis=0)).max(axis=1)
    if run.status not in _RUNAWAYS or len(moves) < 2:
        return len(path)
    heights = getattr(run.history, "value", path[:, 0])
    defined = np.flatnonzero(np.isfinite(heights)).max(initial=0) + 1
    distance = abs(path - path[0]).max(axis=1)
    # Under momentum or noise a flight has lulls. So far from the start, a move is only a sign of
    # staying if it is shorter than one in the first half of the run so far.
    early = np.maximum.accumulate(moves)[np.arange(1, len(moves)) // 2]
    is_near = distance[2:] < 10 * (1 + abs(path[0]).max())
    shrinking = np.flatnonzero(moves[1:] < np.where(is_near, moves[:-1], early))
    settled = shrinking[-1] + 2 if len(shrinking) else 1
    reach = np.ptp(path[: settled + 1], axis=0).max()
    if run.status is tw.Status.EXHAUSTED and distance[-1] < 100 * reach * len(moves):
        return len(path)
    return int(np.clip(np.argmin(np.append(distance <= 3 * reach, False)), 1, defined + 1))


def framed(runs: list[Any]) -> list[int]:
    """How many iterates of each run to keep in view. Those that fly off yield to any others."""
    counts = [before_flight(run) for run in runs]
    stays = [count == len(run.history) for run, count in zip(runs, counts, strict=True)]
    return [n if stay or not any(stays) else 1 for n, stay in zip(counts, stays, strict=True)]


def in_view(runs: list[Any]) -> Floats:
    """The iterates that a picture of these runs should hold."""
    return np.concatenate([places(run)[:n] for run, n in zip(runs, framed(runs), strict=True)])


def within_reach(ax: Any, run: Any, path: Floats) -> Floats:
    """A run's path on these axes, up to the first point that is gone for good."""
    limits = np.array([ax.get_xlim(), ax.get_ylim(), *([ax.get_zlim()] if ax.name == "3d" else [])])
    middle = limits.mean(axis=1)
    with np.errstate(all="ignore"):
        far = abs((path - middle) / np.ptp(limits, axis=1)).max(axis=1, keepdims=True)
        end = max(np.flatnonzero(far <= 0.5).max(initial=0) + 2, 2)
        if run.status in _RUNAWAYS:
            path, far = path[:end], far[:end]
        if ax.name == "3d":  # Such axes do not clip.
            return np.where(far <= 0.55, path, np.nan)
        # A line to a point very far off keeps its direction, which the renderer would lose.
        return np.where(far > 1e4, middle + (path - middle) * (1e4 / far), path)


def draw(ax: Axes, runs: list[Any], entries: list[str], paths: list[Floats]) -> None:
    """Each run's iterates at the points of its path."""
    for name, path, colour in zip(entries, paths, _style.series(len(runs)), strict=True):
        look: dict[str, Any] = {"color": colour, "zorder": 3}
        rest = path[JOINED:]
        if len(rest) and _is_smooth(ax, path):
            shown = path[_runs.spread(len(path), _style.CROWD // 2, early=True)]
            ax.plot(*shown.T, linewidth=0.9, **look)
        elif ax.name != "3d" and len(rest) > _style.CROWD // 20 and _covers(ax, rest) > JOINED:
            # An attractor, which the lines of the first steps would only cross out.
            _style.dots(ax, *path[_runs.spread(len(path), 5 * _style.CROWD)].T, label=name, **look)
            continue
        elif len(rest):
            shown = rest[_runs.spread(len(rest), _style.CROWD // 2)]
            ax.plot(*shown.T, "o", markersize=3.5, **look)
        ax.plot(*path[:JOINED].T, "o-", markersize=3.5, linewidth=0.9, label=name, **look)
    mark_ends(ax, runs, paths)


def mark_ends(ax: Axes, runs: list[Any], paths: list[Floats]) -> None:
    """A ring where each path begins, and a star where it ends, unless it flies off."""
    ended = False
    for run, path, colour in zip(runs, paths, _style.series(len(runs)), strict=True):
        ax.plot(*path[:1].T, "o", markersize=8, mfc="white", mec=colour, zorder=5)
        if before_flight(run) == len(run.history) and run.status is not tw.Status.DIVERGED:
            ax.plot(*path[-1:].T, "*", markersize=14, mfc=colour, mec=_style.INK, zorder=5)
            ended = True
    nowhere = np.empty((paths[0].shape[1], 0))
    ax.plot(*nowhere, "o", markersize=8, mfc="white", mec=_style.INK, label="start")
    if ended:
        ax.plot(*nowhere, "*", markersize=12, mfc=_style.GREY, mec=_style.INK, label="end")


def number(ax: Any, runs: list[Any], paths: list[Floats]) -> None:
    """The iteration of each early point, unless it would be written over another."""
    corner = np.array([min(ax.get_xlim()), min(ax.get_ylim())])
    taken = np.empty((0, 2))
    halo = [withStroke(linewidth=3, foreground="white")]
    for run, path, colour in zip(runs, paths, _style.series(len(runs)), strict=True):
        spots = _shares(ax, path[:_NUMBERED, :2] - corner)
        # Once the points crowd, a number could be taken for a neighbour's.
        apart = np.append(abs(np.diff(spots, axis=0)).max(axis=1) > _GAP, False)
        spots = spots[: np.argmin(apart) + 1]
        for count, point, place in zip(run.history.iteration, path, spots, strict=False):
            is_seen = np.isfinite(point).all() and abs(place - 0.5).max() < 0.5
            if is_seen and (abs(taken - place).max(axis=1) > _GAP).all():
                taken = np.vstack([taken, place])
                look = {"color": colour, "weight": "bold", "path_effects": halo, "zorder": 6}
                ax.text(*point, f"  {count:,}", va="bottom", **look)


def _shares(ax: Axes, path: Floats) -> Floats:
    """The first two coordinates, in widths and heights of the axes."""
    sides: Floats = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    return np.nan_to_num(path[:, :2] / sides)


def _is_smooth(ax: Axes, path: Floats) -> bool:
    """Whether the later steps are so short that a line through them can be followed."""
    return bool(np.median(abs(np.diff(_shares(ax, path[JOINED - 1 :]), axis=0)).max(axis=1)) < 0.02)


def _covers(ax: Axes, path: Floats) -> int:
    """How many places the path visits, at about the size of a dot."""
    return len(np.unique((200 * _shares(ax, path[-_style.CROWD :])).round(), axis=0))
