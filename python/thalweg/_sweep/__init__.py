"""Runs an algorithm for every combination of some of its arguments."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from thalweg import _gate as gate
from thalweg._sweep import algorithms
from thalweg._sweep.axis import Axis, over
from thalweg._sweep.compute import compute
from thalweg._sweep.plan import Plan
from thalweg._sweep.progress import Progress
from thalweg._sweep.result import Sweep

__all__ = ["Axis", "Sweep", "over", "sweep"]

MAX_THREADS = 4096


def sweep(
    algorithm: Callable[..., Any],
    /,
    *args: Any,
    fields: Sequence[str] | str | None = None,
    threads: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    **kwargs: Any,
) -> Sweep:
    """Call `algorithm` for every combination of the arguments that are marked with `over`.

    Each cell has the bits that the single call would give. Sweeps do not warn: read `status`.

    Parameters
    ----------
    algorithm
        `descend`, `perceptron` or `neuron`, from `thalweg` or from `thalweg.reference`.
    *args, **kwargs
        The algorithm's own arguments. Any numeric one may be an axis, as may a coordinate of a
        point, a parameter, or `X` and `y`. An axis over a budget costs only its longest run.
    fields
        The fields to compute and keep; by default all but `kind`, which is found on first use.
    threads
        The most threads to use; by default one for each core.
    progress
        Whether to show a bar with the time left. "auto" shows one in a terminal or a notebook,
        once the sweep has lasted two seconds.

    Examples
    --------
    >>> import thalweg as tw
    >>> grid = tw.sweep(tw.descend, "(x - a)^2", 0, tw.over([0.1, 0.5]),
    ...                 parameters={"a": tw.over([1, 2, 3])})
    >>> grid.dims, grid.x.round(6).tolist()
    (('step', 'a'), [[1.0, 2.0, 3.0], [1.0, 2.0, 3.0]])
    """
    if threads is not None:
        threads = min(gate.count("threads", threads, least=1), MAX_THREADS)
    plan = Plan.of_call(algorithms.of(algorithm), args, kwargs)
    with Progress(progress, math.prod(plan.shape)) as report:
        return Sweep(plan, compute(plan, plan.field_names(fields), threads, report))
