"""A perceptron's points, regions and separator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

import thalweg as tw
from thalweg._arguments.checks import Floats
from thalweg.plot import _data, _runs, _style, _text

_CLASSES = ((_style.BLUE, "o"), (_style.ORANGE, "^"))
#: More wrong rows than this are not ringed, as the rings would hide the points.
_RINGED = 100
#: The view grows by at most so many times its size, to take in a separator.
_REACH = 2


def perceptron(
    run: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    at: Sequence[int] = (),
) -> Axes:
    """Draw the rows by class, the region of each class, and the separator between them.

    One feature is drawn along a line for each class. With more than two, so is the weighted sum.

    Parameters
    ----------
    run
        A result of `thalweg.perceptron`. A list of them, or a mapping from names to them, gives
        the separator of each, and no regions.
    X, y
        The rows to draw and their labels.
    ax
        The axes to draw on; by default those of a new figure.
    names
        The names of the features and then of the target. By default they are a data frame's
        columns, or else x1, x2 and y.
    at
        Also draw the separator as it stood after each of these numbers of iterations. This needs
        the run's history, and one or two features. The view widens to show each.

    Examples
    --------
    >>> import thalweg as tw
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "no", "no", "yes"]
    >>> ax = tw.plot.perceptron(tw.perceptron(X, y), X, y, names=["a", "b", "both"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['both = no', 'both = yes', 'separator']
    """
    listed, entries = _runs.labelled(run, tw.PerceptronRun, recorded=False)
    first, is_alone = listed[0], isinstance(run, tw.PerceptronRun)
    earlier = _runs.earlier(first, at, most=2)
    if not is_alone and (earlier or len(first.weights) > 2):
        raise ValueError("several runs share a picture only without at, on one or two features")
    for each in listed:
        _data.labels(y, _data.features(each, X, y), each)
    scene = Scene(first, X, y, ax, names)
    ax = scene.ax
    if not is_alone:
        # The scene knows only the first run's threshold.
        pairs = zip(listed, entries, strict=True)
        lines = [(name, r.weights, r.bias - r.threshold + first.threshold) for r, name in pairs]
        scene.separator.remove()
        _draw_others(scene, lines, _style.series(len(lines)))
        _style.legend(ax, beside=True)
        return ax
    # Most rows leave the separator where it is.
    counts: dict[tuple[float, ...], list[int]] = {}
    for count, weights, bias in earlier:
        counts.setdefault((*weights, bias), []).append(count)
    lines = [
        (
            _after(when) + ", as at the end" * (state == (*run.weights, run.bias)),
            np.array(state[:-1]),
            state[-1],
        )
        for state, when in counts.items()
    ]
    _draw_others(scene, lines, _style.ordered(len(lines)))
    scene.show(run.weights, run.bias)
    if not np.size(scene.separator.get_xdata()):
        scene.separator.set_label("")
    if 0 < np.count_nonzero(scene.wrong) <= _RINGED:
        ax.plot(
            *scene.places[scene.wrong].T, "o",
            markersize=12, mfc="none", mec=_style.INK, mew=0.8, label="misclassified",
        )  # fmt: skip
    right = np.count_nonzero(~scene.wrong)
    _text.entitle(ax, f"{_text.ending(run)}, {right:,} of {len(scene.wrong):,} right")
    _style.legend(ax, beside=True)
    return ax


def _after(counts: list[int]) -> str:
    *others, last = counts
    listed = ", ".join([str(count) for count in others[:3]] + ["…"] * (len(others) > 3))
    return f"after {listed}{' and ' * bool(others)}{_text.counted(last)}"


def _draw_others(scene: Scene, lines: list[tuple[str, Floats, float]], colours: list[Any]) -> None:
    """Separators, each in view. Where several coincide, their dashes take turns."""
    for _, weights, bias in lines:
        scene.take_in(weights, bias)
    ends = [scene.divide(weights, bias)[0] for _, weights, bias in lines]
    near = 0.01 * np.ptp([scene.ax.get_xlim(), scene.ax.get_ylim()], axis=1)
    for at, ((name, weights, _), line, colour) in enumerate(zip(lines, ends, colours, strict=True)):
        same = [
            index
            for index, other in enumerate(ends)
            if other.shape == line.shape and (abs(other - line) <= near).all()
        ]
        dashes = (4 * same.index(at), (4, 4 * len(same) - 4)) if len(same) > 1 else (0, (4, 1.5))
        name += "" if len(line) else ", out of view" if weights.any() else ", no line"
        # Above the run's own separator, which shows between the dashes.
        above = scene.separator.get_zorder() + 0.1
        scene.ax.plot(*line.T, linestyle=dashes, color=colour, lw=1.8, zorder=above, label=name)


class Scene:
    """The rows on their axes, with a separator and regions that `show` moves."""

    def __init__(self, run: Any, X: Any, y: Any, ax: Axes | None, names: Any) -> None:
        self.count, self.threshold = len(run.weights), run.threshold
        rows = _data.features(run, X, y)
        high = _data.labels(y, rows, run)
        *columns, target = _data.names(names, run, X, y, self.count)
        sums = run.decision_function(rows)
        self.wrong = ~np.isfinite(sums) | ((sums >= run.threshold) != high)
        self.ax = ax = _style.axes(ax)
        classes = [str(name) for name in run.classes.tolist()]
        if self.count == 2:
            self.places = _style.drawable(rows)
            ax.set(xlim=_style.span(rows[:, 0], 0.12), ylim=_style.span(rows[:, 1], 0.12))
            _text.label(ax, columns[0], columns[1])
        else:
            along = rows[:, 0] if self.count == 1 else sums
            # Rows that would hide one another are spread across their class's line.
            scatter = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows)) * (len(rows) > 20)
            self.places = _style.drawable(np.column_stack([along, high + scatter]))
            cuts = [run.threshold] * (self.count > 2)
            ax.set(xlim=_style.span(np.append(along, cuts), 0.12), ylim=(-0.6, 1.6))
            ax.set_yticks([0, 1], [_text.literal(name).lstrip() for name in classes])
            _text.label(ax, columns[0] if self.count == 1 else "weighted sum", target)
        self.regions = []
        for side, (colour, marker) in enumerate(_CLASSES):
            _style.dots(
                ax, *self.places[high == side].T, among=len(rows), color=colour, marker=marker,
                zorder=3, label=f"{_text.literal(target)} = {_text.literal(classes[side]).strip()}",
            )  # fmt: skip
            region = Polygon(np.empty((0, 2)), facecolor=colour, alpha=0.13, zorder=0)
            self.regions.append(region)
            ax.add_artist(region)
        (self.separator,) = ax.plot(
            [], [], color=_style.INK, lw=2, zorder=2.5 if len(rows) < 5000 else 4, label="separator"
        )

    def take_in(self, weights: Floats, bias: float) -> None:
        """Widen the view, if the separator passes by outside it."""
        if len(self.divide(weights, bias)[0]):
            return
        view = np.array([self.ax.get_xlim(), self.ax.get_ylim()])[: self.count]
        middle, sides = view.mean(axis=1), np.ptp(view, axis=1)
        with np.errstate(all="ignore"):
            # The way to the nearest point of the line, in sides of the view.
            slopes = weights * sides
            way = slopes * (self.threshold - bias - weights @ middle) / (slopes @ slopes)
        if abs(way).max() < _REACH + 0.5:
            point = middle + 1.2 * way * sides
            view = np.column_stack([np.minimum(view[:, 0], point), np.maximum(view[:, 1], point)])
            self.ax.set(**dict(zip(("xlim", "ylim"), view, strict=False)))

    def show(self, weights: Floats, bias: float) -> None:
        line, *sides = self.divide(weights, bias)
        self.separator.set_data(*line.T)
        for region, corners in zip(self.regions, sides, strict=True):
            region.set_xy(corners)

    def divide(self, weights: Floats, bias: float) -> list[Floats]:
        """The ends of the separator within the view, and the corners of each class's region."""
        if self.count > 2:
            weights, bias = np.ones(1), 0.0
        (left, right), (bottom, top) = self.ax.get_xlim(), self.ax.get_ylim()
        corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
        with np.errstate(all="ignore"):
            scale = max(abs(weights).max(), 1)
            sums = corners[:, : len(weights)] @ (weights / scale) + (bias - self.threshold) / scale
        line: list[Floats] = []
        sides: tuple[list[Floats], ...] = ([], [])
        for here in range(4 if np.isfinite(sums).all() else 0):
            there = (here + 1) % 4
            sides[int(sums[here] >= 0)].append(corners[here])
            if (sums[here] >= 0) != (sums[there] >= 0):
                share = sums[here] / (sums[here] - sums[there])
                for outline in (line, *sides):
                    outline.append(corners[here] + share * (corners[there] - corners[here]))
        return [np.reshape(outline, (-1, 2)) for outline in (line, *sides)]
