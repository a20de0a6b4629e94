"""Live figures of sweeps and of single runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import thalweg as tw
from thalweg._results.history import thinning
from thalweg.plot import _runs, _text
from thalweg.plot._explore_sweep import SweepExplorer
from thalweg.plot._live import Explorer
from thalweg.plot._sweep import Look

#: Only this many coordinates of a start get a slider.
_COORDINATES = 6


def explore(
    result: Any,
    field: str | None = None,
    *,
    component: int | None = None,
    label: str | None = None,
    cmap: Any = None,
    norm: Any = None,
) -> Explorer:
    """Make a live figure, for `matplotlib.pyplot.show` or a notebook with `%matplotlib widget`.

    On a sweep, the wheel zooms and dragging pans, as do the toolbar's tools. What comes into view
    is run again at the screen's resolution, coarse first and in the background. A click shows that
    cell's run, and each axis beyond the first two is a slider. On a single run of `descend` or
    `iterate`, sliders move the step and the start.

    Parameters
    ----------
    result
        A sweep, or a result of `descend` or `iterate`.
    field, component, label, cmap, norm
        For a sweep, as in `sweep`. The field must be a name, as each view computes it anew.

    Returns
    -------
    Explorer
        It has the `figure`, the `sliders`, the `run` that is shown and, for a sweep, the `grid` in
        view and its `ax`. In a script, `wait()` finishes what is being computed.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> live = tw.plot.explore(tw.sweep(tw.descend, "x^2", 1, tw.over(np.linspace(0.1, 0.9, 9))))
    >>> _ = live.ax.set_xlim(0.4, 0.6)
    >>> live.wait()
    >>> live.grid.coords["step"][[0, -1]].round(2)
    array([0.4, 0.6])
    """
    _runs.checked(result, tw.Sweep, tw.DescentRun, tw.IterationRun)
    options = field, component, label, cmap, norm
    if not isinstance(result, tw.Sweep):
        if any(option is not None for option in options):
            raise TypeError("a field and its colours are for a sweep, not for a single run")
        return RunExplorer(result)
    if not (field is None or isinstance(field, str)):
        raise TypeError(f"field must be a name, as each view computes it anew, not {field!r:.60}")
    return SweepExplorer(result, Look(*options, curves=False))


class RunExplorer(Explorer):
    """One run, with a slider for its step and for each coordinate of its start."""

    def __init__(self, run: Any) -> None:
        self._first = run = run.rerun(history=thinning(run))
        start, has_step = np.ravel(run.start), isinstance(run, tw.DescentRun)
        names = ["start"] if len(start) == 1 else [f"start {name}" for name in run.variables]
        self._starts = names[:_COORDINATES]
        super().__init__((7.0, 5.7), (0.9, 1.4, 5.7, 3.9), len(self._starts) + has_step)
        self._show_run(run)
        # The ground stays put while the run moves on it, so that one sees what a slider does.
        ax, self._frame = self.run_ax, {}
        shown = dict(
            zip((ax.get_xlabel(), ax.get_ylabel()), (ax.get_xlim(), ax.get_ylim()), strict=True)
        )
        if has_step and run.variables == tuple(shown)[: len(start)]:
            self._frame = {"bounds": [shown[name] for name in run.variables]}
        if has_step:
            # It holds the power of ten by which the step, or each step, is multiplied.
            self._add_slider(
                "step", (-2, 2), lambda power: _text.point(run.step * 10**power), self._move,
                valinit=0,
            )  # fmt: skip
        for name, variable, at in zip(self._starts, run.variables, start, strict=False):
            reach = max(abs(at), 1)
            low, high = shown.get(variable, (at - reach, at + reach))
            limits = min(low, at), max(high, at)
            self._add_slider(name, limits, _text.number, self._move, valinit=at)

    def _move(self) -> None:
        first = self._first
        start = np.array(first.start, ndmin=1)
        start[: len(self._starts)] = [self.sliders[name].val for name in self._starts]
        changes = {"start": start.reshape(np.shape(first.start))}
        if "step" in self.sliders:
            changes["step"] = first.step * 10 ** self.sliders["step"].val

        def work(_: Any) -> Iterator[Any]:
            run = first.rerun(**changes)
            yield run.rerun(history=thinning(run))

        self._start("run", work, lambda run: self._show_run(run, **self._frame)).thread.join(0.02)
        self._tick()
