"""A sweep's picture that runs whatever comes into view."""

import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.backend_bases import MouseButton

import thalweg as tw
from thalweg._arguments.checks import Floats
from thalweg._results.history import thinning
from thalweg.plot import _cells, _outcomes, _style, _sweep, _text
from thalweg.plot._grid import Ruler
from thalweg.plot._live import Explorer
from thalweg.plot._sweep import Look

#: The pixels along a cell's side, in each picture of one view.
_COARSENESS = (8, 3, 1)
#: A first picture that is ready in this many seconds is drawn before the new limits are.
_PATIENCE = 0.04
#: A first picture that took longer than this many seconds is made coarser the next time.
_SLOW = 0.1
#: One notch of the wheel shows this share of each axis.
_NOTCH = 0.75
#: A mouse that moves fewer pixels than this between press and release has clicked.
_CLICK = 4


class SweepExplorer(Explorer):
    """The first two axes of a sweep as a picture, the others as sliders, and one cell's run.

    Attributes
    ----------
    grid, ax
        The sweep that is in view, and its axes.
    """

    def __init__(self, whole: tw.Sweep, look: Look) -> None:
        rulers = _sweep.rulers_of(whole)
        self._whole, self._rulers, others = whole, rulers[:2], rulers[2:]
        self._look = _sweep.settled(whole, self._rulers, look)
        super().__init__((13.4, 5.6), (9.75, 1.55, 3.45, 3.6), len(others))
        self._map_box = self._box(0.95, 0.6, 4.6, 4.55)
        self.ax = self.figure.add_axes(self._map_box)
        self.run_ax.set_axis_off()
        hint = "Scroll to zoom, drag to pan,\nclick to see a run."
        self.run_ax.text(0.5, 0.5, hint, ha="center", va="center", color=_style.GREY)
        for ruler in others:
            texts = _text.points(list(whole.coords[ruler.dim]))
            self._add_slider(
                ruler.dim, (0, len(texts) - 1), lambda at, texts=texts: texts[int(at)],  # type: ignore[misc]
                self._slide, valinit=0, valstep=1,
            )  # fmt: skip
        self._floors = [self._floor_of(ruler) for ruler in self._rulers]
        self._coarsest = _COARSENESS[0]
        self._press: Any = None
        #: For each axis of the picture, the place and the value of the cell that was clicked.
        self._picked: list[tuple[int, Any]] = []
        self._is_drawing = False
        self.grid, self._shown = self._slice(), self._rulers
        _sweep.draw(self.ax, self.grid, self._rulers, self._look)
        self.ax.set_position(self._map_box)
        _text.entitle(self.ax, _cells.subject(whole))
        self._view = self._limits()
        self._mark = self.ax.plot([], [], "o", ms=8, mfc="white", mec="black", mew=1.5, zorder=5)[0]

        self.ax.callbacks.connect(
            "xlim_changed", lambda _: None if self._is_drawing else self._wake()
        )
        # Each of matplotlib's tools sets x and then y, and then draws.
        self.ax.callbacks.connect("ylim_changed", lambda _: self._follow())
        canvas = self.figure.canvas
        canvas.capture_scroll = True  # Or a notebook would scroll too.
        canvas.mpl_connect("scroll_event", self._on_scroll)
        canvas.mpl_connect("button_press_event", self._on_press)
        canvas.mpl_connect("motion_notify_event", self._on_motion)
        canvas.mpl_connect("button_release_event", self._on_release)

    def _slice(self) -> Any:
        """The sweep's own cells, where the sliders stand."""
        drawn = {ruler.dim: slice(None) for ruler in self._rulers}
        picks = drawn | {dim: int(slider.val) for dim, slider in self.sliders.items()}
        return self._whole[tuple(picks.get(dim, 0) for dim in self._whole.dims)]

    def _floor_of(self, ruler: Ruler) -> float | None:
        """What the values of an axis must exceed; None if it has no values between its own."""
        if ruler.counts or not _takes(self._whole, ruler.dim, ruler.values[0]):
            return None
        return -np.inf if _takes(self._whole, ruler.dim, -1.0) else 0.0

    def _limits(self) -> list[tuple[float, float]]:
        return [self.ax.get_xlim(), self.ax.get_ylim()][: len(self._rulers)]

    def _tick(self) -> None:
        if self._follow():
            self.figure.canvas.draw_idle()
        super()._tick()

    def _slide(self) -> None:
        self._refresh()
        if self._picked:
            self._replay()

    def _follow(self) -> bool:
        if has_moved := not self._is_drawing and self._limits() != self._view:
            self._refresh()
        return has_moved

    def _refresh(self) -> None:
        """Start on the pictures of what is in view."""
        self._view = view = self._limits()
        base, pixels = self._slice(), self.ax.bbox.size
        sizes = dict.fromkeys((self._coarsest, *_COARSENESS) if len(view) == 2 else (8, 1))

        def work(check: Any) -> Iterator[tuple[tw.Sweep, bool]]:
            for place, size in enumerate(sizes):
                began = time.perf_counter()
                axes = {
                    ruler.dim: _samples(ruler, limits, max(int(length / size), 8), floor)
                    for ruler, limits, length, floor in zip(
                        self._rulers, view, pixels, self._floors, strict=False
                    )
                    if floor is not None
                }
                if any(len(values) < 2 for values in axes.values()):
                    return
                grid = base.rerun(axes, progress=check) if axes else base
                if self._look.field is None and _outcomes.has_basins(grid):
                    grid.basins()  # The sweep keeps them, so drawing will not wait.
                seconds = time.perf_counter() - began
                if place == 0 and seconds > _SLOW:
                    self._coarsest = min(2 * size, 64)
                yield grid, place > 0 or seconds > _SLOW

        job = self._start("map", work, lambda result: self._show(*result))
        ax, canvas = self.ax, self.figure.canvas
        # The figure's text takes several times as long to draw as the cells, so they go ahead.
        if job.has_news.wait(_PATIENCE) and job.deliver() and ax.images and canvas.supports_blit:
            for artist in (ax.patch, *ax.images):
                ax.draw_artist(artist)
            canvas.blit(ax.bbox)

    def _show(self, grid: tw.Sweep, keys: bool) -> None:
        """Replace the picture. Without `keys`, the last one's stay for the moment."""
        ax, view, is_map = self.ax, self._limits(), len(self._rulers) == 2
        self.grid = grid
        self._shown = [Ruler(grid, ruler.dim, ruler.logarithmic) for ruler in self._rulers]
        self._is_drawing = True
        try:
            for artist in (*ax.images, *ax.collections, *ax.lines):
                if artist is not self._mark:
                    artist.remove()
            if keys or not is_map:
                ax.child_axes.clear()
                if legend := ax.get_legend():
                    legend.remove()
            if not is_map:
                ax.set_yscale("linear")
                ax.relim()
                ax.autoscale(axis="y")
            _sweep.draw(ax, grid, self._shown, self._look, keys=keys)
            ax.set(position=self._map_box, **dict(zip(("xlim", "ylim"), view, strict=False)))
        finally:
            self._is_drawing = False

    def _pick(self, place: list[float]) -> None:
        """Show the run of the cell nearest this place."""
        self._picked = []
        for side, ruler in enumerate(self._shown):
            at = int(abs(ruler.values - place[side]).argmin())
            self._picked.append((at, self.grid.coords[ruler.dim][at]))
            place[side] = ruler.values[at]
        self._mark.set_data(*np.transpose([place]))
        self._replay()

    def _replay(self) -> None:
        base, axes, box, words = self._slice(), {}, [], []
        for ruler, floor, (at, value) in zip(self._rulers, self._floors, self._picked, strict=True):
            if floor is not None:
                axes[ruler.dim], at = [value], 0
            box.append(slice(at, at + 1))
            words.append(f"{ruler.dim} = {_text.point(value, 6)}")

        def work(check: Any) -> Iterator[Any]:
            one = base[tuple(box)].rerun(axes, progress=check)
            run = one[(0,) * len(box)]
            yield one.replay(*[0] * len(box), history=thinning(run))

        def show(run: Any) -> None:
            self._show_run(run)
            self.run_ax.set_title(_text.literal(", ".join(words)).lstrip(), {"size": "medium"})

        self._start("run", work, show)

    def _remember_home(self) -> None:
        """Let the toolbar's buttons come back to this view."""
        if toolbar := self.figure.canvas.toolbar:
            toolbar.push_current()

    def _on_scroll(self, event: Any) -> None:
        if event.inaxes is not self.ax:
            return
        self._remember_home()
        # In pixels, a zoom is the same on a linear and a logarithmic axis.
        mouse = np.array([event.x, event.y])
        corners = mouse + (self.ax.bbox.get_points() - mouse) * _NOTCH ** np.sign(event.step)
        self._go_to(self.ax.transData.inverted().transform(corners))

    def _on_press(self, event: Any) -> None:
        if event.inaxes is self.ax and event.button is MouseButton.LEFT:
            self._press = event, self.ax.transData.frozen().inverted()
            if not self.figure.canvas.widgetlock.locked():
                self._remember_home()

    def _on_motion(self, event: Any) -> None:
        # While one of the toolbar's tools is chosen, dragging is its business.
        if self._press and not self.figure.canvas.widgetlock.locked():
            press, to_data = self._press
            if np.hypot(*(moved := np.array([event.x - press.x, event.y - press.y]))) >= _CLICK:
                self._go_to(to_data.transform(self.ax.bbox.get_points() - moved))

    def _on_release(self, event: Any) -> None:
        if self._press:
            (press, _), self._press = self._press, None
            if np.hypot(event.x - press.x, event.y - press.y) < _CLICK:
                self._pick([press.xdata, press.ydata])

    def _go_to(self, corners: Floats) -> None:
        self.ax.set_xlim(*corners[:, 0])
        if len(self._rulers) == 2:
            self.ax.set_ylim(*corners[:, 1])
        self.figure.canvas.draw_idle()


def _takes(grid: tw.Sweep, dim: str, value: float) -> bool:
    """Whether an axis can have this value. Nothing is run."""

    def cancel(_: int) -> None:
        raise CancelledError

    try:
        with suppress(CancelledError):
            grid.rerun({dim: [value]}, progress=cancel)
    except ValueError:
        return False
    return True


def _samples(ruler: Ruler, limits: tuple[float, float], count: int, floor: float) -> Floats:
    """The centres of `count` cells between the limits, less those that the axis cannot take."""
    values = (np.geomspace if ruler.logarithmic else np.linspace)(*limits, 2 * count + 1)[1::2]
    return np.unique(values[values > floor])
