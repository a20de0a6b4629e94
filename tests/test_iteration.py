"""Rules, stops and measures, against closed forms and published results."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import thalweg as tw
from support import assert_same_bits, unwarned
from thalweg import Kind, Status, measures, rules, streams

HENON = {"x": "1 - a*x^2 + y", "y": "b*x"}


@pytest.fixture(params=[tw, tw.reference], ids=["core", "reference"])
def library(request):
    return request.param


@pytest.mark.parametrize(
    ("rule", "iterates"),
    [
        (rules.momentum, [0.8, 0.46, 0.062]),
        (rules.nesterov, [0.62, 0.2224, -0.108352]),
        (rules.adam, [0.9000000005, 0.8004122286917927, 0.70158627294603]),
        (rules.adagrad, [0.900000000005, 0.8331035268450359, 0.7804561813568098]),
    ],
)
def test_the_first_iterates(library, rule, iterates):
    run = library.descend("x^2", 1, 0.1, rule=rule(), max_iterations=3, history=True)
    assert run.history.x[1:].tolist() == pytest.approx(iterates, abs=1e-12)


def test_a_turning_point_does_not_end_a_run(library):
    run = library.descend("x^2", 1, 0.25, rule=rules.momentum(0.5), history=True)
    assert run.history.x[1:6].tolist() == [0.5, 0, -0.25, -0.25, -0.125]
    assert (run.status, run.kind) == (Status.CONVERGED, Kind.MINIMUM)
    assert abs(run.x) < 1e-11


def test_memory_does_not_hold_up_a_run_that_has_arrived(library):
    def counting(x, gradient, step, calls=0.0):
        return x - step * gradient(x), calls + 1

    run, plain = (library.descend("(x-3)^2", 0, 0.1, rule=r) for r in (tw.Rule(counting), None))
    assert (run.status, run.iterations, run.x) == (Status.CONVERGED, plain.iterations, plain.x)


def test_momentum_is_stable_exactly_below_its_limit():
    steps, betas = np.linspace(0.05, 4.2, 70)[:, None], np.linspace(0, 0.95, 20)
    rule = rules.momentum(tw.over(betas))
    grid = tw.sweep(tw.descend, "x^2/2", 1, tw.over(steps[:, 0]), rule=rule, max_iterations=10**5)
    assert grid.dims == ("step", "beta")
    expected = np.where(steps < 2 + 2 * betas, Status.CONVERGED, Status.DIVERGED)
    np.testing.assert_array_equal(grid.status, expected)


def test_lessard_recht_and_packards_cycle(library):
    f = "where(x < 1, 25*x^2/2, where(x < 2, x^2/2 + 24*x - 12, 25*x^2/2 - 24*x + 36))"
    run = library.descend(
        f, 3.3, 1 / 9, rule=rules.momentum(4 / 9), max_iterations=3000, history=True
    )
    assert (run.status, run.period) == (Status.CYCLE, 3)
    assert sorted(run.history.x[-3:] * 1225) == pytest.approx([-2208, 792, 2592])


def test_a_position_that_comes_back_with_another_velocity_is_no_period(library):
    for start in (0.0, 1.0):

        def swing(x, gradient, step, velocity=1 - start):
            return x - step * (velocity + gradient(x)), velocity + gradient(x)

        run = library.descend("x^2", start, 1, rule=tw.Rule(swing), max_iterations=999)
        assert (run.status, run.period) == (Status.CYCLE, 4)


def test_a_rule_may_ask_for_several_gradients(library):
    def heun(x, gradient, step):
        first = gradient(x)
        return x - step * (first + gradient(x - step * first)) / 2

    run = library.descend("x^2/2 + y^2", (1, 1), 0.5, rule=tw.Rule(heun), max_iterations=2)
    assert run.x.tolist() == [0.625**2, 0.5**2]


def test_a_rules_memory_takes_the_shape_that_it_is_given():
    def newton_by_bfgs(x, gradient, step, inverse=((1.0, 0.0), (0.0, 1.0))):
        g = gradient(x)
        move = -step * inverse @ g
        change = gradient(x + move) - g
        left = np.eye(2) - np.outer(move, change) / (move @ change)
        return x + move, left @ inverse @ left.T + np.outer(move, move) / (move @ change)

    run = tw.descend(
        "(x-1)^2 + 9*(y+x)^2", (3, 3), 1, rule=tw.Rule(newton_by_bfgs), until="value < 1e-20"
    )
    assert (run.status, run.iterations < 20) == (Status.STOPPED, True)
    assert run.x == pytest.approx([1, -1])


def test_stops(library):
    with pytest.warns(tw.ConvergenceWarning, match="escape holds"):
        run = library.descend("x^2", 1, 1.2, escape="value > 1e8")
    assert (run.status, run.iterations) == (Status.DIVERGED, 28)
    for until in ("value < 1e-10", lambda value: value < 1e-10, "gradient_norm < 2e-5"):
        run = library.descend("x^2", 1, 0.1, until=until)
        assert (run.status, run.iterations) == (Status.STOPPED, 52)
    with unwarned():
        assert (
            library.descend("x^2", 0, 0.1, until="x < 1", escape="x < 1").status == Status.DIVERGED
        )
    assert library.descend("x^2", 0, 0.1, until="x < 1").status == Status.STOPPED


def test_a_condition_may_take_the_point_whole(library):
    for until in (lambda w: w @ w < 1, lambda x: x[1] < 0.9, "w0 < 0.6", lambda w1: w1 < 0.9):
        assert library.descend(lambda w: w @ w, (2, 3), 0.25, until=until).iterations == 2


def test_a_step_for_each_variable(library):
    for step in ((0.5, 0.005), {"y": 0.005, "x": 0.5}):
        run = library.descend("x^2 + 100*y^2", (1, 1), step, max_iterations=1)
        assert run.x == pytest.approx([0, 0], abs=1e-15)
        assert run.step.tolist() == [0.5, 0.005]
    first, second = tw.over([0.25, 0.5]), tw.over([0.1, 0.2, 0.3])
    grid = tw.sweep(
        library.descend, "x^2+y^2+z^2", (1, 1, 1), [first, first, second], max_iterations=1
    )
    assert grid.dims == ("step_x", "step_z")
    assert grid.x[0, 2].tolist() == [0.5, 0.5, 0.4]


@pytest.mark.parametrize("schedule", ["1/i", lambda t: 1 / t, [1, 1 / 2, 1 / 3, 1 / 4]])
def test_schedules(library, schedule):
    run = library.descend("x^2/2", 1, 0.5, schedule=schedule, max_iterations=4)
    assert run.x == pytest.approx(math.prod(1 - 0.5 / i for i in range(1, 5)), rel=1e-15)


def test_schedules_and_verdicts(library):
    assert library.descend("x^2", 1, 0.1, schedule="min(1, (i-1)/9)").status == Status.CONVERGED
    assert library.descend("x^2", 1, 0.1, schedule=[0, 1, 3]).status == Status.CONVERGED
    with pytest.warns(tw.ConvergenceWarning, match="stalled"):
        library.descend("x^2", 1, 0.1, schedule="2^-i")
    run = library.descend("x^2", 1, 1, schedule=[1, 1, 1], max_iterations=10**12)
    assert (run.status, run.period) == (Status.CYCLE, 6)


@pytest.mark.parametrize(
    ("r", "exponent", "status", "period", "within"),
    [
        (2.5, -math.log(2), Status.CONVERGED, 0, 1e-5),
        (3.2, math.log(0.16) / 2, Status.CYCLE, 2, 3e-5),
        (3.7, 0.355, Status.EXHAUSTED, 0, 2e-3),
        (4, math.log(2), Status.EXHAUSTED, 0, 1e-4),
    ],
)
def test_lyapunov_exponents_of_the_logistic_map(r, exponent, status, period, within):
    given = {"parameters": {"r": r}, "measures": {"exponent": measures.lyapunov()}}
    run = tw.iterate("r*x*(1-x)", 0.3, max_iterations=10**6, **given)
    assert (run.status, run.period) == (status, period)
    assert run.exponent == pytest.approx(exponent, abs=within)


@pytest.mark.parametrize("henon", [HENON, lambda x, y, a, b: (1 - a * x * x + y, b * x)])
def test_henons_exponent(henon):
    given = {"parameters": {"a": 1.4, "b": 0.3}, "measures": {"exponent": measures.lyapunov(1000)}}
    run = tw.iterate(henon, (0.1, 0.1), max_iterations=100_000, **given)
    assert run.exponent == pytest.approx(0.419, abs=0.003)
    assert "exponent" in repr(run)
    assert pickle.loads(pickle.dumps(run)).measures == {"exponent": run.exponent}


def test_the_exponent_includes_a_rules_memory():
    """Where it spirals in, the heavy ball contracts by the root of beta."""
    exponent = {"exponent": measures.lyapunov(after=100)}
    for f in ("x^2", "where(abs(x) < 1, x^2, 2*abs(x) - 1)"):
        run = tw.descend(f, 3, 0.1, rule=rules.momentum(0.81), measures=exponent)
        assert run.exponent == pytest.approx(math.log(0.9), abs=1e-3)


def test_a_flat_spot_in_the_burn_in_does_not_wipe_out_the_exponent():
    both = {"all": measures.lyapunov(), "later": measures.lyapunov(after=50)}
    run = tw.iterate("2.5*x*(1-x)", 0.5, measures=both)
    assert (run.all, run.later) == (-math.inf, pytest.approx(-math.log(2)))


@pytest.mark.parametrize("budget", [0, 5, 7, 1000, 70_001, 10**15 + 1])
@pytest.mark.parametrize("after", [0, 5, 10**9])
def test_a_cycle_is_measured_to_its_budget(library, budget, after):
    """x runs through 2, 4, 1, 2, 4, 1 and so on."""
    given = {kind: getattr(measures, kind)("x", after) for kind in ("sum", "mean", "min", "max")}
    run = library.iterate("where(x < 3, 2*x, 1)", 1, max_iterations=budget, measures=given)

    def total(n):
        return 7 * (n // 3) + (0, 2, 6)[n % 3]

    count = max(0, budget - after)
    seen = [(1, 2, 4)[i % 3] for i in range(after + 1, after + 1 + min(count, 3))] or [math.nan]
    assert run.sum == (total(budget) - total(after) if count else 0)
    mean = float(Fraction(int(run.sum), count)) if count else math.nan
    assert_same_bits([run.mean, run.min, run.max], [mean, min(seen), max(seen)])


def test_a_settled_run_is_measured_to_its_budget_and_a_stopped_one_to_its_end(library):
    total = {"total": measures.sum("x")}
    for budget in (100, 10**12):
        run = library.iterate("(x + 3)/2", 0, max_iterations=budget, measures=total)
        assert (run.status, run.iterations < 50) == (Status.CONVERGED, True)
        assert run.total == pytest.approx(3 * budget - 3, rel=1e-15)
    assert library.iterate("2*x", 1, until="x > 10", measures=total).total == 30


def test_lius_boundary():
    """Liu (arXiv 2406.13971): the edge of trainability is at step 1, and it is fractal."""
    f, steps = "x^2 + 0.2*cos(2*pi*x/0.1)", np.linspace(0, 1.5, 2**15 + 1)[1:]
    grid = tw.sweep(tw.descend, f, 1, tw.over(steps), max_iterations=1000, escape="value > 1e8")
    escaped = grid.status == Status.DIVERGED
    assert not escaped[steps < 0.99].any()
    assert escaped[steps > 1.01].all()
    crossings = [np.count_nonzero(np.diff(escaped[::stride])) for stride in (1, 16)]
    assert crossings[0] > 4 * crossings[1]  # A smooth edge is crossed once at any resolution.


@pytest.mark.parametrize(
    ("update", "start", "status"),
    [
        ("cos(x)", 1, Status.CONVERGED),
        ({"x": "x", "y": "y/2"}, (1, 1), Status.CONVERGED),
        ({"x": "0.9*y + 1", "y": "-0.9*x"}, (1, 1), Status.CONVERGED),
        ("x + 1e-13*(3 - x)", 0, Status.STALLED),
        ("x + 1e-20", 1, Status.STALLED),
        ({"x": "x + 1e-14*y", "y": "y - 1e-14*x"}, (1, 1), Status.STALLED),
        ({"x": "y", "y": "x"}, (1, 2), Status.CYCLE),
        ("1/(x - 1)", 2, Status.DIVERGED),
        ("1.1*x", 1, Status.DIVERGED),
        ("-1.1*x", 1, Status.DIVERGED),
        ({"x": "x + 0.8*y", "y": "y - 0.5*x"}, (1, 1), Status.DIVERGED),
        ("x + 1", 0, Status.EXHAUSTED),
        ("4*x*(1 - x)", 0.5, Status.CONVERGED),  # It lands on 0 exactly, and stays.
        ("4*x*(1 - x)", 0.5 + 1e-8, Status.EXHAUSTED),
    ],
)
def test_how_maps_end(library, update, start, status):
    with unwarned():
        assert library.iterate(update, start, max_iterations=1000).status == status


def test_a_state_that_was_not_finite_for_one_iteration_has_diverged(library):
    with pytest.warns(tw.ConvergenceWarning, match="after 2 iterations"):
        assert library.iterate("1/(x - 1)", 2).x == math.inf


@pytest.mark.parametrize("copied", ["x + 1/(n - 5)", "1/(n - 5)", "n"])
@pytest.mark.parametrize("stop", [None, "n > 6", "n > 2"])
def test_a_delay_line_ends_at_the_first_thing_that_stops_it(library, copied, stop):
    update = {"n": "n + 1", "x": copied, "y": "x", "z": "y"}
    with unwarned():
        run = library.iterate(update, np.zeros(4), until=stop, max_iterations=40)
    ends = [(40, Status.EXHAUSTED)] + [(6, Status.DIVERGED)] * (copied != "n")
    ends += [(int(stop[-1]) + 1, Status.STOPPED)] if stop else []
    assert (run.iterations, run.status) == min(ends)


def test_snapshots_of_noisy_runs_get_the_same_status_whatever_else_is_kept():
    options = {
        "parameters": {"a": tw.over(np.linspace(0.5, 3, 70)), "z": streams.normal()},
        "measures": {"total": measures.sum("x")},
        "max_iterations": tw.over(range(60)),
    }
    few, whole = (
        tw.sweep(tw.iterate, "a*x + z/100", 1, fields=fields, **options)
        for fields in (("status", "total"), ("status", "total", "x"))
    )
    assert few.status.tolist() == whole.status.tolist()
    assert few.total.tolist() == whole.total.tolist()
    assert (few.status[abs(whole.x) < 1e5] == Status.EXHAUSTED).all()
    assert (few.status[abs(whole.x) > 1e8] == Status.DIVERGED).all()
    assert set(few.status.flat) == {Status.EXHAUSTED, Status.DIVERGED}


#: From 1 it counts up to p, and comes back by way of 0 and 1e-13: a period of p + 2.
STAIRS = "where(x == 0, 1e-13, where(x == p, 0, floor(x) + 1))"


@pytest.mark.parametrize("top", range(1, 9))
def test_one_tiny_step_in_a_cycle_is_not_convergence(library, top):
    with unwarned():
        run = library.iterate(STAIRS, 1, parameters={"p": top})
    assert (run.status, run.period) == (Status.CYCLE, top + 2)


def test_nor_is_it_when_a_neighbour_stops():
    cells = {"p": tw.over([4, 0.5] * 32, "cell"), "q": tw.over(np.arange(64) * 8 + 20, "cell")}
    grid = tw.sweep(
        tw.iterate, STAIRS, 1, parameters=cells, until="x > q", max_iterations=1007, threads=1
    )
    assert grid.status.tolist() == [Status.CYCLE, Status.STOPPED] * 32


def test_a_tolerance_of_minus_zero_is_zero():
    grid = tw.sweep(tw.descend, "x^2", 1, 0.25, tol=tw.over([0.0, -0.0] * 8), max_iterations=2000)
    assert grid.iterations.tolist() == [1075] * 16


def test_the_sign_of_zero_is_part_of_the_state(library):
    """y flips between 0.0 and -0.0, on a clock that does not divide 16."""
    update = {"x": "where(x < 2, x + 1, 0)", "y": "where(x == 0, -y, y)"}
    runs = [library.iterate(update, (0, 0), max_iterations=10**9 + n) for n in (0, 3)]
    assert [run.period for run in runs] == [3, 3]
    assert np.signbit(runs[0].x[1]) != np.signbit(runs[1].x[1])


def test_a_function_and_its_gradient_inside_an_update(library):
    f = tw.Function("(x - 1)^2 + x*y + y^2")
    run = library.iterate(lambda v: v - 0.1 * f.gradient(v), (0, 0))
    assert_same_bits(run.x, tw.descend(f, (0, 0), 0.1).x)


def test_an_update_is_checked_against_its_callable():
    with pytest.raises(tw.TraceError, match="cannot trace update"):
        tw.iterate(lambda x: min(x, 100) if type(x) is float else x, 150)


def plain(x, gradient, step):
    return x - step * gradient(x)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tw.iterate(lambda x, y: (x, y, 1), (1, 2)), "must return 2 numbers"),
        (lambda: tw.iterate({"x": "y", "y": "x"}, (1, 2, 3)), "3 coordinates, but update has 2"),
        (lambda: tw.iterate({"x": "x + z"}, 1), r"update\['x'\] names 'z'"),
        (lambda: tw.iterate("x*y", (1, 2)), "a formula for each"),
        (lambda: tw.iterate(["y", "x"], (1, 2)), "name each formula's variable"),
        (lambda: tw.iterate("x", 1, parameters={"a": 1}), "'a', but nothing uses it"),
        (lambda: tw.iterate("x", 1, until="value < 1"), "until names 'value'"),
        (lambda: tw.iterate("x", 1, until="x <"), "until: the formula ends"),
        (lambda: tw.iterate("x", 1, until=1e-3), "until must be a formula or a callable"),
        (lambda: tw.descend("x^2", 1, 1, escape=lambda loss: loss > 1), "escape names 'loss'"),
        (lambda: tw.descend("x^2", 1, 1, measures={"value": measures.sum("x")}), "named 'value'"),
        (lambda: tw.descend("x^2", 1, 1, measures={"shape": measures.sum("x")}), "named 'shape'"),
        (lambda: tw.descend("x^2", 1, 1, measures={"a/b": measures.sum("x")}), "must be a word"),
        (lambda: tw.descend("x^2", 1, 1, measures={"m": "x"}), "from thalweg.measures"),
        (lambda: tw.descend("x^2", 1, 1, measures={"m": measures.sum("x", -1)}), "after must"),
        (lambda: tw.descend("x*y", (1, 1), (1, 1, 1)), "step has 3 numbers, but start has 2"),
        (lambda: tw.descend("x*y", (1, 1), (1, 0)), "step must be positive"),
        (lambda: tw.descend("x^2", 1, 1, schedule="i*j"), "the iteration alone"),
        (lambda: tw.descend("x^2", 1, 1, schedule=[[1, 2]]), "flat sequence"),
        (lambda: tw.descend("x^2", 1, 1, rule=rules.adam), "call it"),
        (lambda: tw.descend("x^2", 1, 1, rule="adam"), "such as thalweg.rules.adam"),
        (lambda: tw.iterate("x/2", 1, until="y < 1"), "'y', but can use only the 1 variable"),
        (lambda: tw.descend("x^2", 1, 1, rule=plain), "wrap it in thalweg.Rule"),
        (lambda: tw.descend("x^2", 1, 1, rule=tw.Rule(lambda x, g, s, v=0: x)), "return x, v, but"),
        (lambda: tw.descend("x^2", 1, 1, rule=tw.Rule(lambda x, g, s: (x, x))), "returns 2 values"),
        (lambda: tw.descend("x*y", (1, 1), 1, rule=tw.Rule(lambda x, g, s: x[0])), "x of shape"),
        (
            lambda: tw.descend("x*y", (1, 1), 1, rule=tw.Rule(lambda x, g, s, v=(0, 0, 0): (x, x))),
            "returns a v of shape",
        ),
        (lambda: tw.descend("x^2", 1, 1, history=("x",)), "history must be True, or k"),
        (lambda: tw.Rule(plain, beta=1), "no setting 'beta'"),
        (lambda: tw.Rule(lambda x, g, s, *, beta: x), "needs a value for its setting beta"),
        (lambda: rules.adam(beta1=1), "beta1 must be below 1"),
        (lambda: tw.iterate("x + a", 1, parameters={"a": streams.rows([])}), "at least one row"),
        (lambda: tw.iterate("x + a", 1, parameters={"a": streams.normal(10**6)}), "the limit is"),
        (lambda: tw.iterate("x + a", 1, parameters={"a": streams.rows([np.nan])}), "be finite"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


@pytest.mark.parametrize(
    ("rule", "x"),
    [
        # sgd(momentum=0.9), and with nesterov=True.
        (rules.momentum(), [-0.6419642124750641, 0.42046656094335594]),
        (rules.nesterov(), [-0.6506131553880361, 0.4315938590230079]),
        (rules.adam(), [-1.1627991416519468, 1.0372453481959931]),
        # rmsprop(decay=0.99, eps_in_sqrt=False).
        (rules.rmsprop(), [-1.1423551722317242, 1.0576265306025228]),
        # adagrad(initial_accumulator_value=0, eps=0): its epsilon would go under the root.
        (rules.adagrad(epsilon=0), [-1.1946715708099114, 1.0053298991754476]),
    ],
)
def test_rules_end_where_optax_does(rule, x):
    """The points are from Optax 0.2.9, in float64."""
    f = "(1 - x)^2 + 100*(y - x^2)^2 + sin(3*x*y)"
    run = tw.descend(f, (-1.2, 1), 2e-4, rule=rule, max_iterations=200)
    assert run.x == pytest.approx(x, rel=1e-13)
