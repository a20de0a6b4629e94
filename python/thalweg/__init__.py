"""Gradient descent, the perceptron and the delta rule, for every step size, start and data set."""

import importlib
from typing import TYPE_CHECKING, Any

from thalweg import _core, _fork
from thalweg._core import __version__ as __version__

# Python works out constants as it compiles a module, and keeps them on disk.
with _core.StandardFloats():
    from thalweg import measures, rules, streams
    from thalweg._algorithms.descent import DescentRun, descend
    from thalweg._algorithms.iteration import IterationRun, iterate
    from thalweg._algorithms.least_squares import LeastSquaresFit, least_squares
    from thalweg._algorithms.neuron import NeuronRun, neuron
    from thalweg._algorithms.perceptron import PerceptronRun, perceptron
    from thalweg._base.message import Message
    from thalweg._base.status import ConvergenceWarning, Kind, Status
    from thalweg._function import FormulaError, Function, TraceError
    from thalweg._info import info
    from thalweg._recurrence.parts import Rule
    from thalweg._results.basins import Basins
    from thalweg._results.history import History
    from thalweg._sweep import Ensemble, Sweep, load, over, sweep

_fork.prepare()

if TYPE_CHECKING:
    from thalweg import plot as plot
    from thalweg import reference
    from thalweg import sklearn as sklearn
    from thalweg._benchmark import Benchmark, benchmark
    from thalweg._function.critical_points import critical_points

#: The module for each name that is imported only when it is used.
_LATER = {
    **{name: name for name in ("plot", "reference", "sklearn")},
    **dict.fromkeys(("Benchmark", "benchmark"), "_benchmark"),
    "critical_points": "_function.critical_points",
}

__all__ = [
    "Basins",
    "Benchmark",
    "ConvergenceWarning",
    "DescentRun",
    "Ensemble",
    "FormulaError",
    "Function",
    "History",
    "IterationRun",
    "Kind",
    "LeastSquaresFit",
    "Message",
    "NeuronRun",
    "PerceptronRun",
    "Rule",
    "Status",
    "Sweep",
    "TraceError",
    "benchmark",
    "critical_points",
    "descend",
    "info",
    "iterate",
    "least_squares",
    "load",
    "measures",
    "neuron",
    "over",
    "perceptron",
    "reference",
    "rules",
    "streams",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _core.StandardFloats():
        module = importlib.import_module(f"{__name__}.{_LATER[name]}")
    return globals().setdefault(name, module if _LATER[name] == name else getattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
