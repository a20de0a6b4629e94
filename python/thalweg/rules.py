"""Update rules for `descend`, as PyTorch defines them. `thalweg.Rule` makes others.

Each setting may be a number, an axis or a stream.
"""

from typing import Any

import numpy as np

from thalweg._arguments import checks
from thalweg._arguments.axis import Axis
from thalweg._recurrence.parts import Rule, Stream

__all__ = ["adagrad", "adam", "momentum", "nesterov", "rmsprop"]


def _momentum(x: Any, gradient: Any, step: Any, velocity: Any = 0.0, *, beta: Any) -> Any:
    velocity = beta * velocity + gradient(x)
    return x - step * velocity, velocity


def _nesterov(x: Any, gradient: Any, step: Any, velocity: Any = 0.0, *, beta: Any) -> Any:
    g = gradient(x)
    velocity = beta * velocity + g
    return x - step * (g + beta * velocity), velocity


def _adam(
    x: Any, gradient: Any, step: Any, mean: Any = 0.0, squares: Any = 0.0,
    mean_weight: Any = 0.0, squares_weight: Any = 0.0, *, beta1: Any, beta2: Any, epsilon: Any,
) -> Any:  # fmt: skip
    g = gradient(x)
    mean = beta1 * mean + (1 - beta1) * g
    squares = beta2 * squares + (1 - beta2) * g * g
    # Each weight is 1 - beta^t. Carried this way, it never passes through the subnormal numbers.
    mean_weight = beta1 * mean_weight + (1 - beta1)
    squares_weight = beta2 * squares_weight + (1 - beta2)
    # The divider is the limit, so sqrt(squares / weight) is sqrt(squares * weight) / weight.
    size = np.sqrt(squares * squares_weight) + epsilon * squares_weight
    x = x - step * squares_weight * mean / (mean_weight * size)
    return x, mean, squares, mean_weight, squares_weight


def _rmsprop(
    x: Any, gradient: Any, step: Any, squares: Any = 0.0, *, decay: Any, epsilon: Any
) -> Any:
    g = gradient(x)
    squares = decay * squares + (1 - decay) * g * g
    return x - step * (g / (np.sqrt(squares) + epsilon)), squares


def _adagrad(x: Any, gradient: Any, step: Any, squares: Any = 0.0, *, epsilon: Any) -> Any:
    g = gradient(x)
    squares = squares + g * g
    return x - step * (g / (np.sqrt(squares) + epsilon)), squares


def _checked(update: Any, shares: tuple[str, ...] = (), **settings: Any) -> Rule:
    """No setting is negative, and the `shares` are below 1."""
    for name, value in settings.items():
        if not isinstance(value, Stream):
            values = value.values if isinstance(value, Axis) else value
            values = checks.positive(name, values, or_zero=True)
            if name in shares and (values >= 1).any():
                checks.refuse(name, values, values >= 1, "below 1")
    return Rule(update, **settings)


def momentum(beta: Any = 0.9) -> Rule:
    """The heavy ball: each step is along the gradient plus `beta` times the last direction.

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.descend("x^2", 1, 0.25, rule=tw.rules.momentum(0.5), max_iterations=3).x
    -0.25
    """
    return _checked(_momentum, beta=beta)


def nesterov(beta: Any = 0.9) -> Rule:
    """Momentum that looks one step ahead.

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.descend("x^2", 1, 0.1, rule=tw.rules.nesterov(), max_iterations=1).x
    0.62
    """
    return _checked(_nesterov, beta=beta)


def adam(beta1: Any = 0.9, beta2: Any = 0.999, epsilon: Any = 1e-8) -> Rule:
    """A running mean of the gradient, over the root of a running mean of its square.

    Examples
    --------
    >>> import thalweg as tw
    >>> round(tw.descend("x^2", 1, 0.1, rule=tw.rules.adam(), max_iterations=1).x, 6)
    0.9
    """
    return _checked(_adam, ("beta1", "beta2"), beta1=beta1, beta2=beta2, epsilon=epsilon)


def rmsprop(decay: Any = 0.99, epsilon: Any = 1e-8) -> Rule:
    """The gradient, over the root of a running mean of its square.

    Examples
    --------
    >>> import thalweg as tw
    >>> round(tw.descend("x^2", 1, 0.01, rule=tw.rules.rmsprop(), max_iterations=1).x, 6)
    0.9
    """
    return _checked(_rmsprop, ("decay",), decay=decay, epsilon=epsilon)


def adagrad(epsilon: Any = 1e-10) -> Rule:
    """The gradient, over the root of the sum of all its squares so far.

    Examples
    --------
    >>> import thalweg as tw
    >>> round(tw.descend("x^2", 1, 0.1, rule=tw.rules.adagrad(), max_iterations=1).x, 6)
    0.9
    """
    return _checked(_adagrad, epsilon=epsilon)
