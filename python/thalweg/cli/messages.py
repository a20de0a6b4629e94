"""Exit statuses, and the library's messages in the command's words."""

import re
from enum import IntEnum

import click


class Exit(IntEnum):
    """Click gives 2 for a mistake in the options. The last two are what shells give."""

    FAILED = 1
    DIVERGED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


_OPTIONS = r"max_iterations|max_epochs|initial_weights|initial_bias"
_WORDING = {
    r'\b(keep|step|degree|tol)="?([\w.+-]*\w)"?': r"--\1 \2",
    rf"\b({_OPTIONS})\b": lambda match: "--" + match[0].replace("_", "-"),
    r"\bparameters=(\{.*\})?": "--parameter NAME=VALUE",
    r"^parameters has": "--parameter names",
    r"\bin y\b": "in the target",
    r"\bfit_bias=False": "--no-bias",
    r"\bclasses=\(low, high\)": "--classes LOW,HIGH",
    r"\bhistory=k\b": "--every K",
    r"\bfields=\(\.\.\.\).*": "--fields, or shorten the ranges",
    r"\bthalweg\.least_squares\b": "thalweg fit",
    r"\bthalweg\.(perceptron|neuron)\b": r"thalweg \1",
    r"\bcolumn (\d+) has mean": lambda match: f"feature {int(match[1]) + 1} has mean",
}


def in_options(message: str) -> str:
    """`message` with options in place of Python's arguments.

    Examples
    --------
    >>> in_options('Raise max_epochs, or try keep="best".')
    'Raise --max-epochs, or try --keep best.'
    """
    for pattern, wording in _WORDING.items():
        message = re.sub(pattern, wording, message)  # type: ignore[call-overload]
    return message


def warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)
