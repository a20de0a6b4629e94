"""`thalweg descend` and `thalweg iterate`."""

import re
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

import thalweg as tw
from thalweg.cli import values
from thalweg.cli.formulas import FormulaCommand, parameter_option, variables_option
from thalweg.cli.output import Output, together
from thalweg.cli.runs import ENDING, Algorithm, run, run_options
from thalweg.cli.values import assignment, by_name, counts, numbers, point

_start_option = click.option(
    "--start", type=point, required=True, help="A number or range for each variable."
)
_shared_options = together(
    parameter_option(
        "Hold a variable at a number, sweep it over a range, or feed it from a stream: count,"
        " normal, uniform, or [1,2,3] in a circle."
    ),
    click.option("--seed", type=counts, help="For random streams. Default: 0."),
    click.option(
        "--tol", type=numbers, help="Stop once no coordinate moves by more. Default: 1e-12."
    ),
    click.option("--until", metavar="CONDITION", help="End the run as STOPPED once this holds."),
    click.option("--escape", metavar="CONDITION", help="End the run as DIVERGED once this holds."),
    click.option(
        "--measure",
        type=values.measure,
        metavar="NAME=KIND",
        multiple=True,
        help="Gather lyapunov, or mean(FORMULA), sum, min or max. Repeat for more.",
    ),
    click.option("--after", type=counts, help="The iterations that the measures leave out."),
    run_options,
)


def _gather(options: dict[str, Any]) -> None:
    """Turn the options that repeat into the library's `parameters` and `measures`."""
    options["parameters"] = by_name("--parameter", options.pop("parameter")) or None
    makers, after = by_name("--measure", options.pop("measure")), options.pop("after")
    if after is not None and not makers:
        raise click.UsageError("--after goes with --measure")
    if values.count_ranges([after]):
        after = tw.over(after.values, "after")  # Under one name, all the measures move together.
    options["measures"] = {name: make(after=after or 0) for name, make in makers.items()} or None


def _rule(name: str | None, pairs: Sequence[tuple[str, Any]]) -> tw.Rule | None:
    settings = by_name("--setting", pairs)
    if name is None:
        if settings:
            raise click.UsageError("--setting goes with --rule")
        return None
    make = getattr(tw.rules, name)
    known = make().settings
    if unknown := [setting for setting in settings if setting not in known]:
        raise click.UsageError(f"{name} has no setting {unknown[0]}, only {', '.join(known)}")
    return make(**settings)  # type: ignore[no-any-return]


def _algorithm(
    function: Any, given: Any, variables: Sequence[str], own: Sequence[str], options: dict[str, Any]
) -> Algorithm:
    """`own` are the fields that the algorithm has besides `x`, the ending and the measures."""
    fields = (*own, *(options["measures"] or ()))

    def lines(result: Any) -> list[tuple[str, Any]]:
        found = [(name, getattr(result, name)) for name in fields]
        return [
            *zip(variables, np.ravel(result.x), strict=True),
            *(
                (name, value.name.lower() if name == "kind" else value)
                for name, value in found
                if value is not tw.Kind.NONE
            ),
        ]

    return Algorithm(
        function,
        (given,),
        ("x", *fields, *ENDING),
        {"variables": variables},
        lines,
        lambda result, ax: tw.plot.descent(result, ax=ax),
        draws_history=True,
    )


@click.command(cls=FormulaCommand)
@click.argument("formula")
@_start_option
@click.option("--step", type=point, required=True, help="The step size, or one for each variable.")
@variables_option
@click.option(
    "--gradient",
    metavar="FORMULA",
    multiple=True,
    help="Use this instead of the derived gradient. Repeat for each variable.",
)
@click.option("--rule", type=click.Choice(tw.rules.__all__), help="By default, plain descent.")
@click.option(
    "--setting",
    type=assignment,
    metavar="NAME=VALUE",
    multiple=True,
    help="A setting of the rule, such as beta=0.9: a number, range or stream. Repeat for more.",
)
@click.option(
    "--schedule",
    type=values.schedule,
    help="Multiply the step by a formula of the iteration, or by [1,2,3] in a circle.",
)
@_shared_options
def descend(formula: str, variables: str | None, gradient: Sequence[str], **options: Any) -> None:
    """Minimise FORMULA by gradient descent.

    A range, LOW:HIGH:COUNT or LOW:HIGH:COUNT:log, makes a sweep.

    \b
      thalweg descend "x^2 + 5*y^2" --start 4,1 --step 0.15 --plot path.png
      thalweg descend "x^3/3 - x" --start 0.5 --step 0.5:1.5:1000 --out steps.csv
      thalweg descend "x^2" --start 1 --step 0.1 --rule momentum --setting beta=0:0.99:100
    """
    output = Output.take(options)
    _gather(options)
    held = list(options["parameters"] or ())
    f = tw.Function(formula, variables or None, parameters=held)
    moving = [name for name in f.variables if name not in held]
    is_watched = any(options[name] for name in ("until", "escape", "measures"))
    if not is_watched and (unknown := [name for name in held if name not in f.variables]):
        raise click.UsageError(f"--parameter names {unknown[0]}, which is not in the formula")
    if isinstance(step := options["step"], list) and len(step) != len(moving):
        raise click.UsageError(
            f"--step needs one number, or one for each of {', '.join(moving)};"
            " write a decimal point, as in 0.5"
        )
    options["gradient"] = gradient[0] if len(gradient) == 1 else tuple(gradient) or None
    options["rule"] = _rule(options["rule"], options.pop("setting"))
    own = ("value", "gradient_norm", "kind")
    run(_algorithm(tw.descend, f, moving, own, options), options, output)


@click.command(cls=FormulaCommand)
@click.argument("formulas", nargs=-1, required=True)
@_start_option
@_shared_options
def iterate(formulas: Sequence[str], **options: Any) -> None:
    """Repeat a map: one formula, or "NAME = FORMULA" for each variable, in the order of --start.

    A range, LOW:HIGH:COUNT or LOW:HIGH:COUNT:log, makes a sweep.

    \b
      thalweg iterate "cos(x)" --start 1 --plot cobweb.png
      thalweg iterate "x = 1 - a*x^2 + y" "y = 0.3*x" --start 0.1,0.1 --parameter a=1:1.4:400 \\
          --max-iterations 1e4 --measure exponent=lyapunov --after 1000 --out exponents.csv
    """
    output = Output.take(options)
    _gather(options)
    matches = [re.fullmatch(r"\s*(\w+)\s*=(?!=)(.*)", text, re.DOTALL) for text in formulas]
    # Before a semicolon, a lone formula names one of its parts.
    if len(formulas) == 1 and (not matches[0] or ";" in formulas[0]):
        held = list(options["parameters"] or ())
        names = tw.Function(formulas[0], parameters=held).variables
        moving = [name for name in names if name not in held] or ["x"]
        if len(moving) > 1:
            raise click.UsageError(
                f'the formula has {", ".join(moving)}: give "NAME = FORMULA" for each, or hold'
                " some with --parameter"
            )
        update = {moving[0]: formulas[0]}
    elif None in matches:
        raise click.UsageError(f"{formulas[matches.index(None)]!r} is not NAME = FORMULA")
    else:
        update = by_name("the map", [(match[1], match[2].strip()) for match in matches if match])
    run(_algorithm(tw.iterate, update, list(update), (), options), options, output)
