"""Gradients where pieces meet, at the edges of domains, and past overflow."""

import math
from fractions import Fraction

import numpy as np
import pytest
import thalweg as tw
from random_sources import pick
from support import assert_same_bits
from thalweg._function import objective
from thalweg._graph import derivative
from thalweg._graph.evaluator import Evaluator
from thalweg._graph.loops import has_sums
from thalweg._graph.ties import slanted

SOFTPLUS = [
    "max(0, x) + log1p(exp(-abs(x)))",
    "where(x > 0, x, 0) + log1p(exp(-abs(x)))",
    "x*(x > 0) + log1p(exp(-abs(x)))",
    "x*heaviside(x) + log(1 + exp(-x*sign(x)))",
    "m = max(x, 0); m + log(exp(-m) + exp(x - m))",
    "where(x > 0, x + log1p(exp(-x)), log1p(exp(x)))",
    "logaddexp(0, x)",
    "-log_expit(-x)",
]


@pytest.mark.parametrize("text", SOFTPLUS)
def test_softplus_is_smooth_however_it_is_spelled(text):
    f = tw.Function(text)
    assert f.gradient(0)[0] == 0.5
    assert f.hessian(0).item() == pytest.approx(0.25, rel=1e-15)
    assert f.partial("x").partial("x")(0) == pytest.approx(0.25, rel=1e-15)
    for descend in (tw.descend, tw.reference.descend):
        assert descend(text + " + x^2/2", 0, 0.5).x == pytest.approx(-0.4010581375, abs=1e-7)


def test_logistic_regression_from_zero_weights():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 3)), rng.integers(2, size=20)
    for ramp in (lambda z: np.maximum(z, 0), lambda z: np.where(z > 0, z, 0)):

        def loss(w, ramp=ramp):
            z = X @ w
            return np.sum(ramp(z) - z * y + np.log1p(np.exp(-abs(z))))

        f = tw.Function(loss, 3)
        assert f.gradient(np.zeros(3)) == pytest.approx(X.T @ (0.5 - y), rel=1e-13)
        assert f.hessian(np.zeros(3)) == pytest.approx(X.T @ X / 4, rel=1e-13)


@pytest.mark.parametrize(
    ("source", "point", "gradient"),
    [
        ("max(x, 0) + min(x, 0)", [0], [1]),
        ("max(max(x, 0), 0) + min(x, 0)", [0], [1]),
        ("abs(max(x, 0)) - abs(min(x, 0))", [0], [1]),
        ("sign(x)*abs(x)", [0], [1]),
        ("x*(x > 0) + x*(x < 0)", [0], [1]),
        ("max(x, y, z) + min(x, y, z) + max(min(x, y), min(max(x, y), z))", [1, 1, 1], [1, 1, 1]),
        (lambda x: max(x, 0) + min(0, x), [0], [1]),
        (lambda x: np.copysign(abs(x), x), [0], [1]),
        ("where(x == 1, 1, x^2)", [1], [2]),
        (lambda x: 3 * x if x else 0.0, [0], [3]),
        # True kinks.
        ("abs(x)", [0], [0]),
        ("max(x, 0)", [0], [0.5]),
        ("where(x > 0, x, 0)", [0], [0.5]),
        ("abs(x) + abs(y) + max(abs(x), abs(y))", [0, 0], [0, 0]),
        # A branch that is singular at the tie is not crossed to.
        ("where(x > 0, sqrt(x), 2*x)", [0], [2]),
        ("where(x > 0, x*log(x), 0)", [0], [0]),
        ("where(x >= 0, (x - 1)^2, inf)", [0], [-2]),
        ("where(x <= 0 or x > 5, x, log(x))", [0], [1]),
        ("r = hypot(x, y); where(r > 0, sin(r)/r, 1)", [0, 0], [0, 0]),
        # Norms at zero, and other edges.
        ("hypot(x, y)^2", [0, 0], [0, 0]),
        ("sqrt(x^2 + y^2)^3", [0, 0], [0, 0]),
        ("(x^2 + y^2)^0.75 + x", [0, 0], [1, 0]),
        ("cos(sqrt(x^2 + x*y + y^2)) + y", [0, 0], [0, 1]),
        ("sqrt(abs(x)) + sqrt(max(abs(y), 0))", [0, 0], [0, 0]),
        (lambda x, y: -np.exp(-(np.linalg.norm([x, y]) ** 2)), [0, 0], [0, 0]),
        ("(x - 3)^2 + (y - 4)^2 + hypot(x, y)", [0, 0], [-6, -8]),
        ("(t/a)^b", [2, 0.5, 0], [0, 0, math.inf]),
        ("sqrt(x)", [0], [math.inf]),
        ("acos(cos(x))^2 + asin(sin(y))", [1e-9, math.pi / 2], [0, 0]),
        ("acosh(1 + x^2)^2", [0], [0]),
        # Past overflow, and past rounding to 1.
        ("log(1 + exp(x))", [750], [1]),
        ("log1p(exp(-2*x))", [-750], [-2]),
        ("1/(1 + exp(-x))", [-750], [0]),
        ("1/(1 + exp(-x))", [45], [math.exp(-45)]),
    ],
)
def test_gradients(source, point, gradient):
    assert tw.Function(source).gradient(*point) == pytest.approx(gradient, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    "source",
    [
        lambda x: (1.0 if x == 0 else math.expm1(x) / x) + x * x,
        "where(x != 0, expm1(x)/where(x == 0, 1, x), 1)",
        "cos(sqrt(x))",
        "cbrt(x^3)",
    ],
)
def test_a_hidden_slope_is_nan_and_not_a_wrong_number(source):
    assert math.isnan(tw.Function(source).gradient(0)[0])


