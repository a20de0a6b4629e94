"""A graph that differs from its callable only far from the origin is caught where it is used."""

import gc
import math
import pickle
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thalweg as tw


def capped(x):
    return min(x, 100) if type(x) is float else x


def either(v):
    return (v[0] > 30) + (v[1] > 30)


def bowl(x, a=150):
    return (capped(x) - a) ** 2


def slope(x):
    return 2 * (capped(x) - 150)


CAPPED = tw.Function(capped)
STARTS = np.linspace(0, 90, 1000)
USES = {
    "a call": lambda: tw.Function(capped)(150),
    "a call on floats": lambda: tw.Function(either, 2)(40.0, 40.0),
    "a call on arrays": lambda: tw.Function(either, 2)(np.arange(50.0), 40),
    "a gradient": lambda: tw.Function(capped).gradient(150.0),
    "gradients": lambda: tw.Function(capped).gradient([1, 150]),
    "a Hessian": lambda: tw.Function(bowl).hessian(150),
    "a partial": lambda: tw.Function(bowl).partial("x").partial("x")(150),
    "other variables": lambda: tw.Function(tw.Function(capped), ["a", "x"])(1, 150),
    "a Function in a callable": lambda: tw.Function(lambda t: 2 * CAPPED(t))(150),
    "a start": lambda: tw.descend(lambda x: capped(x) ** 2, 150, 0.1),
    "an end": lambda: tw.descend(bowl, 0, 0.1),
    "a vector": lambda: tw.descend(lambda v: v @ v + 100 * either(v), [40, 40], 0.1),
    "a Function's end": lambda: tw.descend(tw.Function(bowl), 0, 0.1),
    "a parameter": lambda: tw.descend(
        tw.Function(lambda a, x: (x - capped(a)) ** 2), 0, 0.1, parameters={"a": 150}
    ),
    "gradient=": lambda: tw.descend("(x - 150)^2", 0, 0.1, gradient=slope),
    "one partial of gradient=": lambda: tw.descend(
        "a^2 + (x - 150)^2", [1, 0], 0.1, gradient=["2*a", tw.Function(slope)]
    ),
    "the reference": lambda: tw.reference.descend(bowl, 0, 0.1),
    "a sweep's starts": lambda: tw.sweep(tw.descend, bowl, tw.over(2 * STARTS), 1, fields="status"),
    "a sweep's ends": lambda: tw.sweep(tw.descend, bowl, tw.over(STARTS), tw.over([0.1, 0.2])),
    "a sweep of the reference": lambda: tw.sweep(tw.reference.descend, bowl, tw.over([0, 1]), 0.5),
    "a critical point": lambda: tw.critical_points(bowl, (0, 200)),
    "a box": lambda: tw.critical_points(capped, (0, 200)),
    "an activation": lambda: tw.neuron([1, 2], [75, 150], activation=capped),
    "the reference's": lambda: tw.reference.neuron([1, 2], [75, 150], activation=capped),
    "a sweep of neurons": lambda: tw.sweep(
        tw.neuron, [1, 2], [75, 150], tw.over([0.1, 0.2]), activation=capped
    ),
    "a prediction": lambda: tw.neuron([1, 2], [1, 2], activation=capped).predict([1, 150]),
}


@pytest.mark.parametrize("use", USES)
def test_a_difference_is_an_error(use):
    for _ in range(2):  # Also once the graph is in the cache.
        with pytest.raises(tw.TraceError, match="but its trace gives"):
            USES[use]()


