"""`thalweg bench`: the Rust core beside the pure-Python reference."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np

import thalweg as tw
from thalweg.cli.formats import as_json, summary
from thalweg.cli.output import json_option
from thalweg.cli.runs import ENDING, duration

#: A call is repeated until it has had this many seconds, and its best time counts.
_PATIENCE = 0.2
_DESCENT = ("x", "value", "gradient_norm", *ENDING)
_LEARNER = ("weights", "bias", *ENDING)
_NOTE = """\
Each time is the best of repeated whole calls; sweeps in Rust use every thread.
The functions are polynomials only: the reference spells out exp and sin to match Rust bit for bit,
which is far slower than Python's math module and would flatter the ratio. The reference is also
written to be read, and watches for cycles, so a bare loop for one problem is faster than it."""


class _Workload(NamedTuple):
    name: str
    #: Is given `thalweg` or `thalweg.reference`.
    call: Callable[[Any], Any]
    fields: Sequence[str]


def _workloads() -> Iterator[_Workload]:
    quartic = tw.Function("x^4 - 5*x^3 - 3*x^2 + 20*x - 2")
    valley = tw.Function("(1 - x)^2 + 100*(y - x^2)^2")
    starts, steps = tw.over(np.linspace(-2, 5, 32)), tw.over(np.linspace(0.001, 0.08, 32))
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2))
    # Noise keeps the learners from settling, so that both sides read every row of every pass.
    y = X @ [2.0, -1.0] + random.normal(size=200)
    yield _Workload("descend, a quartic", lambda on: on.descend(quartic, 5, 0.001), _DESCENT)
    yield _Workload(
        "descend, Rosenbrock's valley",
        lambda on: on.descend(valley, (-1.2, 1), 0.001, max_iterations=20_000),
        _DESCENT,
    )
    yield _Workload(
        "sweep, 32 starts x 32 steps",
        lambda on: tw.sweep(
            on.descend, quartic, starts, steps, max_iterations=2000, progress=False
        ),
        _DESCENT,
    )
    yield _Workload(
        "perceptron, 200 rows x 200 passes",
        lambda on: on.perceptron(X, y > 0, max_epochs=200),
        (*_LEARNER, "updates", "accuracy"),
    )
    yield _Workload(
        "neuron, 200 rows x 200 passes",
        lambda on: on.neuron(X, y, 1e-4, max_epochs=200),
        (*_LEARNER, "loss"),
    )


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    best, deadline = math.inf, time.perf_counter() + _PATIENCE
    while True:
        began = time.perf_counter()
        result = call()
        ended = time.perf_counter()
        best = min(best, ended - began)
        if ended > deadline:
            return best, result


def _bits(value: Any) -> bytes:
    """Any NaN counts as the same as any other."""
    return np.where(np.isnan(value), np.nan, value).tobytes()


def _compare(workload: _Workload) -> dict[str, Any]:
    rust, ours = _timed(partial(workload.call, tw))
    python, theirs = _timed(partial(workload.call, tw.reference))
    equal = all(_bits(getattr(ours, f)) == _bits(getattr(theirs, f)) for f in workload.fields)
    return {"name": workload.name, "rust": rust, "python": python, "equal": equal}


@click.command()
@json_option
def bench(json: bool) -> None:
    """Time Rust beside the pure-Python reference, and check that their bits are equal.

    The functions are polynomials only, for which the reference does no extra arithmetic.
    """
    info, results = tw.info(), [_compare(workload) for workload in _workloads()]
    if json:
        click.echo(as_json({**info._asdict(), "workloads": results}))
    else:
        lines = [("", "Rust", "Python", "ratio", "bits")]
        for result in results:
            name, rust, python, equal = result.values()
            times = duration(rust), duration(python), f"{python / rust:,.0f}x"
            lines.append((name, *times, "equal" if equal else "DIFFERENT"))
        machine = f"{info.backend} back end, {info.threads} thread{'s' * (info.threads > 1)}"
        click.echo(summary(f"Thalweg {info.version} beside thalweg.reference: {machine}", lines))
        click.echo(_NOTE)
    if different := [result["name"] for result in results if not result["equal"]]:
        raise click.ClickException(f"Rust and the reference disagree on: {'; '.join(different)}")
