"""The reference, a single run and a sweep's cell agree to the bit, whatever runs them."""

import numpy as np
import pytest
import thalweg as tw
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    QUARTIC,
    assert_same_fields,
    assert_same_history,
    each_backend,
    unwarned,
)

seeds = st.integers(0, 2**32)


def check(algorithm, *args, every=1, **kwargs):
    """Compare all three ways of running a grid, and give the grid."""
    expected = tw.sweep(getattr(tw.reference, algorithm), *args, **kwargs)
    cells = list(np.ndindex(expected.shape))
    replays = {cell: expected.replay(*cell, history=every) for cell in {cells[0], cells[-1]}}
    for _ in each_backend():
        for threads in (1, 2):
            grid = tw.sweep(getattr(tw, algorithm), *args, threads=threads, **kwargs)
            assert_same_fields(grid, expected, expected.fields)
        for cell in cells[:: 1 + len(cells) // 12]:
            assert_same_fields(grid.replay(*cell, history=False), expected[cell], expected.fields)
        for cell, replay in replays.items():
            assert_same_history(grid.replay(*cell, history=every), replay)
    return grid


def budgets(rng, most):
    return tw.over(rng.integers(0, most, rng.integers(1, 4)))


def polynomial(rng, variables):
    terms = [f"{rng.uniform(0.1, 1):.2f}*x{i}^{rng.choice([2, 4])}" for i in range(variables)]
    for _ in range(rng.integers(0, 2 * variables + 2)):
        factors = "*".join(f"x{i}" for i in rng.integers(0, variables, rng.integers(1, 4)))
        terms.append(f"{rng.uniform(-1, 1):.2f}*{factors}")
    return " + ".join([*terms, "a*x0"])


@given(seeds, st.sampled_from([1, 1, 2, 3, 5, 9, 20]), st.sampled_from([0.0, 1e-12, 1e-4]))
def test_descent_on_random_polynomials(seed, variables, tol):
    rng = np.random.default_rng(seed)
    check(
        "descend",
        polynomial(rng, variables),
        tw.over(rng.normal(size=(rng.integers(1, 4), variables))),
        tw.over(10 ** rng.uniform(-2, 0.3, rng.integers(1, 6))),
        tol=tol,
        max_iterations=budgets(rng, 400),
        parameters={"a": rng.normal()},
        every=int(rng.integers(1, 40)),
    )


def random_extras(rng, names, descends):
    """Parameters `a` and `b`, stops and measures, each there or not."""
    x, y, rows = names[0], names[-1], rng.integers(1, 5)
    signals = [
        lambda: rng.normal(),
        lambda: rng.normal(),
        lambda: tw.over(rng.normal(size=2)),
        lambda: tw.streams.rows(rng.normal(size=rows).round(1)),
        lambda: tw.streams.rows(tw.over(rng.normal(size=(2, rows)))),
        lambda: rng.choice([tw.streams.count, tw.streams.normal, tw.streams.uniform])(),
    ]
    quantities = [x, f"{x}*{y} + a", f"sin({y}) - b", *["value", "gradient_norm"] * descends]
    extras = {
        "parameters": {"a": rng.choice(signals[:4])(), "b": rng.choice(signals)()},
        "until": f"abs({rng.choice(quantities)}) < {10 ** rng.uniform(-6, -1)}",
        "escape": f"abs({rng.choice(quantities)}) > {10 ** rng.uniform(0, 9)}",
        "seed": tw.over(rng.integers(0, 2**62, 2)),
        "measures": {},
    }
    for name in ("until", "escape", "seed"):
        if rng.random() < 0.65:
            del extras[name]
    for number in range(rng.choice([0, 1, 1, 3])):
        after = [0, int(rng.integers(200)), tw.over([0, 30], "after")][rng.choice([0, 1, 1, 2])]
        kind = rng.choice(["mean", "sum", "min", "max", "lyapunov"])
        quantity = [] if kind == "lyapunov" else [str(rng.choice(quantities))]
        extras["measures"][f"m{number}"] = getattr(tw.measures, kind)(*quantity, after=after)
    return extras | {"max_iterations": budgets(rng, 400), "every": int(rng.integers(1, 40))}


@settings(max_examples=settings.default.max_examples // 2)
@given(seeds, st.sampled_from([1, 1, 2, 3, 9]))
def test_random_maps(seed, variables):
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(variables)]
    forms = ["{0}", "-{1}", "c*{0}*(1 - {1})", "c*{0}/4 + a", "cos(c*{0}) + {1}/4", "max({0}/c, b)",
             "floor(c*{0})/4 - {1}/2", "{0} - c*{1}/8", "1/({0} - c)", "1"]  # fmt: skip
    update = {name: str(rng.choice(forms)).format(*rng.choice(names, 2)) for name in names}
    update["x0"] += " + (a + b + c)*" + str(rng.choice([0, 0.01]))
    extras = random_extras(rng, names, descends=False)
    extras["parameters"]["c"] = tw.over(rng.uniform(1, 4, rng.integers(1, 7)))
    check("iterate", update, rng.uniform(0, 1, variables), **extras)


@settings(max_examples=settings.default.max_examples // 2)
@given(seeds, st.sampled_from([1, 1, 2, 5, 9]), st.sampled_from([0.0, 1e-12, 1e-4]))
def test_random_rules_and_schedules(seed, variables, tol):
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(variables)]
    beta = [0.5, tw.over([0.1, 0.7]), tw.streams.rows([0.2, 0.6]), tw.streams.uniform()]
    rules = [None, tw.rules.adagrad()]
    rules += [getattr(tw.rules, name)(beta[rng.choice([0, 0, 1, 2, 3])])
              for name in ("momentum", "nesterov", "adam", "rmsprop")]  # fmt: skip
    steps = tw.over(
        10 ** rng.uniform(-2, 0.3, (rng.integers(1, 5), *[variables] * rng.integers(2)))
    )
    check(
        "descend",
        polynomial(rng, variables) + " + b*x0/8",
        rng.normal(size=variables),
        steps,
        tol=tol,
        rule=rules[rng.integers(6)],
        schedule=[None, None, None, "1/sqrt(i)", [1, 0.5]][rng.integers(5)],
        **random_extras(rng, names, descends=True),
    )


def test_measures_carried_to_distant_budgets():
    """Runs settle and cycle at different times, among others that change lanes."""
    given = {"mean": tw.measures.mean("x", 80_000), "exponent": tw.measures.lyapunov(100)}
    rates, limits = [2.5, 3.2, 2.0, 3.5, 1.5, 3.83, 2.9], tw.over([20, 900, 70_001, 10**13])
    check("iterate", "r*x*(1-x)", 0.3, parameters={"r": tw.over(rates)}, measures=given,
          max_iterations=limits, every=10**12)  # fmt: skip
    many = {"r": tw.over(np.linspace(2.5, 4, 150))}
    check(
        "iterate",
        "r*x*(1-x)",
        0.3,
        parameters=many,
        measures=given,
        max_iterations=tw.over([30, 700]),
    )


def test_descent_through_every_regime_of_the_logistic_map():
    steps = np.r_[1e-14, np.linspace(0.8, 1.52, 140), 1.4175, 1.421]
    limits = tw.over([0, 15, 16, 17, 128, 1000, 1777])
    grid = check("descend", "x^3/3 - x", 0.5, tw.over(steps), max_iterations=limits)
    assert set(grid.status.flat) == set(tw.Status) - {tw.Status.STOPPED}
    assert {2, 3, 4, 6, 8} <= set(grid.period.flat)


def test_descent_with_more_runs_than_lanes():
    starts, steps = np.linspace(-2, 5, 23), np.linspace(0.001, 0.08, 19)
    check("descend", QUARTIC, tw.over(starts), tw.over(steps), max_iterations=700)


@pytest.mark.parametrize("most", [1, 3, 16, 40, 128, 300])
def test_many_short_descents_with_settings_of_their_own(most):
    rng = np.random.default_rng(most)
    starts, steps = tw.over(rng.normal(0, 3, 150), "run"), tw.over([0.01, 0.06, 0.2])
    tols, limits = 10 ** rng.uniform(-12, 1, 150), rng.integers(0, most + 1, 150)
    check("descend", QUARTIC, starts, steps, tol=tw.over(tols, "run"), max_iterations=most)
    check("descend", QUARTIC, starts, steps, max_iterations=tw.over(limits, "run"))


def test_descents_that_outlast_their_neighbours():
    """They change lanes as the others end, and must take their checkpoints and budgets along."""
    steps = np.where(np.arange(200) % 7 == 6, np.linspace(1.29, 1.43, 200), 0.5)
    limits = tw.over([100, 700, 1500])
    grid = check("descend", "x^3/3 - x", 0.5, tw.over(steps), max_iterations=limits)
    assert np.any(grid.period % 3 == 0, where=grid.status == tw.Status.CYCLE)


@pytest.mark.parametrize("variables", [4, 8, 19])
@pytest.mark.parametrize(
    "coupling",
    [
        lambda v: np.sum((v[1:] - v[:-1]) ** 2),
        lambda v: np.sum(v) ** 2 / len(v),
        lambda v: np.sum(v * np.roll(v, 2) * np.linspace(0, 1, len(v))),
    ],
)
def test_descent_on_like_terms_in_many_variables(coupling, variables):
    def f(v):
        return np.sum(np.where(abs(v) < 1, np.sin(v), v**2 / (1 + abs(v)))) + coupling(v)

    starts = np.random.default_rng(0).normal(size=(2, variables)) * [[1], [1e6]]
    check("descend", f, tw.over(starts), tw.over([0.1, 2]), max_iterations=50)


@given(seeds, st.sampled_from([0, 1, 3, 30]))
def test_verdicts_where_only_some_variables_are_coupled(seed, links):
    """A loose test ends runs near the verdict's edge."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 8, (2, links))
    pulls = rng.uniform(-2, 2, links) / (1 + links / 8)

    def f(v):
        return np.sum(v**2) + np.sum(pulls * v[first] * v[second])

    starts = rng.normal(size=(6, 8)) * np.geomspace(0.002, 0.01, 6)[:, None]
    check("descend", f, tw.over(starts), 1e-3, tol=1.0)


def test_descent_with_elementary_functions_and_huge_angles():
    f = "sin(3*x) + cos(2*y) - exp(-x^2 - y^2) + 0.1*(x^2 + y^2) + a*log(1 + exp(a))*x"
    starts = (tw.over([-1.0, 0.3, 2e6, 1e300]), tw.over([0.5, -3e9]))
    steps, parameters = tw.over([0.05, 0.4, 30]), {"a": tw.over([0.0, 0.1])}
    check("descend", f, starts, steps, max_iterations=120, parameters=parameters)


def test_descent_that_rounding_keeps_wandering():
    rng = np.random.default_rng(0)
    mixing, centre = rng.normal(size=(12, 12)), rng.uniform(1e6, 2e6, 12)
    curvature = mixing @ mixing.T / 12 + np.eye(12)
    pull, step = curvature @ centre, 1.9 / np.linalg.eigvalsh(curvature)[-1]
    grid = check(
        "descend", lambda v: v @ curvature @ v / 2 - pull @ v, np.zeros(12), tw.over([step]),
        every=4000,
    )  # fmt: skip
    assert grid.status[0] == tw.Status.CONVERGED
    np.testing.assert_allclose(grid.x[0], centre, rtol=1e-12)


@st.composite
def learning(draw):
    """A random generator, a data set or a stack of them, and the options that learners share."""
    rng = np.random.default_rng(draw(seeds))
    features = draw(st.sampled_from([1, 1, 2, 2, 3, 4, 5, 15, 16, 17, 32, 33, 100]))
    rows, stack = int(rng.integers(1, 9)), draw(st.sampled_from([(), (), (3,)]))
    X = rng.normal(size=(*stack, rows, features))
    if draw(st.booleans()):
        X = X.round()  # Whole numbers give ties and exact cycles.
    X *= draw(st.sampled_from([1, 1, 1, 1, 1e-9, 1e153]))
    options = {
        "initial_weights": draw(st.sampled_from([None, rng.normal(size=features).round(1)])),
        "initial_bias": draw(st.sampled_from([0.0, -0.0, 0.5])),
        "fit_bias": draw(st.booleans()),
        "shuffle": draw(st.sampled_from([False, False, True])),
        "seed": tw.over(rng.integers(0, 2**62, rng.integers(1, 3))),
        "max_iterations": budgets(rng, 2 + 60 * rows // (1 + features // 16)),
        "every": int(rng.integers(1, 9)),
    }
    return rng, X, tw.over if stack else np.asarray, options


@given(learning(), st.sampled_from(["last", "last", "average", "best"]), st.sampled_from([0, 0.5]))
def test_perceptron_on_random_data(case, keep, margin):
    rng, X, wrap, options = case
    y = rng.integers(0, 2, X.shape[:-1])
    steps = tw.over(rng.choice([0.1, 0.25, 1, 3, 1e5], rng.integers(1, 7)))
    threshold = rng.choice([0, 1.5])
    check(
        "perceptron",
        wrap(X),
        wrap(y),
        steps,
        threshold=threshold,
        margin=margin,
        keep=keep,
        **options,
    )


@given(
    learning(),
    st.sampled_from(["identity", "identity", "identity", "sigmoid", "tanh", "sin(s) + s/2"]),
    st.sampled_from(["lms", "lms", "nlms"]),
    st.sampled_from([0, 1e-12, 1e-3]),
)
def test_neuron_on_random_data(case, activation, rule, tol):
    rng, X, wrap, options = case
    y = rng.normal(size=X.shape[:-1]).round(rng.choice([0, 8]))
    steps = tw.over(rng.choice([1e-17, 0.01, 0.125, 0.5, 1, 2, 1e30], rng.integers(1, 7)))
    step = "auto" if rng.random() < 0.4 else steps
    if rule == "nlms" and rng.random() < 0.5:
        options["epsilon"] = tw.over([0, 0.3])
    check("neuron", wrap(X), wrap(y), step, activation=activation, rule=rule, tol=tol, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": True}, {"fit_bias": False}, {"activation": "tanh"}, {"rule": "nlms"}],
)
def test_auto_steps_on_a_stack_through_many_halvings(options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3, 20, 2)) * [1e-3, 50] + [0, 20], np.sort(rng.uniform(size=(3, 20)))
    limits = tw.over([0, 30, 200, 5001])
    grid = check("neuron", tw.over(X), tw.over(y), max_iterations=limits, every=77, **options)
    assert grid.halvings.max() >= 3


@pytest.mark.parametrize("keep", ["last", "best"])
def test_perceptrons_skip_long_cycles(keep):
    rng = np.random.default_rng(1)
    X, y = rng.integers(-3, 4, (40, 7, 2)), rng.integers(0, 2, (40, 7))
    limits = tw.over([50, 501, 10**15 + 3])
    grid = check(
        "perceptron", tw.over(X), tw.over(y), keep=keep, max_iterations=limits, every=10**14
    )
    assert (grid.period > 7).any()


def test_neurons_that_cycle_diverge_and_stall_among_others():
    steps = tw.over([1e-18, *np.linspace(0.05, 1.3, 51), 40])
    grid = check("neuron", [-1, 1], [0.5, 2], steps, max_iterations=tw.over([3, 151, 600]))
    assert set(grid.status.flat) == set(tw.Status) - {tw.Status.STOPPED}


@pytest.mark.parametrize("shuffle", [False, True])
def test_stacks_too_long_for_one_tile(shuffle):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(7, 1400, 100)), rng.normal(size=(7, 1400))
    grid = tw.sweep(tw.neuron, tw.over(X), tw.over(y), 1e-3, max_iterations=1500, shuffle=shuffle)
    for i in (0, 6):
        expected = tw.reference.neuron(X[i], y[i], 1e-3, max_iterations=1500, shuffle=shuffle)
        assert_same_fields(grid[i], expected, grid.fields)


def test_the_pocket_of_a_long_data_set():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(20_000, 1))
    y = X[:, 0] + rng.normal(size=20_000) > 0
    with unwarned():
        runs = [m.perceptron(X, y, keep="best", max_iterations=9000) for m in (tw, tw.reference)]
    assert_same_fields(*runs, ["weights", "bias", "accuracy"])


@pytest.mark.parametrize("algorithm", ["descend", "perceptron", "neuron"])
def test_threads_and_back_ends_agree_on_a_large_grid(algorithm):
    rng = np.random.default_rng(4)
    steps = tw.over(np.geomspace(1e-3, 0.5, 301))
    if algorithm == "descend":
        args, kwargs = (QUARTIC, tw.over(np.linspace(-2, 5, 203)), steps), {"max_iterations": 500}
    else:
        args = (rng.normal(size=(30, 3)), rng.integers(0, 2, 30), steps)
        kwargs = {"initial_bias": tw.over(np.linspace(-1, 1, 23)), "max_epochs": 50}
    first, *others = (
        tw.sweep(getattr(tw, algorithm), *args, threads=threads, **kwargs)
        for _ in each_backend()
        for threads in (1, 2, 5)
    )
    for grid in others:
        assert_same_fields(grid, first, first.fields)


def test_a_huge_angle_in_a_function_too_large_for_more_than_one_vector():
    starts = np.linspace(-1, 1, 5 * 300).reshape(5, 300)
    starts[2, 7] = 1e9
    check("descend", lambda v: np.sum(np.sin(v)), tw.over(starts), 0.1, max_iterations=3)
