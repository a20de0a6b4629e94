"""A perceptron's classes. With more than two, each is learnt against the rest."""

import math
import warnings
from typing import Any

import click
import numpy as np

import thalweg as tw
from thalweg.cli.formats import Columns, summary
from thalweg.cli.messages import in_options
from thalweg.cli.output import Report
from thalweg.cli.runs import Algorithm, one_row

_MOST_DRAWN = 12


def classes_of(found: list[Any], target: str, given: str | None) -> list[Any]:
    """The labels that were `found`, or as `--classes` gives them in any letter case."""
    from thalweg.cli.table.cells import label

    if given is None:
        if len(found) == 1 and found[0] not in (0, 1):
            fix = "say which class that is, with --classes LOW,HIGH"
            raise ValueError(f"every label in {target} is {found[0]!r}: {fix}")
        return found if len(found) > 1 else [0, 1]
    spelled = {str(name).casefold(): name for name in found}
    named = [spelled.get(str(name).casefold(), name) for name in map(label, given.split(","))]
    if len(named) < 2 or len({*named}) < len(named) or not {*found} <= {*named}:
        known = ", ".join(map(repr, found[:20]))
        raise ValueError(f"--classes must name two or more, each once; {target} has {known}")
    return named


def against_the_rest(
    algorithm: Algorithm, arguments: dict[str, Any], every: int
) -> tuple[Report, list[Any]]:
    """A run for each class. A row belongs to the class with the largest sum."""
    (X, members), names = algorithm.given, algorithm.names
    runs = {}
    for name, y in zip(names["classes"], members.values, strict=True):
        with warnings.catch_warnings(record=True) as caught:
            runs[name] = tw.perceptron(X, y, **arguments, history=every)
        for warning in caught:
            click.echo(f"Warning: for {name}, {in_options(warning.message)}", err=True)
    with np.errstate(all="ignore"):
        sums = np.array([run.decision_function(X) for run in runs.values()])
    accuracy = float(np.mean(sums.argmax(axis=0) == members.values.argmax(axis=0)))
    kept = [field for field in algorithm.fields if field not in ("classes", "accuracy")]
    fields = {field: [getattr(run, field) for run in runs.values()] for field in kept}
    recorded = (run.history for run in runs.values() if run.history is not None)
    histories: list[Columns] = [{name: table[name] for name in table} for table in recorded]

    def columns() -> Columns:
        parts = histories or [one_row({f: getattr(r, f) for f in kept}) for r in runs.values()]
        lengths = [len(next(iter(part.values()))) for part in parts]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {"class": np.repeat([*runs], lengths), **joined}

    def draw(ax: Any) -> None:
        if len(runs) > _MOST_DRAWN:
            raise ValueError(f"a picture shows up to {_MOST_DRAWN} classes, not {len(runs)}")
        figure, across = ax.figure, math.ceil(math.sqrt(len(runs)))
        ax.remove()
        for at, ((name, run), y) in enumerate(zip(runs.items(), members.values, strict=True)):
            ax = figure.add_subplot(math.ceil(len(runs) / across), across, at + 1)
            tw.plot.perceptron(run, X, y, ax=ax, names=[*names["features"], str(name)])
            ax.set_title(f"{name} against the rest", parse_math=False)

    weights = np.transpose(fields["weights"])
    lines = [
        ("target", f"{names['target']}, {len(X):,} rows"),
        ("accuracy", accuracy),
        ("class", *runs),
        *(
            (f"weight of {name}", *row)
            for name, row in zip(names["features"], weights, strict=True)
        ),
        *((field, *fields[field]) for field in ("bias", "updates", "iterations", "status")),
    ]
    text = summary(f"Perceptron: {len(runs)} classes, each against the rest", lines)
    whole = {**fields, "accuracy": accuracy, **names, **({"history": histories} if every else {})}
    return Report(text, lambda: whole, columns, draw), [*runs.values()]