def test_a_sweep_in_chunks_is_checked(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        for where in ({"executor": pool}, {"store": tmp_path}):
            with pytest.raises(tw.TraceError, match="at 150 it gives 2500"):
                tw.sweep(tw.descend, bowl, tw.over(STARTS), 0.5, **where)


def test_it_is_usable_where_the_two_agree():
    f = tw.Function(capped)
    with pytest.raises(tw.TraceError, match="at 150 it gives 100, but its trace gives 150"):
        f(150)
    assert f(50) == 50
    assert tw.descend(bowl, 0, 0.5, parameters={"a": 60}).x == 60


def test_the_reference_calls_what_it_finds_that_it_cannot_trace():
    run = tw.reference.descend(bowl, 120, 0.25, gradient=slope, max_iterations=2)
    assert (run.x, run.value) == (170, 2500)


def test_a_snapshot_outlives_a_change_to_its_closure():
    c = 1
    f = tw.Function(lambda x: (x - c) ** 2)
    derivative = f.partial("x")
    c = 5
    assert (tw.descend(f, 0, 0.5).x, f(3), derivative(3)) == (1, 4, 4)
    data = np.ones(3)
    g = tw.Function(lambda v: v @ data, 3)
    data.resize(2, refcheck=False)
    assert g([1, 2, 3]) == 6


def test_a_callable_may_lead_back_to_its_own_function():
    f = tw.Function("x^2")
    f = tw.Function(lambda x: f(x) + f(2 * x))
    assert f(1) == f(-1) == 5


def test_random_numbers_raise_no_alarm():
    dice = random.Random(0)
    for _ in range(50):
        f = tw.Function(lambda x: x + (dice.random() < 0.3))
        assert len({f(1.0) for _ in range(20)}) == 1


@pytest.mark.filterwarnings("ignore::thalweg.ConvergenceWarning")
def test_rounding_and_overflow_raise_no_alarm():
    rng = np.random.default_rng(0)
    for scale in (1e-9, 1, 1e9):
        A, w = rng.normal(size=(20, 3)), scale * rng.normal(size=3)

        def loss(v, A=A, y=A @ w):
            return np.mean((A @ v - y) ** 2)

        def gradient(v, A=A, y=A @ w):
            return (A @ v - y) @ A / 10

        run = tw.descend(loss, [0, 0, 0], 0.2, tol=0, gradient=gradient)
        assert run.x == pytest.approx(w)
        assert tw.descend(loss, run.x, 0.2, tol=0, gradient=gradient).x == pytest.approx(w)
        assert tw.descend(loss, [0, 0, 0], 20).status is tw.Status.DIVERGED
    assert tw.descend(lambda x: np.cosh(x) - 1, 1, 0.5, tol=1e-8).x == pytest.approx(0, abs=1e-7)


def test_results_pickle_and_no_cache_keeps_the_callable():
    def source(x):
        return (x - 0.375) ** 2

    results = [
        tw.Function(source),
        tw.descend(source, 1, 0.5),
        tw.sweep(tw.descend, source, tw.over([1, 2]), 0.5),
        tw.neuron([1, 2], [1, 2], activation=lambda s: 2 * s),
    ]
    f, run, grid, neuron = pickle.loads(pickle.dumps(results))
    assert (f, run.x, grid.replay(1).x) == (results[0], 0.375, 0.375)
    assert neuron.predict([3]) == pytest.approx([3])
    kept = weakref.ref(source)
    del source, results
    gc.collect()
    assert kept() is None


def test_a_hot_loop_seldom_runs_the_callable():
    calls = []
    f = tw.Function(lambda x: calls.append(x) or x)
    assert sum(f(1.0) for _ in range(20_000)) == 20_000
    assert 1_000 < len(calls) < 1_500


def test_a_sweep_runs_the_callable_once_for_a_point_that_cells_share():
    calls = []
    f = tw.Function(lambda x: calls.append(x) or x * x)
    calls.clear()
    tw.sweep(tw.descend, f, 8, tw.over([0.5] * 50))
    assert calls == [8, 0]


def test_a_graph_is_checked_alike_before_and_after_it_is_compiled():
    def source(x):
        return (capped(x) - 149.5) ** 2

    for _ in range(5):
        assert tw.descend(source, 0, 0.25, max_iterations=1).x == 74.75
        with pytest.raises(tw.TraceError, match="but its trace gives"):
            tw.descend(source, 0, 0.5)


def test_what_a_callable_names_may_change_between_calls():
    names = {"np": np, "pi": np.pi, "c": 1, "exp": np.exp}
    for name, new, text in [
        ("c", 2, "x - c"),
        ("pi", 3, "x - pi"),
        ("exp", np.cos, "x - exp(1)"),
        ("exp", lambda t: 5, "x - exp(1)"),
    ]:
        f = eval(f"lambda x: ({text}) ** 2", names)
        before, names[name] = tw.descend(f, 0, 0.5).x, new
        after = tw.descend(f, 0, 0.5).x
        assert before != after
        assert f(after) == pytest.approx(0, abs=1e-20)
    draws = {tw.descend(lambda x: (x - np.random.rand()) ** 2, 0, 0.5).x for _ in range(3)}
    assert len(draws) == 3
    assert [tw.descend(lambda x, c=c: (x - c) ** 2, 0, 0.5).x for c in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("module", "name", "new", "target", "values"),
    [
        (np, "pi", 3.1416, "np.pi", [math.pi, 3.1416]),
        (math, "e", 2, "math.e", [math.e, 2]),
        (np, "cos", np.sin, "np.cos(0)", [1, 0]),
        (np.linalg, "norm", sum, "np.linalg.norm([3, 4])", [5, 7]),
    ],
)
def test_what_a_library_names_may_change_between_calls(module, name, new, target, values):
    f = eval(f"lambda x: (x - {target}) ** 2")
    rule = tw.Rule(eval(f"lambda x, gradient, step: {target}"))
    for value in (*values, values[0]):
        with pytest.MonkeyPatch.context() as patch:
            if value != values[0]:
                patch.setattr(module, name, new)
            assert tw.descend(f, 0, 0.5).x == value
            assert tw.descend("x^2", 9, 0.5, rule=rule, max_iterations=1).x == value


def test_callables_of_one_text_may_have_builtins_of_their_own():
    for value in (1, 1.00001):
        f = eval("lambda x: (x - e) ** 2", {"__builtins__": {"e": value}})
        assert tw.descend(f, 0, 0.5).x == value


def test_a_rule_may_change_between_calls():
    def run(share, first):
        def closed(x, gradient, step):
            return x - share * step * gradient(x)

        def pure(x, gradient, step, lead=first):
            return x + np.sum(lead) - step * gradient(x), 0 * lead

        rules = map(tw.Rule, (closed, pure))
        return [tw.descend("x^2", 8, 0.25, rule=rule, max_iterations=1).x for rule in rules]

    assert (run(1, 0.0), run(2, 1.0), run(2, np.ones(2))) == ([4, 4], [0, 5], [0, 6])