def test_hessians_of_norms_at_zero():
    for text in ("hypot(x, y)^2", "sqrt(x^2 + y^2)^2"):
        assert tw.Function(text).hessian(0, 0).tolist() == [[2, 0], [0, 2]]
    assert np.isnan(tw.Function("cos(hypot(x, y))").hessian(0, 0)).all()


def test_descents_through_edges():
    run = tw.descend("(x - 3)^2 + (y - 4)^2 + hypot(x, y)", [0, 0], 0.1)
    assert run.x == pytest.approx([2.7, 3.6], abs=1e-6)
    assert tw.descend("acos(cos(t - 1))^2", 2, 0.1).x == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize(
    "text", ["abs(x)^2", "m = min(abs(x), 1); m*(abs(x) - m/2)", "max(x, 0)^2 + min(x, 0)^2"]
)
def test_a_smooth_minimum_at_a_tie(text):
    assert tw.descend(text, 0, 0.1).kind is tw.Kind.MINIMUM


def test_a_parameter_at_a_tie_is_left_as_written():
    goal = objective("where(p == 0, 2*x, x/p) + where(p > 0, x, 0)", None, ("p",), None)
    assert goal.python(1.0, 0.0)[1] == 2


# Each is continuous in its arguments, and 0 where they are 0.
PIECEWISE = [
    *("max({0}, {1})", "min({0}, {1})", "abs({0})", "max({0}, 0)", "min(0, {0})"),
    *("where({0} > {1}, {0}, {1})", "where({0} <= 0, 2*{0}, {0})", "{0}*sign({0})"),
    *("{0}*({0} > 0)", "where({0} == {1}, {1}, {0})", "where({0} > 0 and {1} > 0, {0}*{1}, 0)"),
    *("({0} + {1})", "({0} - 2*{1})", "{0}*(1 + {1})", "(-{0})"),
]
# Each is its first argument, in pieces.
DISGUISES = [
    "(max({0}, {1}) + min({0}, {1}) - {1})",
    "(max({0}, 0) - max(-{0}, 0))",
    "(2*where({0} < 0, 0, {0}) - abs({0}))",
    "sign({0})*abs({0})",
    "min({0}, max({0}, {1}))",
    "({0}*({1} > 0) + {0}*({1} < 0) + {0}*({1} == 0))",
]
EXACT = {"where": lambda c, a, b: a if c else b, "sign": lambda a: (a > 0) - (a < 0)}


def piecewise(rng, depth):
    """A formula with all its ties at the origin."""
    if depth == 0:
        return pick(rng, ["x", "y", "(x - y)", "(x + 3*y)", "(y + x*x)"])
    return "(" + pick(rng, PIECEWISE).format(*[piecewise(rng, depth - 1) for _ in "ab"]) + ")"


def one_sided(text, direction):
    """The limit of the slope along `direction` on leaving the origin, in exact fractions."""
    h = Fraction(1, 10**30)
    return float(eval(text, EXACT, {"x": h * direction[0], "y": h * direction[1]}) / h)


def test_a_smooth_function_in_random_pieces_has_its_own_derivatives():
    rng = np.random.default_rng(0)
    for _ in range(150):
        text = "(2*x - 3*y + x*y + x*x)"
        for _ in range(rng.integers(1, 4)):
            text = "(" + pick(rng, DISGUISES).format(text, piecewise(rng, rng.integers(3))) + ")"
        assert [one_sided(text, d) for d in ((1, 0), (0, 1), (-1, 0), (0, -1))] == [2, -3, -2, 3]
        f = tw.Function(text, "x y")
        assert f.gradient(0, 0).tolist() == [2, -3], text
        assert f.hessian(0, 0).tolist() == [[2, 1], [1, 0]], text
        assert [f.partial(name)(0, 0) for name in "xy"] == [2, -3], text


