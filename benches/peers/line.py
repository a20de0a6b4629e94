"""The least-squares line in Numba."""

import numba


@numba.njit(parallel=True, fastmath=True, cache=True)
def fit(x, y):
    """The slope, bias and R², from one pass of sums about the first point."""
    x0, y0, n = x[0], y[0], len(x)
    sx = sy = sxx = sxy = syy = 0.0
    for i in numba.prange(n):
        dx, dy = x[i] - x0, y[i] - y0
        sx += dx
        sy += dy
        sxx += dx * dx
        sxy += dx * dy
        syy += dy * dy
    covariance = sxy - sx * sy / n
    slope = covariance / (sxx - sx * sx / n)
    return slope, y0 + sy / n - slope * (x0 + sx / n), slope * covariance / (syy - sy * sy / n)
