"""What counts as rounding, and as near."""

#: Two states of a cycle this close, relative to their size, differ only by rounding.
ROUNDING = 2.0**-42
#: A pass that moves the weights this little, relative to the largest, moves them only by rounding.
JITTER = 2.0**-50


def reach(x: float) -> float:
    """How far from `x` a critical point may lie for a run to have converged on it."""
    return 0.01 * max(abs(x), 1.0)
