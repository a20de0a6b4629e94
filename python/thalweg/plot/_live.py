"""A figure that computes in the background, and draws each result as it arrives."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation
from matplotlib.widgets import Slider

import thalweg as tw
from thalweg.plot import _style, _text
from thalweg.plot._descent import descent
from thalweg.plot._learning import weights

#: Is given what to call now and then, which raises once the results are no longer wanted.
Work = Callable[[Callable[..., None]], Iterator[Any]]

#: The left, bottom, width and height of some axes.
Box = tuple[float, float, float, float]

#: The height of a slider's row, in inches.
_ROW = 0.3


class Job:
    """Work in a thread of its own. Matplotlib is not thread-safe, so `deliver` does the drawing."""

    def __init__(self, work: Work, show: Callable[[Any], object]) -> None:
        self._show, self.is_wanted = show, True
        self._results: SimpleQueue[Any] = SimpleQueue()
        self.has_news = threading.Event()
        self.thread = threading.Thread(target=self._run, args=(work,), name="thalweg explorer")
        self.thread.start()

    def _check(self, *_: object) -> None:
        if not (self.is_wanted and threading.main_thread().is_alive()):
            raise CancelledError

    def _run(self, work: Work) -> None:
        try:
            for result in work(self._check):
                self._results.put(result)
                self.has_news.set()
                self._check()
        except Exception as error:
            self._results.put(error)

    def deliver(self) -> bool:
        """Show the newest result, if there is one, or raise what the work raised."""
        if self._results.empty():
            return False
        while not self._results.empty():
            if isinstance(result := self._results.get(), Exception):
                raise result
        self._show(result)
        return True

    @property
    def is_done(self) -> bool:
        return not self.thread.is_alive() and self._results.empty()


class Explorer:
    """A live figure.

    Attributes
    ----------
    figure
        The matplotlib figure.
    run, run_ax
        The single run that is shown, if any, and its axes.
    sliders
        Matplotlib's sliders, by name.
    """

    def __init__(self, size: tuple[float, float], run_box: Box, rows: int) -> None:
        from matplotlib import pyplot

        self._size = size[0], size[1] + _ROW * rows
        self._floor = _ROW * rows
        # A layout engine would take longer than all the rest of a redraw.
        self.figure: Any = pyplot.figure(figsize=self._size, layout="none")
        self._run_box = self._box(*run_box)
        self.run_ax: Axes = self.figure.add_axes(self._run_box)
        self.run: Any = None
        self.sliders: dict[str, Slider] = {}
        self._jobs: dict[str, Job] = {}
        self._timer = self.figure.canvas.new_timer(interval=20)
        self._timer.add_callback(self._tick)
        self._is_ticking = False
        # The canvas holds a method weakly, but a function keeps the explorer for as long as itself.
        self.figure.canvas.mpl_connect("close_event", lambda _: self._close())

    def wait(self) -> None:
        """Finish all that is being computed, and draw it. A window or a notebook needs no call."""
        self._tick()
        while self._jobs:
            next(iter(self._jobs.values())).thread.join()
            self._tick()

    def __repr__(self) -> str:
        return "<thalweg explorer>"

    def _box(self, left: float, bottom: float, width: float, height: float) -> Box:
        """A place above the sliders, from inches to shares of the figure."""
        across, up = self._size
        return left / across, (bottom + self._floor) / up, width / across, height / up

    def _add_slider(
        self, name: str, limits: Any, text: Callable[[float], str], moved: Callable[[], object],
        **options: Any,
    ) -> None:  # fmt: skip
        ax = self.figure.add_axes(self._box(1.5, 0.1 - _ROW * (len(self.sliders) + 1), 3.9, 0.2))
        label = _text.literal(name).lstrip()
        slider = Slider(ax, label, *limits, color=_style.BLUE, initcolor="none", **options)
        slider.valtext.set_text(text(slider.val))
        slider.on_changed(lambda value: slider.valtext.set_text(text(value)))
        slider.on_changed(lambda _: moved())
        self.sliders[name] = slider

    def _start(self, name: str, work: Work, show: Callable[[Any], object]) -> Job:
        """Begin a job, in place of any other of its name."""
        if name in self._jobs:
            self._jobs[name].is_wanted = False
        job = self._jobs[name] = Job(work, show)
        self._wake()
        return job

    def _wake(self) -> None:
        if not self._is_ticking:
            self._is_ticking = True
            self._timer.start()

    def _tick(self) -> None:
        for name, job in list(self._jobs.items()):
            if job.deliver():
                self.figure.canvas.draw_idle()
            if job.is_done and self._jobs.get(name) is job:
                del self._jobs[name]
        if not self._jobs:
            self._is_ticking = False
            self._timer.stop()

    def _close(self) -> None:
        while self._jobs:
            self._jobs.popitem()[1].is_wanted = False
        self._timer.stop()

    def _show_run(self, run: Any, **options: Any) -> None:
        self.run_ax.remove()
        self.run, self.run_ax = run, self.figure.add_axes(self._run_box, navigate=False)
        ax = self.run_ax
        if isinstance(run, tw.DescentRun | tw.IterationRun):
            descent(run, ax=ax, **options)
        else:
            weights(run, ax=ax)
        ax.set_position(self._run_box)
        if legend := ax.get_legend():
            legend.set_loc("upper left")
            below = ScaledTranslation(0, -0.5, self.figure.dpi_scale_trans)
            legend.set_bbox_to_anchor((0, 0), ax.transAxes + below)
            legend.set_frame_on(False)