def test_a_random_kink_has_the_mean_of_its_one_sided_slopes():
    rng = np.random.default_rng(1)
    for _ in range(300):
        text = piecewise(rng, rng.integers(1, 4)).replace("y", pick(rng, ["(-x)", "(2*x)", "x"]))
        mean = (one_sided(text, (1, 0)) - one_sided(text, (-1, 0))) / 2
        assert tw.Function(text).gradient(0)[0] == pytest.approx(mean, abs=1e-12), text


def test_a_random_corner_has_a_gradient_among_those_around_it():
    rng = np.random.default_rng(2)
    angles = np.linspace(0, 2 * np.pi, 5000) + 0.1
    for _ in range(150):
        f = tw.Function(piecewise(rng, rng.integers(1, 4)), "x y")
        around = f.gradient(1e-9 * np.cos(angles), 1e-9 * np.sin(angles))
        directions = rng.normal(size=(2, 20))
        assert (f.gradient(0, 0) @ directions <= (around @ directions).max(axis=0) + 1e-5).all(), f


HUBER = "where(abs({0}) < 1, {0}^2/2, abs({0}) - 0.5)"
OTHER_TERMS = [
    HUBER,
    "where(abs({0}) > 1, {1}, abs({0}))",
    "where(abs({0}) < 0, 5*{1}, abs({0}))",
    "sqrt(4 - {0}^2)*{1}",
    "hypot({0}, {1})",
    "where({0}, {1}, 3)",
]


def test_the_rules_for_ties_are_skipped_only_where_they_change_nothing(monkeypatch):
    rng, names = np.random.default_rng(3), ["x", "y", "z", "u", "v"]

    def term(depth):
        if depth == 0:
            return pick(rng, [*names, "(x - y)", "(z + 1)", "(u*v)"])
        form = pick(rng, PIECEWISE if rng.random() < 0.7 else OTHER_TERMS)
        return "(" + form.format(term(depth - 1), term(rng.integers(depth))) + ")"

    points = rng.integers(-4, 5, (5, 400)) / rng.choice([1, 2, 3.7], (5, 400))
    for _ in range(100):
        text = " + ".join(term(rng.integers(1, 4)) for _ in range(rng.integers(1, 5)))
        f = tw.Function(text, names)
        with monkeypatch.context() as patch:
            patch.setattr(derivative, "rarely", lambda builder, seam, careful, plain: careful)
            graph = derivative.with_gradient(f._graph, range(5), 5)
        expected = Evaluator(graph)(list(points), 400, python=False)
        finite = np.isfinite(expected).all(axis=1)
        assert np.allclose(f.gradient(*points)[finite], expected[finite, 1:], 1e-12, 1e-12), text


@pytest.mark.parametrize("outer", [lambda loss: loss, np.log], ids=["plain", "log"])
@pytest.mark.parametrize(
    "relu", [lambda z: np.maximum(z, 0), lambda z: (z + abs(z)) / 2, lambda z: z * (z > 0)]
)
def test_a_network_at_its_ties_has_the_mean_gradient_of_two_sides(relu, outer):
    rng = np.random.default_rng(4)
    X, y = rng.integers(-1, 2, (200, 3)) * 1.0, rng.normal(size=200)

    def layers(w):
        return w[:12].reshape(3, 4), w[12:28].reshape(4, 4), w[28:]

    def loss(w):
        A, B, c = layers(w)
        return np.mean((relu(relu(X @ A) @ B) @ c - y) ** 2)

    def by_hand(w):
        A, B, c = layers(w)
        second = np.maximum((first := np.maximum(X @ A, 0)) @ B, 0)
        errors = 2 * (second @ c - y) / len(y) / (loss(w) if outer is np.log else 1)
        back = np.outer(errors, c) * (second > 0)
        parts = X.T @ (back @ B.T * (first > 0)), first.T @ back, errors @ second
        return np.concatenate(parts, axis=None)

    f, nudge = tw.Function(lambda w: outer(loss(w)), 32), 1e-9 * np.array([*slanted(32).values()])
    assert has_sums(f._graph.nodes)
    for w in rng.integers(-1, 2, (5, 32)) * 1.0:
        ahead, behind = by_hand(w + nudge), by_hand(w - nudge)
        assert not np.allclose(ahead, behind, 0, 1e-3)
        assert np.allclose(f.gradient(w), (ahead + behind) / 2, 0, 1e-6)


@pytest.mark.parametrize("size", [1, 2, 13])
def test_descents_that_cross_ties_or_stay_on_them(size, backend):
    terms = [f"{HUBER.format(f'x{j}')} + max(max(x{j} - 1, 0), 0)" for j in range(size)]
    f = tw.Function(" + ".join(terms))
    starts = np.random.default_rng(size).integers(-12, 13, (150, size)) / 4
    expected = [tw.reference.descend(f, start, 0.25, max_iterations=21).x for start in starts]
    assert_same_bits(tw.descend(f, starts[0], 0.25, max_iterations=21).x, expected[0])
    assert_same_bits(tw.sweep(tw.descend, f, tw.over(starts), 0.25, max_iterations=21).x, expected)
