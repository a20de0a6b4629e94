"""What counts as rounding, and a sum that rounds as the core's do."""

from collections.abc import Iterable

#: Two states of a cycle this close, relative to their size, differ only by rounding.
ROUNDING = 2.0**-42
#: A pass that moves the weights this little, relative to the largest, moves them only by rounding.
JITTER = 2.0**-50
#: The rounding that a small coordinate inherits from the largest, relative to that.
INHERITED = 2.0**-48


def in_order(terms: Iterable[float]) -> float:
    """The sum from left to right, which the built-in one is not from Python 3.12."""
    total = 0.0
    for term in terms:
        total += term
    return total
