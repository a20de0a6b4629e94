"""Sweeps as curves, maps and bifurcation diagrams."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike

import thalweg as tw
from thalweg import Status, _gate
from thalweg._gate import Floats
from thalweg.plot import _attractors, _outcomes, _runs, _style, _text
from thalweg.plot._grid import Ruler, paint
from thalweg.plot._outcomes import Outcomes

_NAMED_VALUES = ("status", "kind", "period")
_SHADES = 256


def sweep(
    grid: tw.Sweep,
    field: str | ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    component: int | None = None,
    label: str | None = None,
) -> Axes:
    """Draw a sweep over one axis as a curve, or over two as a map.

    By default a map shows which minimum or cycle each run reached, or how else it ended, shaded by
    its iterations; a curve shows the iterations, in the same colours. The first axis runs across.
    An axis that is spaced logarithmically is drawn so, and one of a single cell is left out.

    Parameters
    ----------
    grid
        A result of `thalweg.sweep` or `thalweg.load`. Index one that has more than two axes.
    field
        The name of a field to draw instead, or numbers of your own in the shape of the grid.
        Where a run diverged, its numbers mean nothing, and the cell is marked instead.
    ax
        The axes to draw on; by default those of a new figure.
    component
        Which coordinate of `x`, or which of the `weights`, to draw. A curve shows all by default.
    label
        What to call the field.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> starts, steps = tw.over(np.linspace(-2, 2, 40)), tw.over(np.linspace(0.01, 0.05, 30))
    >>> ax = tw.plot.sweep(tw.sweep(tw.descend, "x^4 - 2*x^2 + x/2", starts, steps))
    >>> [text.get_text()[:7] for text in ax.get_legend().get_texts()], ax.get_ylabel()
    (['minimum', 'minimum'], 'step')
    """
    rulers = _rulers(_runs.checked(grid, tw.Sweep))
    if len(rulers) > 2:
        raise ValueError(
            f"a picture shows one or two axes, but the sweep has {', '.join(grid.dims)}:"
            " index it first, as in grid[:, :, 0]"
        )
    shape = tuple(len(ruler.values) for ruler in rulers)
    if field is None and "status" not in grid.fields:
        field = grid.fields[0]
    if isinstance(field, str):
        found = {"x", "status"} <= set(grid.fields) and "kind" not in grid.fields
        _gate.choice("field", field, (*grid.fields, *["kind"] * found))
    if field is None or (isinstance(field, str) and field in _NAMED_VALUES):
        outcomes = _outcomes.of_runs(grid) if field is None else _outcomes.of_field(grid, field)
        outcomes.codes = outcomes.codes.reshape(shape)
        height = field or "iterations"
        counts = None
        if height in grid.fields and (field is None or (field == "period" and len(shape) == 1)):
            counts = np.asarray(getattr(grid, height)).reshape(shape)
        ax = _style.axes(ax, _style.WIDE)
        if len(shape) == 2:
            _outcome_map(ax, rulers, outcomes, counts)
        else:
            _outcome_curve(ax, rulers[0], outcomes, counts, label or height)
    else:
        columns, lost = _numbers(grid, field, component, label, one=len(shape) == 2)
        columns = {name: values.reshape(shape) for name, values in columns.items()}
        ax = _style.axes(ax, (8.0, 5.2) if len(shape) == 2 else None)
        if len(shape) == 2:
            _number_map(ax, rulers, *columns.popitem(), lost)
        else:
            _number_curve(ax, rulers[0], columns, lost, label or str(field))
    ax.set_title(ax.get_title() or _title(grid, rulers))
    return ax


def bifurcation(grid: tw.Sweep, *, ax: Axes | None = None, component: int = 0) -> Axes:
    """Draw the points that the runs keep visiting, against the step or another setting.

    Parameters
    ----------
    grid
        A sweep over the step and over `max_iterations`, with budgets that follow one another and
        are long enough for the runs to settle. Without an axis over the step, the first other axis
        runs across. The points of any further axes, such as several starts, are drawn together.
    ax
        The axes to draw on; by default those of a new figure.
    component
        Which coordinate of `x`, or which of the `weights`, to draw.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> steps, budgets = tw.over(np.linspace(0.8, 1.5, 300)), tw.over(range(500, 564))
    >>> grid = tw.sweep(tw.descend, "x^3/3 - x", 0.5, steps, max_iterations=budgets)
    >>> tw.plot.bifurcation(grid).get_ylabel()
    'x'
    """
    others = [dim for dim in _runs.checked(grid, tw.Sweep).dims if not dim.startswith("max_")]
    if not 0 < len(others) < len(grid.dims):
        raise ValueError(
            "a bifurcation diagram needs an axis over max_iterations and another, such as"
            f" step=over(steps), max_iterations=over(range(1000, 1100)), not only {grid.dims}"
        )
    dim = "step" if "step" in others else others[0]
    field = "x" if grid.algorithm == "descend" else "weights"
    _gate.choice("the field to draw", field, grid.fields)
    columns, lost = _numbers(grid, field, component, None, one=True)
    name, values = columns.popitem()
    ruler = Ruler(grid, dim)
    values = np.moveaxis(values, grid.dims.index(dim), 0).reshape(len(ruler.values), -1)
    ax = _style.axes(ax, _style.WIDE)
    ruler.apply(ax, "x")
    _shade_gaps(ax, ruler, np.isnan(values).all(axis=1), lost)
    size = float(np.clip(500 / len(ruler.values), 0.6, 4))
    points = _style.dots(ax, np.repeat(ruler.values, values.shape[1]), values.ravel())
    points.set(color="#08295A", markersize=size, alpha=float(np.clip(size / 3, 0.15, 1)))
    ax.set_ylim(_style.span(_style.bulk(values)))
    ax.margins(x=0.01)
    _text.label(ax, ruler.name, name, _title(grid, _rulers(grid)))
    _style.legend(ax)
    return ax


def _rulers(grid: tw.Sweep) -> list[Ruler]:
    if not grid.dims:
        raise ValueError("the sweep has no axes: mark an argument with thalweg.over")
    long = [dim for dim, length in zip(grid.dims, grid.shape, strict=True) if length > 1]
    return [Ruler(grid, dim) for dim in long or grid.dims[:1]]


def _title(grid: tw.Sweep, rulers: list[Ruler]) -> str:
    """The algorithm, its function, and the axes of one cell that the picture leaves out."""
    title = grid.algorithm.replace("descend", "descent")
    if grid.algorithm == "descend":
        run = _attractors.cell(grid, 0)
        if formula := _text.formula(run.function, {}):
            title += f" on {formula}"
    for dim, values in grid.coords.items():
        if len(values) == 1 and not any(ruler.name.startswith(dim) for ruler in rulers):
            title += f", {dim} = {_text.point(values[0])}"
    return _text.literal(title)


def _numbers(
    grid: tw.Sweep, field: Any, component: int | None, label: str | None, *, one: bool
) -> tuple[dict[str, Floats], str]:
    """The named columns of a field, with NaN in cells that have no number, and why they have none."""
    if not isinstance(field, str):
        values = _gate.floats("field", field)
        if values.shape != grid.shape:
            raise ValueError(f"field must have the shape {grid.shape}, not {values.shape}")
        return {label or "value": _style.drawable(values)}, "not finite"
    values, names = np.asarray(getattr(grid, field)), [field]
    if field == "x":
        names = list(_attractors.cell(grid, 0).variables)
    elif field == "weights" and values.shape[-1] > 1:
        names = [f"weights[{index}]" for index in range(values.shape[-1])]
    values = values.reshape(*grid.shape, -1)
    chosen = range(len(names)) if component is None else [_gate.count("component", component)]
    if chosen[-1] >= len(names) or (one and len(chosen) > 1):
        raise ValueError(f"{field} needs a component from 0 to {len(names) - 1}, not {component}")
    lost, why = np.zeros(grid.shape, bool), "not finite"
    if "status" in grid.fields and values.dtype.kind == "f":
        lost = np.asarray(grid.status) == Status.DIVERGED
        why = "diverged" if np.isfinite(_style.drawable(values[~lost])).all() else "too large"
    return {
        (len(chosen) == 1 and label) or names[index].replace("_norm", " norm"): np.where(
            lost, np.nan, _style.drawable(values[..., index])
        )
        for index in chosen
    }, why


def _outcome_map(ax: Axes, rulers: list[Ruler], outcomes: Outcomes, iterations: Any) -> None:
    ramps = np.array([outcome.shades(_SHADES) for outcome in outcomes.listed])
    shaded = np.array([len(outcome.colours) > 1 for outcome in outcomes.listed])
    shade, bar = np.full(outcomes.codes.shape, _SHADES // 2), None
    if iterations is not None and shaded.any():
        counts = iterations[shaded[outcomes.codes]]
        low, high = max(counts.min(), 1), counts.max()
        if high > low:
            share = np.log(np.clip(iterations, low, high) / low) / np.log(high / low)
            shade = (share * (_SHADES - 1)).round().astype(np.intp)
            bar = _style.colour_bar(ax)
            _draw_key(bar, ramps[shaded], low, high)
    palette = (ramps * 255).round().astype(np.uint8)
    paint(ax, rulers[0], rulers[1], palette[outcomes.codes, shade])
    _style.legend(ax, outcomes.swatches(), beside=True, bar=bar)


def _draw_key(bar: Axes, ramps: Floats, low: int, high: int) -> None:
    """A stripe for each ramp, along one scale of iterations."""
    edges = np.geomspace(low, high, _SHADES + 1)
    bar.pcolormesh(np.arange(len(ramps) + 1), edges, ramps.swapaxes(0, 1), rasterized=True)
    bar.set(yscale="log", ylim=(low, high), xticks=[], ylabel="iterations")
    bar.yaxis.set(ticks_position="right", label_position="right", minor_locator=NullLocator())
    ticks = LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)).tick_values(low, high)
    ticks = [tick for tick in np.unique(np.round(ticks)) if low <= tick <= high]
    bar.set_yticks(ticks if len(ticks) > 2 else [low, high])
    if high < 100_000:
        bar.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    bar.tick_params(labelsize="small")


def _outcome_curve(ax: Axes, ruler: Ruler, outcomes: Outcomes, heights: Any, name: str) -> None:
    """Dots in each outcome's colour, at these heights or else on a line for each outcome."""
    ruler.apply(ax, "x")
    if heights is None:
        names = list(dict.fromkeys(outcome.name for outcome in outcomes.listed))
        heights = np.array([names.index(o.name) for o in outcomes.listed])[outcomes.codes]
        ax.set_yticks(range(len(names)), [_text.literal(name) for name in names])
        ax.set_ylim(len(names) - 0.5, -0.5)
        swatches = []
    else:
        ax.set_ylabel(_text.literal(name))
        if _style.spans_decades(heights, 1.5):
            ax.set_yscale("log") if heights.all() else ax.set_yscale("symlog", linthresh=1)
        else:
            _style.whole_ticks(ax.yaxis)
        # The palest colour suits an area, but dots need more.
        outcomes.listed = [
            o._replace(colours=("#A4A8AF",)) if o.colour == _style.PALE else o
            for o in outcomes.listed
        ]
        swatches = outcomes.swatches()
    for code, outcome in enumerate(outcomes.listed):
        cells = outcomes.codes == code
        colour = "#A4A8AF" if outcome.colour == _style.PALE else outcome.colour
        _style.dots(
            ax, ruler.values[cells], heights[cells], among=len(cells), color=colour, alpha=1
        )
    _style.legend(ax, swatches, beside=True)


