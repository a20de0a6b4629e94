"""What all the pictures share: colours, new axes, ranges, markers and legends."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.legend_handler import HandlerTuple
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from thalweg._arguments.checks import Floats

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY = "#E69F00", "#56B4E9"
INK, GREY, PALE = "#22252A", "#70757D", "#E0E1E4"

_SERIES = (VERMILION, BLUE, GREEN, PINK, ORANGE, SKY)
#: Matplotlib's own arithmetic overflows on coordinates much beyond this.
_LARGEST = 1e290
#: From this many points on, marks are drawn as pixels in vector files, and no legend is fitted
#: between them.
CROWD = 20_000
#: The left, bottom, width and height of a colour bar, as shares of its axes.
_BAR = (1.025, 0.0, 0.04, 1.0)
#: Figures made here, which may still grow to hold a legend beside their axes.
_GROWING: WeakSet[Any] = WeakSet()


def axes(ax: Axes | None, **kind: Any) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained" if kind else "compressed")
        _GROWING.add(figure)
        made: Axes = figure.add_subplot(**kind)
        return made
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {ax!r:.60}")
    if (ax.name == "3d") != bool(kind):
        need = 'made with projection="3d"' if kind else "flat, not 3-D"
        raise ValueError(f"ax must be {need}, for this picture")
    return ax


def series(count: int) -> list[Any]:
    """A different colour for each of several lines."""
    if count <= len(_SERIES):
        return list(_SERIES[:count])
    return ordered(count)


def ordered(count: int) -> list[Any]:
    """Colours from light to dark, for lines that come in an order."""
    return [tuple(rgba) for rgba in mpl.colormaps["viridis"](np.linspace(0.85, 0.1, count))]


def drawable(values: ArrayLike) -> Floats:
    """`values` with NaN, which is not drawn, for whatever is infinite or nearly so."""
    array = np.asarray(values, np.float64)
    return np.where(abs(array) < _LARGEST, array, np.nan)


def span(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """Limits around the drawable values. They differ even if the values do not."""
    array = drawable(values)
    if np.isnan(array).all():
        return -1.0, 1.0
    low, high = float(np.nanmin(array)), float(np.nanmax(array))
    room = margin * (high - low)
    if high - low <= 1e-13 * abs(high) + 1e-280:
        room = max(abs(high) / 10, 1.0)
    return low - room, high + room


def log_span(powers: Floats, margin: float = 0.06) -> tuple[float, float]:
    """Limits around these powers of ten, short of where matplotlib's ticks would overflow."""
    low, high = span(powers, margin)
    return 10.0 ** min(max(low, -100), 99), 10.0 ** min(max(high, -99), 100)


def bulk(values: Floats, percent: float = 2) -> Floats:
    """The drawable values, less any few that are so far out as to flatten the rest."""
    array = drawable(values)
    array = array[~np.isnan(array)]
    if array.size < 50:
        return array
    low, high = np.percentile(array, [percent, 100 - percent])
    if high == low or np.ptp(array) < 3 * (high - low):
        return array
    return np.extract(abs(array - (low + high) / 2) <= high - low, array)


def spans_decades(values: Floats, decades: float) -> bool:
    """Whether a logarithmic scale suits these values."""
    positive = values[values > 0]
    if not positive.size or (values < 0).any():
        return False
    return bool(np.log10(positive.max()) - np.log10(positive.min()) > decades)


def whole_ticks(axis: Any) -> None:
    """Put the ticks of an axis that counts on whole numbers."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def dots(ax: Axes, x: ArrayLike, y: ArrayLike, *, among: int | None = None, **style: Any) -> Any:
    """Points that get smaller and fainter the more of them the picture holds."""
    count = max(among or np.size(x), 1)
    look: dict[str, Any] = {
        "marker": "o",
        "linestyle": "none",
        "markersize": float(np.clip(min(45 / count**0.4, 12 / count**0.15), 1.2, 9)),
        "markeredgewidth": 0,
        "alpha": float(np.clip(40 / count**0.5, 0.15, 1)),
        "rasterized": count > CROWD,
    }
    return ax.plot(drawable(x), drawable(y), **(look | style))[0]


def legend(
    ax: Axes, extra: Sequence[Artist] = (), *, beside: bool = False, bar: Axes | None = None
) -> None:
    """A legend of the labelled artists: beside the axes and their colour `bar`, if need be."""
    handles = [*ax.get_legend_handles_labels()[0], *extra]
    handles = list({handle.get_label(): handle for handle in handles}.values())
    if not handles:
        _make_room(ax, bar)
        return
    place: dict[str, Any] = {"loc": "best", "framealpha": 0.92, "edgecolor": PALE}
    points = sum(np.size(line.get_xdata()) for line in ax.lines)
    beside = beside or bar is not None or len(handles) > 5 or points > CROWD or ax.name == "3d"
    if beside:
        inches = 0.5 if ax.name == "3d" else 0.08
        if bar:
            reach = max(box.x1 for each in ax.child_axes if (box := each.get_tightbbox()))
            inches = 0.15 + (reach - bar.bbox.x1) / ax.figure.dpi
        gap = ScaledTranslation(inches, 0, ax.figure.dpi_scale_trans)
        place = {
            "loc": "upper left",
            "bbox_to_anchor": (_BAR[0] + _BAR[2] if bar else 1, 1),
            "bbox_transform": ax.transAxes + gap,
            "borderaxespad": 0,
            "frameon": False,
        }
    made = ax.legend(
        handles=handles,
        fontsize="small",
        labelspacing=0.6,
        handler_map={Container: HandlerTuple(None, pad=0)},
        **place,
    )
    for text, handle in zip(made.get_texts(), made.legend_handles, strict=True):
        text.set_text(text.get_text().removeprefix(" "))
        if isinstance(handle, mpl.lines.Line2D):
            handle.set(alpha=1, markersize=float(np.clip(handle.get_markersize(), 6, 10)))
    if beside:
        _make_room(ax, made)


def colour_bar(ax: Axes, place: int = 0, count: int = 1) -> Axes:
    """Narrow axes that stay at the right of `ax`: one of `count`, from the bottom up."""
    gap = 0.06
    height = (1 + gap) / count
    return ax.inset_axes((_BAR[0], place * height, _BAR[2], height - gap))


def _make_room(ax: Axes, outside: Artist | None) -> None:
    """Widen a new figure for what stands beside the axes, or narrow the axes in the caller's."""
    figure: Any = ax.figure
    if outside is None or (extent := outside.get_tightbbox()) is None:
        return
    overhang = max(extent.x1 - ax.bbox.x1, 0)
    if figure in _GROWING:
        _GROWING.discard(figure)
        figure.set_figwidth(figure.get_figwidth() + 0.9 * overhang / figure.dpi)
    elif figure.get_layout_engine() is None:
        box, share = ax.get_position(original=True), max(0.4, 1 - overhang / ax.bbox.width)
        ax.set_position((box.x0, box.y0, box.width * share, box.height))
        ax.set_in_layout(True)
