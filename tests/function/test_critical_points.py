import math

import numpy as np
import pytest
import thalweg as tw
from support import QUARTIC
from thalweg._function import objective

MINIMUM, MAXIMUM, SADDLE, DEGENERATE, NONE = tw.Kind


@pytest.mark.parametrize("python", [False, True])
@pytest.mark.parametrize("scale", ["1", "1e-150", "1e150"])
@pytest.mark.parametrize(
    ("text", "point", "kind"),
    [
        ("x^2", [1e-9], MINIMUM),
        ("x^4 - 2*x^2", [0], MAXIMUM),
        ("cos(x)", [2e6 * math.pi], MAXIMUM),
        ("x^3", [0], DEGENERATE),
        ("x^3", [1e-6], DEGENERATE),
        ("x^4", [-1e-4], DEGENERATE),
        ("x^3 - 3*x^2 + 3*x", [1 + 1e-9], DEGENERATE),
        ("x^4 - 4*x^3 + 6*x^2 - 4*x", [1 + 3e-6], DEGENERATE),
        ("abs(x)", [0], DEGENERATE),
        ("x^2 - 6*y^2", [0, 0], SADDLE),
        ("x*y", [1e-12, 0], SADDLE),
        ("sin(x)*sin(y)", [math.pi, 0], SADDLE),
        ("sin(x)*sin(y) + x^4", [1e-30, 1e-9], SADDLE),
        ("x^2 + 1e-40*(y - 3)^2", [0, 3], MINIMUM),
        ("1e20*x^2 + x*y + 1e-20*y^2", [1e-20, 1e-3], MINIMUM),
        ("(1 - x)^2 + 100*(y - x^2)^2", [1 - 1e-6, 1 - 2e-6], MINIMUM),
        ("x^2 + y^4", [0, 1e-4], DEGENERATE),
        ("(0.1*x + 0.3*y)^2", [3, -1], DEGENERATE),
        ("(x^2 + y^2 - 1)^2", [0.6, 0.8 + 1e-10], DEGENERATE),
        ("(x^2 + y^2 - 1)^2", [1, 0], DEGENERATE),
        ("x^2 - y^2 + z^4", [0, 0, 0], SADDLE),
        ("x^2", [math.nan], NONE),
    ],
)
def test_kinds(text, point, kind, scale, python):
    goal = objective(f"{scale}*({text})", len(point), (), None)
    assert goal.kinds(np.array([point], float), python=python).tolist() == [kind]


def test_kinds_of_many_points_with_a_parameter():
    a = np.random.default_rng(0).integers(-1, 2, 100_000)
    kinds = objective("x^2 + a*y^2", 2, ("a",), None).kinds(np.outer(a, [0.0, 0, 1]))
    assert kinds.dtype == np.int8
    assert np.array_equal(kinds, np.choose(a + 1, [SADDLE, DEGENERATE, MINIMUM]))


def test_kind_in_many_variables():
    goal = objective(lambda v: np.sum(np.diff(v) ** 2) + v[0] ** 2, 300, (), None)
    assert goal.kinds(np.zeros((1, 300))).tolist() == [MINIMUM]


def test_the_quartic():
    points = tw.critical_points(QUARTIC, [(-5, 5)])
    assert [point.kind for point in points] == [MINIMUM, MAXIMUM, MINIMUM]
    expected = [-1.1717562930527614, 1.1234095140738246, 3.7983467789789368]
    assert [point.x for point in points] == pytest.approx(expected, rel=1e-15, abs=0)


def test_a_ratio_in_two_variables():
    f = "((x^2-1)+(y^2-4)+(x^2-1)*(y^2-4))/(x^2+y^2+1)^2"
    xs, values, kinds = zip(*tw.critical_points(f, [(-6, 6)] * 2), strict=True)
    assert kinds == (MINIMUM, SADDLE, MINIMUM)
    assert values == pytest.approx([-1.125, -1, -1.125])
    np.testing.assert_allclose(xs, [[-(3**-0.5), 0], [0, 0], [3**-0.5, 0]], atol=1e-15)


@pytest.mark.parametrize(
    ("f", "bounds", "kinds"),
    [
        ("x^2 + y^2", [(-1, 2)] * 2, [MINIMUM]),
        ("x^2 - 6*y^2", [(-1, 2)] * 2, [SADDLE]),
        ("x^3 - 3*x*y^2", [(-1, 2)] * 2, [DEGENERATE]),
        ("x^8", (-1, 2), [DEGENERATE]),
        ("x^4 - 4*x^3 + 6*x^2 - 4*x", (-3, 4), [DEGENERATE]),
        ("cos(x)", (0, 2 * math.pi), [MAXIMUM, MINIMUM, MAXIMUM]),
        ("x^3 - 1e-8*x", (-1, 2), [MAXIMUM, MINIMUM]),
        ("exp(-x^2)", (-100, 90), [MAXIMUM]),
        ("x*log(x)", (0, 1), [MINIMUM]),
        (lambda v: np.sum((v - 0.3) ** 2), [(-1, 1)] * 20, [MINIMUM]),
        *[(f, (-50, 40), []) for f in ("x", "1/x", "tanh(x)", "tan(x)", "0*x")],
        ("log(x) - x^2/2 + 3*x", (-1, 1), []),
        ("x + y^2", [(-1, 1)] * 2, []),
    ],
)
def test_finds_all_and_no_others(f, bounds, kinds):
    assert [point.kind for point in tw.critical_points(f, bounds)] == kinds


def test_a_lattice():
    assert len(tw.critical_points("sin(10*x)*sin(10*y)", [(-3, 3)] * 2)) == 19**2 + 20**2


def test_a_line_of_degenerate_points():
    xs, _, kinds = zip(*tw.critical_points(lambda x, y: x**3, [(-1, 2)] * 2), strict=True)
    assert set(kinds) == {DEGENERATE}
    across, along = np.transpose(xs)
    assert not across.any()
    assert np.diff([-1, *along, 2]).max() < 0.2


def test_warns_when_there_may_be_more():
    with pytest.warns(tw.ConvergenceWarning, match="may be more"):
        tw.critical_points("sin(1/x)", (0, 1))


@pytest.mark.parametrize("bounds", [[(1, 0)], [(0, math.inf)], [(0, 1, 2)], [], [(0, 1)] * 2])
def test_bad_bounds(bounds):
    with pytest.raises(ValueError, match="bounds"):
        tw.critical_points("x^2", bounds)
