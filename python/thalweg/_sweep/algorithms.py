"""The functions that can be swept."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from thalweg._descent import Descent, descend
from thalweg._neuron import Neuron, neuron
from thalweg._perceptron import Perceptron, perceptron
from thalweg._problem import Problem
from thalweg.reference import _descent, _neuron, _perceptron


class Algorithm:
    """A public function, and the two halves of it that a sweep calls separately."""

    def __init__(self, function: Callable[..., Any], kind: type[Problem], twin: Any = None) -> None:
        self.function, self.kind, self.in_python = function, kind, twin is not None
        #: As the user would write it after `thalweg.`
        self.name = "reference." * self.in_python + kind.NAME
        self.pose: Callable[..., Problem] = (twin or kind).pose
        self.run: Callable[[Any, int], Any] = (twin or kind).run

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


_ALGORITHMS = (
    Algorithm(descend, Descent),
    Algorithm(perceptron, Perceptron),
    Algorithm(neuron, Neuron),
    Algorithm(_descent.descend, Descent, _descent),
    Algorithm(_perceptron.perceptron, Perceptron, _perceptron),
    Algorithm(_neuron.neuron, Neuron, _neuron),
)


def named(name: str) -> Algorithm:
    return {algorithm.name: algorithm for algorithm in _ALGORITHMS}[name]


def of(function: Any) -> Algorithm:
    for algorithm in _ALGORITHMS:
        if algorithm.function is function:
            return algorithm
    raise TypeError(
        "algorithm must be thalweg.descend, thalweg.perceptron or thalweg.neuron, or one of them"
        f" from thalweg.reference, not {function!r:.60}"
    )
