"""`thalweg inspect`, and what the commands that take a formula share."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

import thalweg as tw
from thalweg.cli.formats import Columns, brief, summary
from thalweg.cli.output import Decorator, Output, Report, output_options
from thalweg.cli.values import assignment, by_name, count_ranges, intervals, point

#: A curve of critical points comes back as many, and a summary lists only this many.
_LISTED = 20


class FormulaCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Move a formula such as `-x^2` behind `--`, where it cannot be taken for options."""
        valued = {
            name
            for option in self.params
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        for at, arg in enumerate(args if "--" not in args else []):
            short = arg.startswith("-") and not arg.startswith("--") and arg != "-h"
            if short and not valued.intersection(args[at - 1 : at]):
                return super().parse_args(ctx, [*args[:at], *args[at + 1 :], "--", arg])
        return super().parse_args(ctx, args)


variables_option = click.option(
    "--variables", metavar="NAMES", help="The variables in order. By default, natural order."
)


def parameter_option(purpose: str) -> Decorator:
    return click.option(
        "--parameter",
        type=assignment,
        metavar="NAME=VALUE",
        multiple=True,
        help=f"{purpose} Repeat for more.",
    )


@click.command(cls=FormulaCommand)
@click.argument("formula")
@click.option(
    "--bounds",
    type=intervals,
    metavar="LOW:HIGH",
    default="-10:10",
    help="Where to search: one interval for all variables, or one for each. Default: -10:10.",
)
@click.option("--at", type=point, help="Give the value, gradient and Hessian at this point.")
@variables_option
@parameter_option("Hold a variable at a number.")
@output_options
def inspect(
    formula: str,
    bounds: list[tuple[float, float]],
    at: Any,
    variables: str | None,
    parameter: Sequence[tuple[str, float]],
    **options: Any,
) -> None:
    """Give the partial derivatives of FORMULA, and its critical points.

    \b
      thalweg inspect "x^2*y - y^3/3 + y" --bounds -2:2 --at 1,2 --plot levels.png
    """
    output = Output.take(options)
    fixed = by_name("--parameter", parameter)
    whole = tw.Function(formula, variables or None, parameters=list(fixed))
    names = [name for name in whole.variables if name not in fixed]
    if unknown := [name for name in fixed if name not in whole.variables]:
        raise click.UsageError(f"--parameter names {unknown[0]}, which is not in the formula")
    if count_ranges([at]) or not all(isinstance(value, float) for value in fixed.values()):
        raise click.UsageError("inspect takes numbers, not ranges or streams")
    if not names:
        raise click.UsageError("the formula has no variable to inspect")
    f = whole
    if fixed:
        f = tw.Function(lambda *x: whole(**dict(zip(names, x, strict=True)), **fixed), names)
    box = bounds * len(names) if len(bounds) == 1 else bounds
    for option, given in (("--bounds", box), ("--at", names if at is None else np.ravel(at))):
        if len(given) != len(names):
            raise click.UsageError(f"{option} needs one entry for each of {', '.join(names)}")

    partials = {name: str(f.partial(name)) for name in names}
    parts = [summary(_equation(f), [(f"df/d{n}", partials[n]) for n in names])]
    there: dict[str, Any] = {}
    if at is not None:
        x = np.ravel(at)
        there = {"value": f(*x), "gradient": f.gradient(*x), "hessian": f.hessian(*x)}
        parts.append(summary(f"At {_place(names, x)}", list(there.items())))
    points = tw.critical_points(f, box)
    parts.append(_listing(names, box, points))
    fields = {"formula": str(f), "variables": names, "partials": partials, **there, "bounds": box}

    def columns() -> Columns:
        return {
            "x": np.array([point.x for point in points]),
            "value": np.array([point.value for point in points]),
            "kind": np.array([point.kind.name for point in points]),
        }

    output.deliver(
        Report(
            "\n".join(parts),
            lambda: {**fields, "critical_points": [point._asdict() for point in points]},
            columns,
            lambda ax: tw.plot.function(f, box, ax=ax, critical=True),
        )
    )


def _equation(f: tw.Function) -> str:
    left, text = f"f({', '.join(f.variables)}) = ", str(f)
    return text if left in text else left + text


def _place(names: Sequence[str], x: Any) -> str:
    return ", ".join(f"{n} = {brief(v)}" for n, v in zip(names, np.ravel(x), strict=True))


def _listing(names: Sequence[str], box: list[tuple[float, float]], points: list[Any]) -> str:
    where = ", ".join(f"{n} in [{a:g}, {b:g}]" for n, (a, b) in zip(names, box, strict=True))
    lines: list[tuple[str, ...]] = [
        (point.kind.name.lower(), _place(names, point.x), f"value {brief(point.value)}")
        for point in points[:_LISTED]
    ]
    if len(points) > _LISTED:
        lines.append((f"and {len(points) - _LISTED:,} more, which --out and --json give",))
    return summary(f"Critical points for {where}", lines or [("none found",)])
