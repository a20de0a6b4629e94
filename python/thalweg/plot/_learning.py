"""A learner over time: its error, its weights, and its answers to a stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import thalweg as tw
from thalweg._arguments import checks
from thalweg._arguments.checks import Floats
from thalweg.plot import _data, _runs, _style, _text
from thalweg.plot._landscape import read_bounds
from thalweg.plot._progress import draw_progress
from thalweg.plot._regression import least_squares

#: The most products of a weight and a cell that a learning curve spends.
_WORK = 10**8
#: More samples than this are gathered into so many stretches.
_SAMPLES, _STRETCHES = 1000, 200
#: The share of the axes that the errors of a long stream take.
_STRIP = 0.28


def learning_curve(runs: Any, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the error on all the rows, as the weights stood after each iteration.

    For neurons it is the loss, above the least that any line can reach. For perceptrons it is the
    share of the rows that are misclassified. A long history is sampled, most densely at its start.

    Parameters
    ----------
    runs
        A result of `thalweg.neuron` or `thalweg.perceptron` with a history, a list of them, or a
        mapping from names to them.
    X, y
        The rows to measure on: those of the training, or others.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import thalweg as tw
    >>> x, y = [0, 1, 2], [1, 3, 6]
    >>> tw.plot.learning_curve(tw.neuron(x, y, history=True), x, y).get_ylabel()
    'loss'
    """
    listed, entries = _runs.labelled(runs, tw.NeuronRun, tw.PerceptronRun)
    first = listed[0]
    curves, framed = [], []
    for run, name in zip(listed, entries, strict=True):
        rows = _data.features(_runs.checked(run, type(first)), X, y)
        counts, errors = _errors(run, rows, y)
        end = _before_blowing_up(run, errors, 100 * errors[:1].sum())
        curves.append((counts[: end + 1], errors[: end + 1], name))
        framed.append(errors[:end])
    ax = _style.axes(ax)
    if isinstance(first, tw.PerceptronRun):
        framed.append(np.zeros(1))
    elif all(run.activation is None for run in listed):
        targets = _data.quantities(y, rows)
        if best := least_squares(rows, targets):
            with np.errstate(over="ignore"):
                floor = _style.drawable([np.mean((targets - best.predict(rows)) ** 2) / 2])
            # An exact fit leaves only rounding, far below anything that the runs reach.
            if floor[0] > 1e-6 * np.fmin.reduce(np.concatenate(framed), initial=np.inf):
                ax.axhline(floor[0], color=_style.INK, ls="--", lw=1.2, label="least squares")
                framed.append(floor)
    neurons = isinstance(first, tw.NeuronRun)
    draw_progress(ax, curves, np.concatenate(framed), decades=1.5 if neurons else np.inf)
    _text.label(ax, "iteration", "loss" if neurons else "share of rows misclassified")
    _style.legend(ax, beside=len(listed) > 2)
    return ax


def weights(run: Any, *, ax: Axes | None = None, names: Sequence[str] | None = None) -> Axes:
    """Draw each weight and the bias of a neuron or a perceptron against the iteration.

    The run needs its history. `names` are those of the features and then of the target.

    Examples
    --------
    >>> import thalweg as tw
    >>> ax = tw.plot.weights(tw.neuron([0, 1, 2], [1, 3, 5], history=True), names=["t", "x"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['weight of t', 'bias']
    """
    counts, slopes, bias = _runs.states(_runs.checked(run, tw.NeuronRun, tw.PerceptronRun))
    *columns, _ = _data.names(names, run, None, None, len(run.weights))
    named = [_text.literal(f"weight of {name}") for name in columns]
    if len(named) > 11:
        named = [""] * len(named)
    table = np.column_stack([slopes, bias])
    sizes = abs(table).max(axis=1)
    end = _before_blowing_up(run, sizes, 100 * sizes[sizes > 0][:2].max(initial=0))
    ax = _style.axes(ax)
    lines = zip(table[: end + 1].T, [*named, "bias"], strict=True)
    draw_progress(ax, [(counts[: end + 1], *line) for line in lines], table[:end], decades=np.inf)
    ax.lines[-1].set(color=_style.INK, linestyle="--")
    _text.label(ax, "iteration", "value", _text.ending(run))
    _style.legend(ax, beside=len(named) > 2)
    return ax


