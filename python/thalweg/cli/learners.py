"""`thalweg perceptron`, `thalweg neuron` and `thalweg fit`: the commands that take a table."""

from typing import TYPE_CHECKING, Any

import click
import numpy as np

import thalweg as tw
from thalweg.cli.classes import against_the_rest, classes_of
from thalweg.cli.formats import summary
from thalweg.cli.output import Output, Report, output_options, together
from thalweg.cli.runs import ENDING, Algorithm, one_row, run, run_options
from thalweg.cli.values import counts, numbers, point

if TYPE_CHECKING:
    from thalweg.cli.table import Table

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
_DECIMALS = {"point": ".", "comma": ","}
_READING = ("target", "features", "ignore", "drop_missing", "sheet", "dates", "header", "skip")

_table_options = together(
    click.argument("file"),
    click.option(
        "--target",
        metavar="COLUMN",
        help="A name or a number. Default: the last; for fit and neuron, the last with numbers.",
    ),
    click.option(
        "--features",
        metavar="COLUMNS",
        multiple=True,
        help="Names or numbers, with commas. Default: the other columns of numbers.",
    ),
    click.option("--ignore", metavar="COLUMNS", multiple=True, help="Columns to leave out."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows that lack a value."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook. Default: the first."),
    click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in a date."),
    click.option("--separator", type=click.Choice(_SEPARATORS), help="What is between cells."),
    click.option("--decimal", type=click.Choice(_DECIMALS), help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the first row has names."),
    click.option(
        "--skip", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Pass over N lines."
    ),
    click.option("--bias/--no-bias", "fit_bias", default=True, help="Whether to fit a bias."),
)
_learning_options = together(
    click.option("--initial-weights", type=point, help="One for each feature. Default: zeros."),
    click.option("--initial-bias", type=numbers, help="Default: 0."),
    click.option("--shuffle", is_flag=True, help="Read each pass in a new order."),
    click.option("--seed", type=counts, help="Decides the orders of --shuffle. Default: 0."),
    click.option("--max-epochs", type=counts, help="The budget, in passes over the rows."),
    run_options,
)


def _begin(
    options: dict[str, Any], *, labels: bool = False, sigma: str | None = None
) -> tuple["Table", Output]:
    """Take the options of the table and of the output, and read the table."""
    from thalweg.cli import table  # Its libraries take as long to import as a descent to run.

    file = options.pop("file")
    name = "the standard input" if file == "-" else file
    output = Output.take(options, "/dev/stdin" if file == "-" else file)
    if options.get("seed") is not None and not options["shuffle"]:
        raise click.UsageError("--seed has no effect without --shuffle")
    choices = {key: options.pop(key) for key in _READING}
    choices["separator"] = _SEPARATORS.get(options.pop("separator"))
    choices["decimal"] = _DECIMALS.get(options.pop("decimal"))
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
            found = table.read(stream.read(), labels=labels, sigma=sigma, **choices)
    except OSError as error:
        raise click.ClickException(f"cannot read {name}: {error.strerror}") from None
    except table.TableError as error:
        raise click.ClickException(f"{name}: {error}") from None
    for note in found.notes:
        click.echo(f"Note: {note}", err=True)
    click.get_current_context().meta["features"] = found.features
    return found, output


def _constant(sigma: str | None) -> float | None:
    """The number that `--sigma` is, unless it is a column's name."""
    try:
        value = float(sigma or "")
    except ValueError:
        return None
    if not 0 < value < np.inf:
        raise click.UsageError(f"--sigma must be a column or a number above zero, not {sigma}")
    return value


def _names(table: "Table") -> dict[str, Any]:
    return {"features": table.features, "target": table.target, "rows": len(table.y)}


def _model(table: "Table", result: Any) -> list[tuple[str, Any]]:
    weights = zip(table.features, result.weights, strict=True)
    return [
        ("target", f"{table.target}, {len(table.y):,} rows"),
        *((f"weight of {name}", weight) for name, weight in weights),
        ("bias", result.bias),
    ]


def _drawer(picture: str, table: "Table") -> Any:
    names = [*table.features, table.target]
    return lambda result, ax: getattr(tw.plot, picture)(
        result, table.X, table.y, ax=ax, names=names
    )


@click.command()
@_table_options
@click.option("--step", type=numbers, help="The step size. Default: 1.")
@click.option("--threshold", type=numbers, help="The sum from which the output is 1. Default: 0.")
@click.option("--margin", type=numbers, help="Also update on a sum this near it. Default: 0.")
@click.option(
    "--keep",
    type=click.Choice(["last", "average", "best"]),
    help="The weights to report. Default: last.",
)
@click.option("--classes", metavar="LOW,HIGH", help="The labels for 0 and 1. Default: sorted.")
@_learning_options
def perceptron(**options: Any) -> None:
    """Train a perceptron on the table in FILE, whose target holds labels.

    With more than two, each is learnt against the rest. FILE may be - for the standard input.
    A range, LOW:HIGH:COUNT or LOW:HIGH:COUNT:log, makes a sweep.

    \b
      thalweg perceptron points.csv --step 0.2 --table --plot separator.png
    """
    table, output = _begin(options, labels=True)
    given = options.pop("classes")
    classes = classes_of(table.labels, table.target, given)

    def lines(result: tw.PerceptronRun) -> list[tuple[str, Any]]:
        low, high = result.classes.tolist()
        return [
            *_model(table, result),
            ("classes", f"{high} where the sum reaches {result.threshold:g}, else {low}"),
            ("updates", f"{result.updates:,}"),
            ("accuracy", result.accuracy),
        ]

    algorithm = Algorithm(
        tw.perceptron,
        (table.X, table.y),
        ("weights", "bias", "threshold", "classes", "accuracy", "updates", *ENDING),
        _names(table),
        lines,
        _drawer("perceptron", table),
    )
    if len(classes) == 2:
        return run(algorithm, {**options, "classes": classes if given else None}, output)
    members = tw.over(table.y == np.array(classes)[:, None], "class")
    names = {**algorithm.names, "classes": classes}
    run(
        algorithm._replace(given=(table.X, members), names=names), options, output, against_the_rest
    )


@click.command()
@_table_options
@click.option(
    "--step",
    type=lambda text: text if text == "auto" else numbers(text),
    metavar="NUMBERS|auto",
    help="The step size. Default: auto, which is halved until the fit is least squares'.",
)
@click.option(
    "--activation",
    metavar="NAME|FORMULA",
    help="identity (the default), sigmoid, tanh, or a formula in one variable.",
)
@click.option(
    "--rule",
    type=click.Choice(["lms", "nlms"]),
    help="nlms divides the step by each row's sum of squares. Default: lms.",
)
@click.option(
    "--epsilon",
    type=numbers,
    help="What nlms adds to that sum. Default: a thousandth of the rows' mean.",
)
@click.option("--tol", type=numbers, help="Stop once a pass moves no more. Default: 1e-12.")
@_learning_options
def neuron(**options: Any) -> None:
    """Train a neuron by the delta rule on the table in FILE.

    FILE may be - for the standard input. A range, LOW:HIGH:COUNT or LOW:HIGH:COUNT:log, makes a
    sweep.

    \b
      thalweg neuron motion.csv --step 1e-3:1:64:log --max-epochs 100 --fields loss --plot loss.png
    """
    table, output = _begin(options)
    algorithm = Algorithm(
        tw.neuron,
        (table.X, table.y),
        ("weights", "bias", "step", "loss", "r2", *ENDING),
        _names(table),
        lambda result: [
            *_model(table, result),
            ("step", result.step),
            ("loss", result.loss),
            ("r2", result.r2),
        ],
        _drawer("neuron", table),
    )
    run(algorithm, options, output)


@click.command()
@_table_options
@click.option(
    "--degree", type=click.IntRange(min=1), default=1, metavar="N", help="Fit a polynomial."
)
@click.option(
    "--sigma",
    metavar="COLUMN|NUMBER",
    help="The target's standard deviation: a column's name, or one number for every row.",
)
@click.option("--table", is_flag=True, help="Give each row with its fitted value and residual.")
@output_options
def fit(**options: Any) -> None:
    """Fit a line, plane or polynomial to the table in FILE, by least squares.

    FILE may be - for the standard input.

    \b
      thalweg fit motion.csv --target position --features time --plot line.png
    """
    given = options.pop("sigma")
    constant = _constant(given)
    table, output = _begin(options, sigma=None if constant else given)
    if given:
        options["sigma"] = constant or table.sigma
    result = tw.least_squares(table.X, table.y, **options)
    quality = ("r2", "chi2") if given else ("r2",)
    fields = {
        name: getattr(result, name)
        for name in ("weights", "bias", "stderr", "bias_stderr", *quality, "rank", "degree")
    }

    def rows() -> dict[str, Any]:
        fitted = result.predict(table.X)
        names = [*table.features, table.target, "fitted", "residual"]
        columns: dict[str, Any] = {}
        for name, column in zip(
            names, [*table.X.T, table.y, fitted, result.residuals], strict=True
        ):
            while name in columns:
                name += "_"
            columns[name] = column
        return columns

    terms = [*table.features, *(f"{table.features[0]}^{n + 1}" for n in range(1, result.degree))]
    lines: list[tuple[Any, ...]] = [
        (f"weight of {term}", weight, f"stderr {error:.3g}")
        for term, weight, error in zip(terms, result.weights, result.stderr, strict=True)
    ]
    if options["fit_bias"]:
        lines.append(("bias", result.bias, f"stderr {result.bias_stderr:.3g}"))
    lines += [(name, fields[name]) for name in quality]
    if given:
        lines.append(("sigma", f"{constant:g} in every row" if constant else given))
    output.deliver(
        Report(
            summary(f"Least squares: {table.target}, {len(table.y):,} rows", lines),
            lambda: {**fields, **_names(table), **({"table": rows()} if output.table else {})},
            rows if output.table else lambda: one_row(fields),
            lambda ax: _drawer("fit", table)(result, ax),
        )
    )
