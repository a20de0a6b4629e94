import math

import pytest
import sympy as sp
import thalweg as tw

x, y = sp.symbols("x y")
k = sp.Symbol("k", integer=True)


@pytest.mark.parametrize(
    "expression",
    [
        x**4 - 5 * x**3 + x / 3 - 2 / x**2 + sp.Rational(1, 7),
        sp.sqrt(x**2 + 1) + 1 / sp.sqrt(x**2 + 2) + sp.cbrt(x**2) + 2**-x,
        sp.pi * sp.E * sp.exp(-x) * sp.sqrt(2) + sp.log(x**2, 10),
        sp.Piecewise((x**2, x < 0), (x, sp.And(x >= 0, x < 1)), (1, True)),
        sp.Max(x, 0, x**3) + sp.Min(x, 1) + sp.Abs(x) + sp.sign(x) + sp.Heaviside(x),
        sp.floor(x) + sp.ceiling(x) + sp.sec(x) + sp.coth(x) + sp.atan2(x, 2),
        sp.Sum((x - k) ** 2, (k, 1, 4)) + sp.Derivative(sp.sin(x), x),
    ],
)
def test_values(expression):
    f = tw.Function(expression)
    for point in (-1.3, 0.4, 2.2):
        assert f(point) == pytest.approx(float(expression.doit().subs(x, point)), rel=1e-14)


def test_a_piecewise_is_nan_where_it_is_not_defined():
    assert math.isnan(tw.Function(sp.Piecewise((x, x > 0)))(-1))


def test_variables():
    v = sp.IndexedBase("v")
    assert tw.Function(sp.Symbol(r"\alpha_{1}") + v[10] + v[2]).variables == (
        "alpha_1",
        "v2",
        "v10",
    )
    assert tw.Function(sp.Lambda((y, x), x - y))(1, 5) == 4
    assert tw.Function(x, [y, x])(1, 5) == 5
    assert tw.Function(sp.Poly(x**2 + 1))(2) == 5


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (sp.I * x, "complex"),
        (sp.gamma(x), "gamma"),
        (sp.Function("sin")(x), "cannot use sin"),
        (sp.Eq(x**2, 1), "equation"),
        (sp.Matrix([x, y]), "one value"),
        (x + sp.Symbol("x", positive=True), "both named x"),
    ],
)
def test_errors(expression, cause):
    with pytest.raises(tw.FormulaError, match=cause):
        tw.Function(expression)
