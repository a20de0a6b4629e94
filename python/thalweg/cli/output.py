"""The options that say where results go, and the delivery of a report to them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import click

import thalweg as tw
from thalweg.cli import formats
from thalweg.cli.formats import Columns
from thalweg.cli.messages import in_options

Decorator = Callable[[Any], Any]

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".eps")


def together(*decorators: Decorator) -> Decorator:
    """One decorator for options that several commands share."""
    return lambda command: reduce(lambda inner, outer: outer(inner), decorators[::-1], command)


json_option = click.option(
    "--json", is_flag=True, help="Print the fields as JSON. A number that is not finite is null."
)
output_options = together(
    click.option("--plot", metavar="FILE", help="Draw the result: .png, .svg, .pdf or .jpg."),
    click.option("--out", metavar="FILE", help="Write the result to a .csv file; - prints it."),
    json_option,
)


class Report(NamedTuple):
    """A result in each form. Only the forms that were asked for are made."""

    summary: str
    fields: Callable[[], Mapping[str, Any]]
    columns: Callable[[], Columns]
    #: Is given the axes.
    draw: Callable[[Any], object]
    #: The arguments for `thalweg.plot.explore`.
    explored: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Output:
    plot: str | None
    out: str | None
    json: bool
    table: bool
    explore: bool

    @classmethod
    def take(cls, options: dict[str, Any], source: str | None = None) -> "Output":
        """Remove the output's own options, and check them before any work is done."""
        self = cls(*(options.pop(name, None) for name in cls.__match_args__))
        if self.json and self.out == "-":
            raise click.UsageError("--json and --out - would both be printed: choose one")
        for option, path, kinds in (
            ("--plot", self.plot, _PICTURES),
            ("--out", self.out, [".csv"]),
        ):
            if path is not None and (option, path) != ("--out", "-"):
                from thalweg.cli import files  # Its libraries take longer to load than most runs.

                if files.suffix(path) not in kinds:
                    raise click.UsageError(f"the file for {option} must end in {', '.join(kinds)}")
                files.check(path, source)
        if self.explore and not _has_windows():
            raise click.ClickException(
                "--explore needs a display, and Tk or Qt for matplotlib; --plot draws to a file"
            )
        return self

    def deliver(self, report: Report) -> None:
        # Files come first, so that they are written even if nobody reads to the end of the rest.
        if self.out and self.out != "-":
            from thalweg.cli import files

            with (
                files.replacing(self.out) as draft,
                draft.open("w", encoding="utf-8", newline="") as stream,
            ):
                formats.write_csv(report.columns(), stream)
        try:
            if self.plot:
                _draw(report, self.plot)
        except ValueError as error:
            self._print(report)
            raise click.ClickException(f"cannot draw {self.plot}: {in_options(error)}") from None
        self._print(report)
        if self.explore:
            _explore(report)

    def _print(self, report: Report) -> None:
        if sys.stdout is None:
            raise click.ClickException("cannot write the output, which is closed")
        if self.json:
            print(formats.as_json(report.fields()))
        elif self.out == "-":
            formats.write_csv(report.columns(), sys.stdout)
        else:
            if self.table and not self.out:
                formats.write_table(report.columns(), sys.stdout)
                print()
            print(report.summary)
        sys.stdout.flush()


def _has_windows() -> bool:
    from matplotlib import pyplot

    canvas = pyplot.figure().canvas
    pyplot.close(canvas.figure)
    return canvas.required_interactive_framework is not None


def _explore(report: Report) -> None:
    from matplotlib import pyplot

    tw.plot.explore(*report.explored)
    pyplot.show()


def _draw(report: Report, path: str) -> None:
    from matplotlib.figure import Figure

    from thalweg.cli import files

    # The shape and pixels of a slide, less whatever margin the picture does not fill.
    figure = Figure(figsize=(10, 5.625), dpi=192, layout="constrained")
    report.draw(figure.add_subplot())
    with files.replacing(path) as draft:
        figure.savefig(draft, format=files.suffix(path)[1:], bbox_inches="tight")
