"""Data and comparisons that several test files use."""

import warnings
from contextlib import contextmanager

import numpy as np
import thalweg as tw
from thalweg import _core

QUARTIC = "x^4 - 5*x^3 - 3*x^2 + 20*x - 2"
FIVE_ROWS = [[0.03, 0.08], [0.14, 0.36], [0.4, 0.17], [0.53, 0.67], [0.67, 0.69]], [1, 1, 1, 0, 0]
CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
TIMES = [0, 0.084, 0.178, 0.316, 0.422, 0.544, 0.702, 0.807]
PLACES = [0, 0.058, 0.116, 0.211, 0.266, 0.358, 0.450, 0.533]


def thin_cloud():
    i = np.arange(1, 21)
    x = 0.0015 * i
    return x, 100 * x + 0.3 * ((7 * i % 11) / 5 - 1)


def each_backend():
    before = _core.machine()[0]
    try:
        for name in _core.backends():
            _core.set_backend(name)
            yield name
    finally:
        _core.set_backend(before)


@contextmanager
def unwarned():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tw.ConvergenceWarning)
        yield


def assert_same_bits(actual, expected, what=""):
    """Zeros must agree in sign; any NaN equals any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, what
    np.testing.assert_array_equal(actual, expected, err_msg=what)
    zeros = expected == 0
    assert (np.signbit(actual[zeros]) == np.signbit(expected[zeros])).all(), what


def assert_same_fields(actual, expected, fields):
    for name in fields:
        assert_same_bits(getattr(actual, name), getattr(expected, name), name)


def assert_same_history(actual, expected):
    assert actual.history.columns == expected.history.columns
    assert_same_fields(actual.history, expected.history, expected.history.columns)
