"""Runs an algorithm for every combination of some of its arguments."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from thalweg._algorithms import registry
from thalweg._arguments import checks
from thalweg._arguments.axis import Axis, over
from thalweg._base.float_mode import standard_floats
from thalweg._info import info
from thalweg._sources.agreement import spread
from thalweg._sweep import averaging
from thalweg._sweep.compute import compute
from thalweg._sweep.ensemble import Ensemble
from thalweg._sweep.plan import Plan
from thalweg._sweep.progress import Progress
from thalweg._sweep.result import Sweep

__all__ = ["Axis", "Ensemble", "Sweep", "load", "over", "sweep"]

MAX_THREADS = 4096


@overload
def sweep(
    algorithm: Callable[..., Any], /, *args: Any, average: None = None, **kwargs: Any
) -> Sweep: ...
@overload
def sweep(
    algorithm: Callable[..., Any], /, *args: Any, average: Sequence[str] | str, **kwargs: Any
) -> Ensemble: ...
@standard_floats
def sweep(
    algorithm: Callable[..., Any],
    /,
    *args: Any,
    fields: Sequence[str] | str | None = None,
    average: Sequence[str] | str | None = None,
    threads: int | None = None,
    executor: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool | Literal["auto"] = "auto",
    **kwargs: Any,
) -> Sweep | Ensemble:
    """Call `algorithm` for every combination of the arguments that are marked with `over`.

    Each cell has the bits that the single call would give. Sweeps do not warn: read `status`.

    Parameters
    ----------
    algorithm
        `descend`, `iterate`, `perceptron` or `neuron`, from `thalweg` or `thalweg.reference`.
    *args, **kwargs
        The algorithm's own arguments. Any numeric one may be an axis, as may a coordinate of a
        point, a parameter, or `X` and `y`. An axis over a budget costs only its longest run.
    fields
        The fields to compute and keep; by default all but `kind`, which is found on first use.
        The learners also offer `squared_error`: that of the last row read, before its update.
    average
        The name of an axis, or several, to average over as the runs end. The result is then an
        `Ensemble`, which keeps no run.
    threads
        The most threads to use; by default `info().threads`, or one for each of an executor's
        workers.
    executor
        A `dask.distributed.Client` or a `concurrent.futures.Executor`, to compute the chunks.
    store
        A folder to write each chunk to as it ends, so that memory stays bounded. The same call
        again computes only what is missing.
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
        threads = min(checks.count("threads", threads, least=1), MAX_THREADS)
    plan = Plan.of_call(registry.of(algorithm), args, kwargs)
    axes = () if average is None else averaging.axes_of(plan, average)
    names = averaging.field_names(plan, fields) if axes else plan.field_names(fields)
    arrays: Mapping[str, Any]
    with Progress(progress, math.prod(plan.shape)) as report:
        if executor is not None or store is not None:
            from thalweg._sweep.execution.chunked import compute_in_chunks

            _check_callables(plan, {})  # At the starts, before anything is stored.
            arrays = compute_in_chunks(plan, names, axes, threads, executor, store, report)
        elif axes:
            arrays = averaging.average(plan, names, axes, threads or info().threads, report)
        else:
            arrays = compute(plan, names, threads, report)
    if axes:
        _check_callables(plan, None)
        return Ensemble(plan, axes, arrays)
    _check_callables(plan, arrays)
    return Sweep(plan, arrays)


def _check_callables(plan: Plan, arrays: Mapping[str, Any] | None) -> None:
    """Compare any traced callable with its graph, at a few cells. Without `arrays`, run them."""
    if not plan.problem.is_traced():
        return
    ends, runs = plan.problem.CHECKED_FIELDS, []
    strides = [math.prod(plan.shape[at + 1 :]) for at in range(len(plan.shape))]
    for cell in spread(math.prod(plan.shape)):
        index = [cell // stride % size for stride, size in zip(strides, plan.shape, strict=True)]
        if arrays is None:
            fields = compute(plan.select(index), ends, 1)
        else:
            fields = {name: np.asarray(arrays[name][*index]) for name in ends if name in arrays}
        runs.append((plan.problem_at(index), fields))
    plan.problem.check_runs(runs, python=plan.algorithm.in_python)


@standard_floats
def load(path: str | os.PathLike[str]) -> Sweep | Ensemble:
    """Open a sweep that `Sweep.save` or `store=` wrote. Its fields are read as they are used.

    A sweep that averaged its runs comes back as an `Ensemble`, in memory.

    Raises
    ------
    ValueError
        If the folder is not a stored sweep, or is unfinished or damaged.

    Examples
    --------
    >>> import tempfile, thalweg as tw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tw.sweep(tw.descend, "x^2", tw.over([4, 8]), 0.25, max_iterations=2, store=folder)
    ...     tw.load(folder).replay(1).history.x
    array([8., 4., 2.])
    """
    from thalweg._sweep.store import saving

    plan, axes, fields = saving.load(path)
    return Ensemble(plan, axes, fields) if axes else Sweep(plan, fields)