def tracking(
    run: tw.NeuronRun,
    times: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    bounds: Any = None,
) -> Axes:
    """Draw each target of a stream, and what the neuron predicted before it saw that target.

    More than 1,000 samples would merge, so each short stretch then shows the range of both, under a
    strip with the root mean square of its errors.

    Parameters
    ----------
    run
        A result of `thalweg.neuron` with a history, usually of one pass.
    times
        The time of each row. By default the iteration stands for it.
    ax
        The axes to draw on; by default those of a new figure.
    names
        The names of the time and of the target.
    bounds
        The `(low, high)` of the times or iterations to draw; by default all.

    Examples
    --------
    >>> import thalweg as tw
    >>> t, x = [0.0, 0.1, 0.2, 0.3], [0.0, 0.07, 0.13, 0.2]
    >>> run = tw.neuron(t, x, step=0.5, max_epochs=1, history=True)
    >>> tw.plot.tracking(run, t, names=["time (s)", "position (m)"]).get_xlabel()
    'time (s)'
    """
    past = _runs.history(_runs.checked(run, tw.NeuronRun))
    along, name = past.iteration, "iteration"
    if times is not None:
        along, name = checks.finite("times", times), "time"
        if along.ndim != 1 or len(along) <= past.row.max(initial=0):
            raise ValueError(f"times must have one number for each row, not shape {along.shape}")
        if run.iterations > len(along):
            raise ValueError("times needs a run that reads each row once: use max_epochs=1")
        along = along[past.row]
    titles = (name, "target") if names is None else _data.names(names, None, None, None, 1)
    order = np.argsort(along, kind="stable")
    if bounds is not None:
        ((first, last),) = read_bounds(bounds, (name,))
        if not len(order := order[(along[order] >= first) & (along[order] <= last)]):
            raise ValueError(f"bounds must hold some of the run's {name}s, but there are none")
    ax = _style.axes(ax)
    low, high = _style.span(past.target, 1.0)
    end = _before_blowing_up(run, abs(past.output - low / 2 - high / 2), 10 * (high - low))
    along, target = along[order], past.target[order]
    output = np.clip(past.output[order], 1e3 * (low - high) + low, 1e3 * (high - low) + high)
    output[order > end] = np.nan
    ax.set_ylim(_style.span(np.append(target, output[(output > low) & (output < high)])))
    if is_long := len(order) > _SAMPLES:
        _draw_stretches(ax, along, target, output)
    else:
        _style.dots(ax, along, target, color=_style.BLUE, label="observed")
        ax.plot(along, output, color=_style.VERMILION, label="predicted before each update")
    if times is None:
        _style.whole_ticks(ax.xaxis)
    diverged = run.status is tw.Status.DIVERGED
    _text.label(ax, titles[0], titles[1], _text.ending(run) if diverged else None)
    _style.legend(ax, beside=is_long)
    return ax


def _draw_stretches(ax: Axes, along: Floats, target: Floats, output: Floats) -> None:
    """The range of the targets and of the outputs in each stretch, and above them its error."""
    edges = _runs.spread(len(along) + 1, _STRETCHES + 1)
    starts, middles = edges[:-1], along[(edges[:-1] + edges[1:]) // 2]

    def extremes(values: Floats) -> Floats:
        return _style.drawable([f.reduceat(values, starts) for f in (np.fmin, np.fmax)])

    ax.fill_between(middles, *extremes(target), color=_style.SKY, alpha=0.6, label="observed")
    ax.fill_between(
        middles, *extremes(output), facecolor=(_style.VERMILION, 0.1), edgecolor=_style.VERMILION,
        label="predicted before\neach update",
    )  # fmt: skip
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high - (high - low) / 20])
    ax.set_ylim(low, low + (high - low) / (1 - _STRIP))
    ax.yaxis.label.set_y((1 - _STRIP) / 2)
    strip = ax.inset_axes((0, 1 - _STRIP, 1, _STRIP), sharex=ax)
    errors = _style.drawable(np.hypot.reduceat(target - output, starts) / np.sqrt(np.diff(edges)))
    strip.plot(middles, errors, color=_style.INK, linewidth=1.2)
    if _style.spans_decades(errors, 1.2):
        strip.set_yscale("log")
    else:
        strip.set_ylim(0, _style.span(np.append(errors, 0), 0.15)[1])
    strip.set_ylabel("rms error")
    strip.tick_params(bottom=False, labelbottom=False)


def _errors(run: Any, rows: Floats, y: Any) -> tuple[Any, Floats]:
    """Some counts of iterations, and the error on all the rows after each."""
    counts, slopes, biases = _runs.states(run)
    chosen = _runs.spread(len(counts), int(np.clip(_WORK // rows.size, 30, 1000)), early=True)
    neuron = isinstance(run, tw.NeuronRun)
    targets = _data.quantities(y, rows) if neuron else _data.labels(y, rows, run)
    errors = []
    with np.errstate(all="ignore"):
        for sums in (rows @ slopes[state] + biases[state] for state in chosen):
            if neuron:
                outputs = sums if run.activation is None else run.activation(sums)
                errors.append(np.mean((targets - outputs) ** 2) / 2)
            else:
                errors.append(np.mean((sums >= run.threshold) != targets))
    return counts[chosen], np.array(errors)


def _before_blowing_up(run: Any, sizes: Floats, limit: float) -> int:
    """How many of the sizes come before a run that diverged first passes the limit."""
    calm = sizes <= limit if run.status is tw.Status.DIVERGED else np.ones(len(sizes), bool)
    return int(np.argmin(np.append(calm, False)))
