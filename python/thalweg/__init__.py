"""Gradient descent, the perceptron and the delta rule, for every step size, start and data set."""

from thalweg._function import FormulaError, Function, TraceError
from thalweg._status import ConvergenceWarning, Kind, Status

__all__ = ["ConvergenceWarning", "FormulaError", "Function", "Kind", "Status", "TraceError"]
