import itertools
import math

import numpy as np
import pytest
import thalweg as tw
import ulps
from random_sources import random_formula
from support import assert_same_bits
from thalweg._function import objective
from thalweg._function.elementary import ELEMENTARY

SPECIAL = [0.0, 5e-324, 2.0**-1022, 0.5, 1.0, 2.0, 2.5, 3.0, 710.0, 746.0, 2.0**53, 1.7e308]
SPECIAL += [math.inf, math.nan]
SPECIAL += [-value for value in SPECIAL]


def special_points(name):
    return np.array(list(itertools.product(SPECIAL, repeat=len(ELEMENTARY[name].slopes)))).T.copy()


@pytest.mark.parametrize("name", ELEMENTARY)
def test_within_two_ulp(name):
    error, point = ulps.worst(name, ulps.arguments(name, 2500))
    assert error <= 2, point


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_arguments_nearest_to_a_multiple_of_a_right_angle(name):
    multiples = np.arange(1, 2**20) * np.longdouble("1.57079632679489661923132169")
    points = multiples.astype(float)
    nearest = points[np.argsort(abs(np.sin(2 * points)) / np.sqrt(points))[:300]]
    hardest = 6381956970095103 * 2.0**797
    assert ulps.worst(name, [np.append(nearest, [hardest, 2.0**20, 1e22])])[0] <= 2


@pytest.mark.parametrize("name", ELEMENTARY)
def test_zeros_infinities_and_nan(name):
    columns = special_points(name)
    found = ulps.function(name)(*columns)
    with np.errstate(all="ignore"):
        if name == "sigmoid":
            expected = np.exp(-np.logaddexp(0, -columns[0]))
        else:
            expected = getattr(np, name)(*columns)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-323)
    exact = ~np.isfinite(expected) | (expected == 0) & ~(abs(columns) == 5e-324).any(axis=0)
    assert_same_bits(found[exact], expected[exact])


def test_results_that_are_whole_are_exact():
    powers = np.arange(23.0)
    assert np.array_equal(tw.Function("log10(x)")([10**n * 1.0 for n in range(23)]), powers)
    assert np.array_equal(tw.Function("log2(x)")(2**powers), powers)
    assert np.array_equal(tw.Function("2^x")(powers), 2**powers)


def assert_core_equals_reference(f, columns):
    goal = objective(f, len(columns), (), None)
    expected = list(map(goal.python, *columns.tolist()))
    assert_same_bits(goal.program.evaluate(list(columns), len(expected)), expected, str(f))
    assert_same_bits(goal.program.call(columns[:, 0].tolist()), expected[0], str(f))
    assert_same_bits(f(*columns), np.array(expected)[:, 0], str(f))


@pytest.mark.parametrize("name", ELEMENTARY)
def test_same_bits_as_the_reference(name, backend):
    columns = np.hstack([ulps.arguments(name, 500), special_points(name)])
    assert_core_equals_reference(ulps.function(name), columns)


def test_random_formulas_have_the_same_bits_as_the_reference(backend):
    rng = np.random.default_rng(2)
    for _ in range(100):
        columns = np.hstack([rng.normal(size=(2, 30)), rng.choice(SPECIAL, (2, 30))])
        assert_core_equals_reference(tw.Function(random_formula(rng, 4), "x y"), columns)
