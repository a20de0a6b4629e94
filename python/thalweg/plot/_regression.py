"""A neuron's or a least-squares fit, among its rows."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import thalweg as tw
from thalweg._arguments import checks
from thalweg._arguments.checks import Floats
from thalweg.plot import _data, _runs, _style, _text

#: Beyond this many rows, error bars would merge into a wall.
MOST_BARS = 1000


def neuron(
    run: tw.NeuronRun,
    X: ArrayLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    at: Sequence[int] = (),
) -> Axes:
    """Draw a neuron's line through the rows, beside the least-squares line.

    A neuron with an activation gives its curve alone. With several features, the picture is of
    predicted against observed values.

    Parameters
    ----------
    run
        A result of `thalweg.neuron`.
    X, y
        The rows to draw and their targets.
    ax
        The axes to draw on; by default those of a new figure.
    names
        The names of the features and then of the target. By default they are a data frame's
        columns, or else x and y.
    at
        Also draw the line as it stood after each of these numbers of iterations. This needs the
        run's history, and one feature.

    Examples
    --------
    >>> import thalweg as tw
    >>> x, y = [0, 1, 2], [1, 3, 5]
    >>> ax = tw.plot.neuron(tw.neuron(x, y), x, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['data', 'neuron: slope 2, bias 1', 'least squares: slope 2, bias 1']
    """
    earlier = _runs.earlier(_runs.checked(run, tw.NeuronRun), at, most=1)
    scene = Scene(run, X, y, ax, names)
    for (count, weights, bias), colour in zip(earlier, _style.ordered(len(earlier)), strict=True):
        outputs = scene.outputs(run, weights, bias)
        scene.heights.append(outputs.clip(*_style.span(scene.targets, 1)))
        name = f"after {_text.counted(count)}"
        scene.ax.plot(scene.along, outputs, color=colour, linewidth=1.4, label=name)
    scene.draw(run, "neuron", color=_style.VERMILION)
    if len(run.weights) == 1 and run.activation is None:
        scene.draw_least_squares()
    scene.finish(f"{_text.ending(run)}, loss {_text.number(run.loss)}", beside=bool(earlier))
    return scene.ax


def fit(
    fit: tw.LeastSquaresFit,
    X: ArrayLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    level: float | None = 0.95,
    kind: str = "confidence",
    residuals: bool = False,
) -> Axes:
    """Draw the line or polynomial of `thalweg.least_squares`, and its band, through the rows.

    The rows have error bars of the fit's `sigma`. If that differs from row to row, they have them
    only if they are the rows that were fitted, in the same order. With several features, the
    picture is of predicted against observed values, and has no band.

    Parameters
    ----------
    fit
        A result of `thalweg.least_squares`.
    X, y, ax, names
        As for `neuron`.
    level, kind
        The band, as for `LeastSquaresFit.interval`. With ``level=None`` there is none.
    residuals
        True gives the lower part of `ax` to a panel of the residuals.

    Examples
    --------
    >>> import thalweg as tw
    >>> x, y = [0, 1, 2, 3], [1, 3, 4, 8]
    >>> tw.plot.fit(tw.least_squares(x, y), x, y).get_title()
    'R² = 0.9308'
    """
    _runs.checked(fit, tw.LeastSquaresFit)
    checks.choice("kind", kind, ("confidence", "prediction"))
    if checks.flag("residuals", residuals) and isinstance(ax, Axes) and not ax.get_subplotspec():
        raise ValueError("ax must be a subplot, to make room for the residuals")
    if level is not None and kind == "prediction" and fit.sigma is not None and np.ptp(fit.sigma):
        raise ValueError("a prediction band needs one sigma for all rows, but the fit has several")
    scene = Scene(fit, X, y, ax, names)
    scene.draw(fit, "least squares", errors=True, color=_style.VERMILION)
    fitted = fit.predict(scene.rows)
    misses = _style.drawable(scene.targets) - _style.drawable(fitted)
    sigma = _bar_lengths(fit, scene.targets, misses)
    if scene.flat:
        _bars(scene.ax, scene.rows[:, 0], scene.targets, yerr=sigma)
        if sigma is not None:
            scene.heights += [scene.targets - sigma, scene.targets + sigma]
    else:
        _bars(scene.ax, scene.targets, fitted, xerr=sigma)
    band = None
    if scene.flat and level is not None:
        band = fit.interval(scene.along, level, kind)
        scene.shade(*band, f"{_text.number(100 * level, 6)}% {kind} band")
    if residuals:
        panel = _panel_below(scene.ax, shared=scene.flat)
        _draw_residuals(panel, scene.rows[:, 0] if scene.flat else fitted, misses, sigma)
        if band:
            middle = fit.predict(scene.along)
            _fill(panel, scene.along, band[0] - middle, band[1] - middle)

    digits = 4
    while _text.number(fit.r2, digits) == "1" and fit.r2 < 1 - 1e-12:
        digits += 1
    title = f"R² = {_text.number(fit.r2, digits)}"
    if fit.sigma is not None:
        title += f",  χ² = {_text.number(fit.chi2, 3)}"
    scene.finish(title)
    return scene.ax


def _bar_lengths(fit: tw.LeastSquaresFit, targets: Floats, misses: Floats) -> Floats | None:
    """The sigma of each row that is drawn, if it is known and there is room to show it."""
    if fit.sigma is None or len(targets) > MOST_BARS:
        return None
    if not np.ptp(fit.sigma):
        return np.full(len(targets), np.min(fit.sigma))
    sigma = np.asarray(fit.sigma)
    # The fitted rows are known by their residuals.
    rounding = 1e-12 * (np.abs(targets).max() + np.abs(misses))
    same = sigma.shape == misses.shape and (np.abs(misses - fit.residuals) <= rounding).all()
    return sigma if same else None


def _bars(ax: Axes, x: Floats, y: Floats, **lengths: Any) -> None:
    if all(length is not None for length in lengths.values()):
        look: dict[str, Any] = {"elinewidth": 1.4, "capsize": 3.5, "capthick": 1.4}
        if len(x) > 50:
            look = {"elinewidth": 0.7, "alpha": 0.5}
        ax.errorbar(x, y, fmt="none", ecolor=_style.BLUE, zorder=1.9, **look, **lengths)


def _fill(ax: Axes, along: Floats, low: Floats, high: Floats, **style: Any) -> None:
    ax.fill_between(along, low, high, color=_style.VERMILION, alpha=0.18, lw=0, **style)


def _panel_below(ax: Axes, *, shared: bool) -> Axes:
    """New axes in the lower part of `ax`, with its x axis or, if not `shared`, its y axis as x."""
    place: Any = ax.get_subplotspec()
    grid = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.06 if shared else None)
    ax.set_subplotspec(grid[0])
    panel: Axes = ax.figure.add_subplot(grid[1], sharex=ax if shared else None)
    panel.set(xlabel=ax.get_xlabel() if shared else ax.get_ylabel(), ylabel="residual")
    if shared:
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
        ax.xaxis.get_offset_text().set_visible(False)
    ax.figure.align_ylabels([ax, panel])
    ax.figure.sca(ax)
    return panel


def _draw_residuals(ax: Axes, places: Floats, misses: Floats, sigma: Floats | None) -> None:
    ax.axhline(0, color=_style.VERMILION, lw=1.2, zorder=1.5)
    _dots(ax, places, misses, sigma is not None)
    _bars(ax, places, misses, yerr=sigma)
    reach = np.abs(misses) + (0 if sigma is None else sigma)
    ax.set_ylim(_style.span([-reach, reach], 0.15))


def _dots(ax: Axes, x: Floats, y: Floats, barred: bool, **style: Any) -> None:
    # Large dots would hide short error bars.
    _style.dots(ax, x, y, among=max(len(x), 150 * barred), color=_style.BLUE, **style)


class Scene:
    """The rows on their axes, ready for models to be drawn through them."""

    def __init__(self, model: Any, X: Any, y: Any, ax: Axes | None, names: Any) -> None:
        self.rows = _data.features(model, X, y)
        count = self.rows.shape[1]
        self.targets = _data.quantities(y, self.rows)
        *columns, target = _data.names(names, model, X, y, count)
        self.ax = ax = _style.axes(ax)
        self.flat = count == 1
        self.barred = getattr(model, "sigma", None) is not None
        self.heights = [np.array(_style.span(self.targets, 0))]
        ends = _style.span(self.rows if self.flat else self.targets)
        self.along = np.linspace(*ends, 401)
        ax.set_xlim(ends)
        if self.flat:
            _dots(ax, self.rows[:, 0], self.targets, self.barred, label="data")
            _text.label(ax, columns[0], target)
        else:
            ax.plot(ends, ends, "--", color=_style.INK, lw=1.2, zorder=3, label="perfect fit")
            _text.label(ax, f"observed {target}", f"predicted {target}")

    def draw(self, model: Any, name: str, *, errors: bool = False, **style: Any) -> None:
        predicted = _style.drawable(model.predict(self.along if self.flat else self.rows))
        low, high = _style.span(self.targets, 1.5)
        # A model that has blown up must not squeeze the rows into a line.
        near = (predicted >= low) & (predicted <= high)
        inside = (self.along >= self.rows.min()) & (self.along <= self.rows.max())
        self.heights.append(predicted[near & inside if self.flat else near])
        if self.flat:
            name += _coefficients(model, errors) + ", out of view" * (not near.any())
            self.ax.plot(self.along, self.within_reach(predicted), lw=2, label=name, **style)
        else:
            lost = np.count_nonzero(~near)
            name += f", {_text.counted(int(lost), 'row')} out of view" * bool(lost)
            _dots(self.ax, self.targets, predicted, self.barred, label=name)

    def shade(self, low: Floats, high: Floats, name: str) -> None:
        low, high = _style.drawable(low), _style.drawable(high)
        if not (high > low).any():
            return
        _fill(self.ax, self.along, self.within_reach(low), self.within_reach(high), label=name)
        # A band that flares must not squeeze the rows either.
        self.heights += [np.clip(end, *_style.span(self.targets, 0.5)) for end in (low, high)]

    def within_reach(self, heights: Floats) -> Floats:
        """`heights`, with those far out of view brought to where the renderer can clip them."""
        low, high = _style.span(self.targets)
        return np.clip(heights, low - 1e4 * (high - low), high + 1e4 * (high - low))

    def outputs(self, run: Any, weights: Floats, bias: float) -> Floats:
        """The curve of a neuron of one feature, if it had these weights."""
        with np.errstate(all="ignore"):
            sums = self.along * weights[0] + bias
        return self.within_reach(sums if run.activation is None else run.activation(sums))

    def draw_least_squares(self) -> None:
        if best := least_squares(self.rows, self.targets):
            self.draw(best, "least squares", color=_style.INK, linestyle=(0, (3, 3)))

    def finish(self, title: str, *, beside: bool = False) -> None:
        self.ax.set_ylim(_style.span(np.concatenate(self.heights)))
        _text.entitle(self.ax, title)
        _style.legend(self.ax, beside=beside)


def least_squares(rows: Floats, targets: Floats) -> tw.LeastSquaresFit | None:
    """The fit to compare with, if the rows define one."""
    try:
        # Its warnings are about its coefficients' digits, which a picture does not show.
        with warnings.catch_warnings(action="ignore"):
            return tw.least_squares(rows, targets)
    except ValueError:
        return None


def _coefficients(model: Any, errors: bool) -> str:
    if len(model.weights) > 1:
        return f", degree {len(model.weights)}"
    word = "slope" if getattr(model, "activation", None) is None else "weight"
    if errors:
        slope = _measured(model.weights[0], model.stderr[0])
        return f"\nslope {slope}\nbias {_measured(model.bias, model.bias_stderr)}"
    return f": {word} {_text.number(model.weights[0])}, bias {_text.number(model.bias)}"


def _measured(value: float, error: float) -> str:
    """Two digits of the error, and the value to the same place."""
    if not 1e-9 * abs(value) < error < np.inf:
        return _text.number(value)
    places = 1 - int(f"{error:.1e}".partition("e")[2])
    if -4 <= places <= 6:
        both = (f"{round(float(v), places) + 0.0:.{max(places, 0)}f}" for v in (value, error))
        return " ± ".join(both).replace("-", _text.MINUS)
    digits = places + 1 + int(f"{value:e}".partition("e")[2])
    return f"{_text.number(value, max(digits, 1))} ± {_text.number(error, 2)}"