def _number_map(ax: Axes, rulers: list[Ruler], name: str, values: Floats, lost: str) -> None:
    known = values[~np.isnan(values)]
    if _style.spans_decades(known, 2):
        shown = known[known > 0]
        low, high = 10 ** np.clip(_style.span(_style.bulk(np.log10(shown)), 0), -300, 150)
        norm: Normalize = LogNorm(low, high, clip=True)
    else:
        low, high = _style.span(_style.bulk(known), 0)
        norm = Normalize(low, high, clip=True)
    colours = colormaps["viridis"].with_extremes(bad=_style.PALE)
    image = paint(ax, rulers[0], rulers[1], np.clip(values, low, high), cmap=colours, norm=norm)
    bar = None
    if known.size:
        slack = 1e-9 * abs(np.array([low, high]))
        beyond = (known.min() < low - slack[0]) + 2 * (known.max() > high + slack[1])
        bar = _style.colour_bar(ax)
        extend = ("neither", "min", "max", "both")[int(beyond)]
        ax.figure.colorbar(image, cax=bar, extend=extend, label=_text.literal(name).lstrip())
    marks = [Patch(facecolor=_style.PALE, label=lost)] * (known.size < values.size)
    _style.legend(ax, marks, beside=True, bar=bar)


def _number_curve(ax: Axes, ruler: Ruler, columns: dict[str, Floats], lost: str, name: str) -> None:
    ruler.apply(ax, "x")
    table = np.array(list(columns.values()))
    colours = _style.series(len(columns)) if len(columns) > 1 else [_style.BLUE]
    if _style.spans_decades(table) and (table != 0).all():
        ax.set_yscale("log")
    else:
        ax.set_ylim(_style.span(_style.bulk(table)))
    for (title, values), colour in zip(columns.items(), colours, strict=True):
        along, heights = ruler.values[ruler.order], values[ruler.order]
        named = _text.literal(title) * (1 < len(columns) <= 12)
        # A line would join the jumps between basins, and blot out a chaotic stretch.
        line = "-" if len(along) <= 200 else "none"
        _style.dots(ax, along, heights, color=colour, linestyle=line, lw=1.2, alpha=1, label=named)
    _shade_gaps(ax, ruler, np.isnan(table).any(axis=0), lost)
    ax.set_ylabel(_text.literal(name if len(columns) > 1 else title).lstrip())
    _style.legend(ax)


def _shade_gaps(ax: Axes, ruler: Ruler, gaps: Any, name: str) -> None:
    """Shade the stretches of the axis whose cells have no number."""
    edges = 10 ** ruler.edges() if ruler.logarithmic else ruler.edges()
    turns = edges[np.flatnonzero(np.diff(gaps[ruler.order], prepend=False, append=False))]
    if len(turns):
        ax.broken_barh(
            list(zip(turns[::2], turns[1::2] - turns[::2], strict=True)), (0, 1),
            transform=ax.get_xaxis_transform(), facecolor=_style.PALE, zorder=0, label=name,
        )  # fmt: skip
        ax.update_datalim([(edge, 1) for edge in turns[[0, -1]]], updatey=False)
