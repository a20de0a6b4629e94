import itertools
import math

import numpy as np
import pytest
import scipy.special
import sympy as sp
import thalweg as tw
import ulps
from mpmath import mp
from random_sources import random_formula
from support import assert_same_bits
from thalweg._function import objective
from thalweg._tape.elementary import ELEMENTARY

SPECIAL = [0.0, 5e-324, 2.0**-1022, 0.5, 1.0, 2.0, 2.5, 3.0, 710.0, 746.0, 2.0**53, 1.7e308]
SPECIAL += [math.inf, math.nan]
SPECIAL += [-value for value in SPECIAL]


def special_points(name):
    return np.array(list(itertools.product(SPECIAL, repeat=len(ELEMENTARY[name].slopes)))).T.copy()


@pytest.mark.parametrize("name", ulps.EXACT)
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


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_huge_angles_of_every_size(name):
    """At each exponent, the ends of the range and a float very near a multiple of a right angle."""
    points = []
    with mp.workprec(1400):
        for exponent in range(-32, 972):
            # The denominators of a continued fraction are the multipliers that come nearest.
            rest, before, best = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while (following := int(1 / rest) * best + before) < 2**53:
                rest, before, best = mp.frac(1 / rest), best, following
            points += [math.ldexp(whole, exponent) for whole in (best, -(2**52), 2**53 - 1)]
    error, point = ulps.worst(name, [np.array(points)])
    assert error <= 2, point


def test_a_huge_angle_leaves_its_neighbours_as_they_were(backend):
    f, calm = tw.Function("sin(x) + tan(x)"), np.linspace(-9, 9, 300)
    mixed = np.where(np.arange(300) % 7, calm, 1e200)
    assert_same_bits(f(mixed), np.where(mixed == calm, f(calm), f(1e200)))


def test_logaddexp_is_within_two_ulp_where_nothing_cancels():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 2, 2000) * (rng.random(2000) < 0.5), -np.exp2(rng.uniform(-9, 9, 2000))
    with mp.workprec(900):
        exact = [float(mp.log(mp.exp(x) + mp.exp(y))) for x, y in zip(*points, strict=True)]
    np.testing.assert_array_max_ulp(ulps.function("logaddexp")(*points), exact, 2)


# NumPy's sinc rounds pi*x, so it misses the zeros.
@pytest.mark.parametrize("name", sorted({*ulps.EXACT, "logaddexp"} - {"sinc"}))
def test_zeros_infinities_and_nan(name):
    columns = special_points(name)
    found = ulps.function(name)(*columns)
    with np.errstate(all="ignore"):
        if name == "sigmoid":
            expected = np.exp(-np.logaddexp(0, -columns[0]))
        else:
            expected = (getattr(np, name, None) or getattr(scipy.special, name))(*columns)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-323)
    exact = ~np.isfinite(expected) | (expected == 0) & ~(abs(columns) == 5e-324).any(axis=0)
    assert_same_bits(found[exact], expected[exact])


def test_results_that_are_whole_are_exact():
    powers = np.arange(23.0)
    assert np.array_equal(tw.Function("log10(x)")([10**n * 1.0 for n in range(23)]), powers)
    assert np.array_equal(tw.Function("log2(x)")(2**powers), powers)
    assert np.array_equal(tw.Function("2^x")(powers), 2**powers)
    whole = np.arange(-2000.0, 2000)
    assert np.array_equal(tw.Function("cbrt(x)")(whole**3), whole)
    assert np.array_equal(tw.Function("sinc(x)")(whole), whole == 0)


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "cbrt", "erf", "sinc", "log_expit"])
def test_two_derivatives_keep_their_digits(name):
    f = ulps.function(name)
    for x in (-45.3, -25.2, -0.7, 1e-9, 0.01, 0.31, 0.33, 0.8, 3.1, 25.2, 45.3, 300.3):
        with mp.workprec(1200):
            expected = [float(mp.diff(ulps.EXACT[name], x, n)) for n in (1, 2)]
        found = [f.gradient(x).item(), f.hessian(x).item()]
        assert found == pytest.approx(expected, rel=3e-13, abs=0), x
        assert f.partial("x")(x) == pytest.approx(expected[0], rel=3e-13, abs=0)


def test_slopes_far_out():
    tanh, sigmoid = tw.Function("tanh(x)"), tw.Function("sigmoid(x)")
    assert tanh.gradient(25)[0] == pytest.approx(7.714999392e-22, rel=1e-9, abs=0)
    assert tanh.gradient(354)[0] == pytest.approx(4 * math.exp(-708), rel=1e-12, abs=0)
    assert sigmoid.gradient(45)[0] == pytest.approx(2.862518581e-20, rel=1e-9, abs=0)
    for f in (tanh, sigmoid):
        far = [-math.inf, -800, 800, math.inf]
        assert not f.gradient(far).any()
        assert not f.hessian(far).any()
    assert str(tanh.partial("x")) == "1/cosh(x)^2"


def test_sinc_at_zero():
    x = sp.Symbol("x")
    for source in ("sinc(x)", lambda x: np.sinc(x), sp.sinc(sp.pi * x)):
        f = tw.Function(source)
        assert (f(0), f.gradient(0)[0]) == (1, 0)
        assert f.hessian(0).item() == pytest.approx(-(math.pi**2) / 3, rel=1e-15)
    assert tw.Function(sp.sinc(x))(2) == pytest.approx(math.sin(2) / 2, rel=1e-15)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("cbrt(x)", lambda x: np.cbrt(x)),
        ("cbrt(x)", lambda x: math.cbrt(x)),
        ("erf(x)", lambda x: math.erf(x)),
        ("erf(x)", lambda x: scipy.special.erf(x)),
        ("erf(x)", sp.erf(sp.Symbol("x"))),
        ("sinc(x)", lambda x: np.sinc(x)),
        ("sinc(x) + sinc(y)", lambda x, y: np.sinc(np.array([x, y])).sum()),
        ("heaviside(x)", lambda x: np.heaviside(x, 1)),
        ("heaviside(x, 0.5)", lambda x: np.heaviside(x, 0.5)),
        ("heaviside(x, 0.5)", sp.Heaviside(sp.Symbol("x"))),
        ("log_expit(x)", lambda x: scipy.special.log_expit(x)),
        ("xlogy(x, y)", lambda x, y: scipy.special.xlogy(x, y)),
        ("logsumexp(x, y)", lambda x, y: scipy.special.logsumexp([x, y])),
    ],
)
def test_every_source_names_the_same_function(text, source):
    assert tw.Function(source) == tw.Function(text)


def test_a_step_is_one_at_zero():
    assert tw.Function("heaviside(x)")([-1, 0, 1]).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "options",
    [{}, {"axis": 0}, {"keepdims": True}, {"axis": 1, "keepdims": True}, {"b": [2, 0, -0.01]}],
)
def test_logsumexp(options):
    def f(v):
        return np.sum(scipy.special.logsumexp(v.reshape(2, 3), **options))

    traced = tw.Function(f, 6)
    for point in (np.zeros(6), np.arange(6.0), 1000 + np.arange(6.0)):
        assert traced(point) == pytest.approx(f(point), rel=1e-14)
        slopes = [(f(point + h) - f(point - h)) / 2e-5 for h in 1e-5 * np.eye(6)]
        assert traced.gradient(point) == pytest.approx(slopes, abs=1e-6)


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
