"""Gradient descent, the perceptron and the delta rule, for every step size, start and data set."""

import importlib
from typing import TYPE_CHECKING

# Threads that each began to import NumPy at once would see it half made, so this does not wait.
from thalweg import _gate as _gate
from thalweg._core import __version__ as __version__

if TYPE_CHECKING:
    from thalweg import plot as plot
    from thalweg import reference
    from thalweg import sklearn as sklearn
    from thalweg._critical_points import critical_points
    from thalweg._descent import DescentRun, descend
    from thalweg._function import FormulaError, Function, TraceError
    from thalweg._history import History
    from thalweg._info import info
    from thalweg._least_squares import LeastSquaresFit, least_squares
    from thalweg._neuron import NeuronRun, neuron
    from thalweg._perceptron import PerceptronRun, perceptron
    from thalweg._status import ConvergenceWarning, Kind, Status
    from thalweg._sweep import Sweep, load, over, sweep

__all__ = [
    "ConvergenceWarning",
    "DescentRun",
    "FormulaError",
    "Function",
    "History",
    "Kind",
    "LeastSquaresFit",
    "NeuronRun",
    "PerceptronRun",
    "Status",
    "Sweep",
    "TraceError",
    "critical_points",
    "descend",
    "info",
    "least_squares",
    "load",
    "neuron",
    "over",
    "perceptron",
    "reference",
    "sweep",
]


#: Each part is imported when first used, since that takes longer than most runs do.
_PARTS = {
    "_critical_points": ["critical_points"],
    "_descent": ["DescentRun", "descend"],
    "_function": ["FormulaError", "Function", "TraceError"],
    "_history": ["History"],
    "_info": ["info"],
    "_least_squares": ["LeastSquaresFit", "least_squares"],
    "_neuron": ["NeuronRun", "neuron"],
    "_perceptron": ["PerceptronRun", "perceptron"],
    "_status": ["ConvergenceWarning", "Kind", "Status"],
    "_sweep": ["Sweep", "load", "over", "sweep"],
}


def __getattr__(name: str) -> object:
    if name in ("plot", "reference", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    for part, names in _PARTS.items():
        if name in names:
            module = importlib.import_module(f"{__name__}.{part}")
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list({*globals(), *__all__})
