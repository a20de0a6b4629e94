"""Makes one run, or a sweep if any option is a range, and reports it."""

import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import click
import numpy as np

import thalweg as tw
from thalweg._base.duration import duration
from thalweg._results.history import thinning
from thalweg.cli.formats import Columns, summary
from thalweg.cli.messages import Exit
from thalweg.cli.output import Output, Report, output_options, together
from thalweg.cli.values import count_ranges, counts

#: The fields that every run has.
ENDING = ("iterations", "status", "period")
_CODED: dict[str, type[Enum]] = {"status": tw.Status, "kind": tw.Kind}
#: A picture shows no more iterates than this, however long the run.
_DRAWN = 2 * 10**6

run_options = together(
    click.option("--max-iterations", type=counts, help="The budget, in iterations."),
    click.option("--table", is_flag=True, help="Give the history, or every cell of a sweep."),
    click.option(
        "--every", type=click.IntRange(min=1), metavar="K", help="Give every K-th iteration."
    ),
    output_options,
    click.option("--explore", is_flag=True, help="Open a window to zoom, click and slide in."),
    click.option(
        "--fields", metavar="NAMES", help="The fields that a sweep keeps. --plot draws the first."
    ),
    click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="The most threads for a sweep."
    ),
)


class Algorithm(NamedTuple):
    """What a command knows about its algorithm, beyond the options."""

    function: Callable[..., Any]
    #: The arguments that are not options.
    given: tuple[Any, ...]
    #: The fields of a single run.
    fields: Sequence[str]
    #: For JSON: the names of the variables, or of the columns.
    names: Mapping[str, Any]
    #: The lines of a single run's summary.
    lines: Callable[[Any], Sequence[Sequence[Any]]]
    #: Is given a single run and the axes.
    draw: Callable[[Any, Any], object]
    draws_history: bool = False


#: Makes the runs of a command without ranges, with a history at every so many iterations.
Single = Callable[[Algorithm, dict[str, Any], int], tuple[Report, list[Any]]]


def run(
    algorithm: Algorithm, options: dict[str, Any], output: Output, single: Single | None = None
) -> None:
    """`options` has the algorithm's keyword arguments, and None for those left to the library."""
    every, fields, threads = (options.pop(name) for name in ("every", "fields", "threads"))
    arguments = {name: value for name, value in options.items() if value is not None}
    ranges = count_ranges(arguments.values())
    if every and (ranges or not output.table):
        raise click.UsageError("--every thins the history of a single run, so it goes with --table")
    if fields and not ranges:
        raise click.UsageError("--fields is for a sweep, but no option is a range")
    if output.explore and not (ranges or algorithm.function in (tw.descend, tw.iterate)):
        raise click.UsageError("--explore shows a sweep of a learner, but no option is a range")
    if output.plot and ranges > 2:
        raise click.UsageError(f"--plot draws one or two ranges, not {ranges}")
    if ranges:
        output.deliver(_sweep(algorithm, arguments, fields, threads))
        return
    report, results = (single or _single)(algorithm, arguments, every or bool(output.table))
    output.deliver(report)
    if any(result.status is tw.Status.DIVERGED for result in results):
        sys.exit(Exit.DIVERGED)


def one_row(fields: Mapping[str, Any]) -> Columns:
    """The fields of a single result as a table."""
    return {name: np.array([v.name if isinstance(v, Enum) else v]) for name, v in fields.items()}


def _single(
    algorithm: Algorithm, arguments: dict[str, Any], every: int
) -> tuple[Report, list[Any]]:
    result = algorithm.function(*algorithm.given, **arguments, history=every)
    fields = {name: getattr(result, name) for name in algorithm.fields}
    history = result.history
    recorded = {} if history is None else {"history": {name: history[name] for name in history}}

    def draw(ax: Any) -> None:
        drawn = result
        if algorithm.draws_history and history is None:
            every = thinning(result, _DRAWN)
            with warnings.catch_warnings(action="ignore"):  # The first run has given them.
                drawn = algorithm.function(*algorithm.given, **arguments, history=every)
        algorithm.draw(drawn, ax)

    report = Report(
        summary(str(result).partition("\n")[0], algorithm.lines(result)),
        lambda: {**fields, **algorithm.names, **recorded},
        lambda: one_row(fields) if history is None else recorded["history"],
        draw,
        (result,),
    )
    return report, [result]


def _sweep(
    algorithm: Algorithm, arguments: dict[str, Any], fields: str | None, threads: int | None
) -> Report:
    kept = None if fields is None else fields.replace(",", " ").split()
    began = time.perf_counter()
    grid = tw.sweep(algorithm.function, *algorithm.given, **arguments, fields=kept, threads=threads)
    seconds = time.perf_counter() - began

    def field(name: str) -> Any:
        values = getattr(grid, name)
        if coded := _CODED.get(name):
            return np.array([member.name for member in coded], object)[values]
        return values

    def as_fields() -> dict[str, Any]:
        axes = {"dims": grid.dims, "shape": grid.shape, "coords": grid.coords}
        return {**axes, **{name: field(name) for name in grid.fields}, **algorithm.names}

    def as_columns() -> Columns:
        spread = np.meshgrid(*(grid.coords[dim] for dim in grid.dims), indexing="ij")
        arrays = {**dict(zip(grid.dims, spread, strict=True)), **{n: field(n) for n in grid.fields}}
        return {name: v.reshape(-1, *v.shape[len(grid.dims) :]) for name, v in arrays.items()}

    shown = kept or arguments.get("measures", ())
    lines = [(name, _extent(getattr(grid, name))) for name in shown if name not in _CODED]
    return Report(
        summary(str(grid), [*lines, ("time".ljust(len("CONVERGED")), duration(seconds))]),
        as_fields,
        as_columns,
        lambda ax: tw.plot.sweep(grid, kept[0] if kept else None, ax=ax),
        (grid, kept[0] if kept else None),
    )


def _extent(values: Any) -> str:
    finite = values[np.isfinite(values)]
    return f"between {finite.min():.6g} and {finite.max():.6g}" if finite.size else "never finite"
