import numpy as np
import pytest
import thalweg as tw
from matplotlib.contour import ContourSet
from matplotlib.quiver import Quiver
from pictures import QUARTIC, legend, line, pixels, plain
from thalweg import plot


def test_a_curve_is_the_function_with_its_critical_points_in_view():
    ax = plot.function(QUARTIC, critical=True)
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(x**4 - 5 * x**3 - 3 * x**2 + 20 * x - 2)
    assert line(ax, "minimum").get_xdata() == pytest.approx([-1.1717562930, 3.7983467790])
    assert line(ax, "maximum").get_xdata() == pytest.approx([1.1234095141])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "f(x)")
    assert plain(ax.get_title()) == "x⁴ - 5·x³ - 3·x² + 20·x - 2"


def test_the_gradient_of_one_variable_is_the_derivatives_curve():
    t, slope = line(plot.function("t^3", (-1, 2), gradient=True), "df/dt").get_data()
    assert slope == pytest.approx(3 * t**2)


def test_a_curve_breaks_at_poles_which_do_not_flatten_it():
    ax = plot.function("tan(x)", (-5, 5))
    x, y = ax.lines[0].get_data()
    assert x[np.isnan(y)] == pytest.approx(np.pi * np.array([-1.5, -0.5, 0.5, 1.5]), abs=0.01)
    assert ax.get_ylim()[1] < 100


def test_a_narrow_well_is_no_pole():
    assert plot.function("-exp(-x^2)", (-100, 100)).get_ylim()[0] < -0.99
    assert plot.surface("-exp(-x^2 - y^2)", (-15, 15)).get_zlim()[0] < -0.99


def test_default_bounds_keep_to_the_domain():
    low, high = plot.function("x - log(x)").get_xlim()
    assert 0 < low < 1 < high


@pytest.mark.parametrize("formula", ["x^2 + y^2", "x^2 - 6*y^2", "(1-x)^2 + 100*(y-x^2)^2"])
def test_level_curves_lie_at_the_heights_of_their_labels(formula):
    ax, f = plot.function(formula, [(-2, 2), (-1, 3)]), tw.Function(formula)
    (curves,) = (c for c in ax.collections if isinstance(c, ContourSet) and not c.filled)
    assert len(curves.levels) > 5
    for height, path in zip(curves.levels, curves.get_paths(), strict=True):
        assert f(path.vertices) == pytest.approx(height, abs=np.ptp(curves.levels) / 500)
    labels = {float(plain(text.get_text())) for text in ax.texts}
    assert labels
    assert labels <= set(curves.levels.round(9))


def test_arrows_point_along_the_gradient():
    ax = plot.function("x^2 + 3*y^2", [(-1, 1), (-10, 10)], gradient=True)
    (arrows,) = (each for each in ax.collections if isinstance(each, Quiver))
    assert np.arctan2(arrows.V, arrows.U) == pytest.approx(np.arctan2(6 * arrows.Y, 2 * arrows.X))


@pytest.mark.parametrize("draw", [plot.function, plot.surface])
@pytest.mark.parametrize(
    ("formula", "kind"),
    [("x^2 + y^2", "minimum"), ("x^2 - 6*y^2", "saddle"), ("x^3", "degenerate")],
)
def test_each_kind_of_point_is_named(draw, formula, kind):
    assert legend(draw(tw.Function(formula, ("x", "y")), (-2, 2), critical=True)) == [kind]


def test_parameters_are_held_and_shown():
    ax = plot.function("a*x^2", (0, 1), parameters={"a": 3})
    assert ax.lines[0].get_ydata()[-1] == 3
    assert ax.get_title() == "a·x², a = 3"


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("0*x*y + 3", "f(x, y) = 3"),
        ("log(-1 - x^2)", "f has no finite value here"),
        ("log(-1 - x^2*y^2)", "f has no finite value here"),
    ],
)
def test_a_function_with_nothing_to_draw_says_so(formula, note):
    assert [text.get_text() for text in plot.function(formula, (-1, 1)).texts] == [note]


@pytest.mark.parametrize("formula", ["exp(x)", "exp(x*y)", "1/(x*y)", "1e-300*x*y", "sqrt(x*y)"])
def test_extreme_values_draw_without_a_warning(formula):
    assert pixels(plot.function(formula, (-800, 800), gradient=True)).std() > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.function("x + y + z"), "hold the others fixed"),
        (lambda: plot.surface("x^3"), "1 variable, too few"),
        (lambda: plot.function("x", (2, 1)), "from low to high"),
        (lambda: plot.function("x", [(0, 1), (0, 1)]), "for each of x"),
        (lambda: plot.function("x", parameters={"b": 1}), "'b', which is not a variable"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
