import pickle

import numpy as np
import pytest
import thalweg as tw
from support import CORNERS, FIVE_ROWS, QUARTIC, assert_same_fields, unwarned
from thalweg import Kind, Status, over

BOWL = "a*(x - 1)^2 + (y + 2)^2"


def test_axes_follow_the_signature_and_cells_are_single_runs():
    values = [[0, 1], [3, 4, 5], [0.1, 0.2], [1e-2, 1e-9], [7, 900, 0], [1, 2]]
    x, y, step, tol, budget, a = map(over, values)
    grid = tw.sweep(
        tw.descend,
        BOWL,
        parameters={"a": a},
        max_iterations=budget,
        tol=tol,
        step=step,
        start=(x, y),
    )
    assert grid.dims == ("start_x", "start_y", "step", "tol", "max_iterations", "a")
    assert [coords.tolist() for coords in grid.coords.values()] == values
    assert grid.x.shape == (*grid.shape, 2) == (2, 3, 2, 2, 3, 2, 2)
    for cell in np.ndindex(grid.shape):
        x, y, step, tol, budget, a = (axis[i] for axis, i in zip(values, cell, strict=True))
        with unwarned():
            run = tw.descend(
                BOWL, (x, y), step, tol=tol, max_iterations=budget, parameters={"a": a}
            )
        assert_same_fields(grid[cell], run, [*grid.fields, "kind", "start", "step"])
        assert grid.kind[cell] == run.kind


def test_a_learners_axes():
    values = [[0.1, 1], [0, 0.5], [0, 0.2], [-1, 1], [0, 0.5], [3, 50], [1, 99], [4, 5]]
    step, threshold, margin, w1, bias, rows, epochs, seed = map(over, values)

    def options(threshold, margin, w1, bias, rows, epochs, seed):
        start = {"initial_weights": (0.25, w1), "initial_bias": bias}
        budget = {"max_iterations": rows, "max_epochs": epochs}
        return dict(threshold=threshold, margin=margin, shuffle=True, seed=seed, **start, **budget)

    grid = tw.sweep(
        tw.perceptron, *FIVE_ROWS, step, **options(threshold, margin, w1, bias, rows, epochs, seed)
    )
    assert grid.dims[2:6] == ("margin", "initial_weights_1", "initial_bias", "max_iterations")
    for cell in np.ndindex(grid.shape):
        step, *rest = (axis[i] for axis, i in zip(values, cell, strict=True))
        assert_same_fields(
            grid[cell], tw.perceptron(*FIVE_ROWS, step, **options(*rest)), grid.fields
        )


def test_axes_of_one_name_move_together():
    steps, budgets = [0.1, 0.2, 0.3], [5, 1, 3]
    grid = tw.sweep(
        tw.descend, "x^2", over([1, 2]), over(steps, "k"), max_iterations=over(budgets, "k")
    )
    assert (grid.dims, grid.iterations.tolist()) == (("start", "k"), [budgets, budgets])
    assert grid[1, 2].x == tw.descend("x^2", 2, 0.3, max_iterations=3).x


def test_data_sets_move_together_unless_named_apart():
    Xs, ys = [CORNERS, np.negative(CORNERS)], [list("aaab"), list("abba")]
    grid = tw.sweep(tw.perceptron, over(Xs), over(ys))
    assert (grid.dims, grid.coords["dataset"].tolist()) == (("dataset",), [0, 1])
    assert grid.status.tolist() == [Status.CONVERGED, Status.CYCLE]
    assert grid[0].predict(CORNERS).tolist() == list("aaab")
    crossed = tw.sweep(tw.perceptron, over(Xs), over(ys, "labels"))
    assert_same_fields(crossed[1, 0], tw.perceptron(Xs[1], ys[0]), crossed.fields)
    assert tw.sweep(tw.neuron, over([[1, 2, 3], [2, 4, 6]]), [1, 2, 3]).weights.shape == (2, 1)


def test_whole_points():
    grid = tw.sweep(tw.descend, BOWL, over([[0, 0], [5, 5], [1, 2]]), 0.1, parameters={"a": 1})
    assert (grid.dims, grid.coords["start"].shape) == (("start",), (3, 2))
    assert grid[-1].start.tolist() == [1, 2]
    assert tw.sweep(tw.descend, "x^2", (over([1, 2]),), 0.1).dims == ("start_x",)


def test_a_parameter_never_takes_the_name_of_a_field_or_another_axis():
    parameters = {"x": over([1, 2]), "step": over([1, 2])}
    grid = tw.sweep(tw.descend, "step*(t - x)^2", 0, over([0.1, 0.2]), parameters=parameters)
    assert grid.dims == ("step", "parameter_x", "parameter_step")


def test_no_axes():
    grid = tw.sweep(tw.descend, QUARTIC, 5, 0.001)
    assert (grid.shape, grid.iterations, grid.kind, grid[()].iterations) == ((), 446, 0, 446)


def test_fields():
    arguments = (tw.descend, QUARTIC, over([-2, 1.1234095140738246, 5]), over([0.001, 0.1]))
    whole = tw.sweep(*arguments)
    assert whole.kind[:, 0].tolist() == [Kind.MINIMUM, Kind.MAXIMUM, Kind.MINIMUM]
    for name in (*whole.fields, "kind"):
        grid = tw.sweep(*arguments, fields=(name,))
        assert grid.fields == (name,)
        assert_same_fields(grid, whole, [name])
        assert_same_fields(grid[2, 0], whole[2, 0], whole.fields)
    with pytest.raises(AttributeError, match="no field 'value', only x"):
        _ = tw.sweep(*arguments, fields="x").value


def test_slices_and_replay():
    grid = tw.sweep(tw.descend, QUARTIC, over([3, 4, 5]), over([0.02, 0.01, 0.001]))
    part = grid[::-1, 2]
    assert (part.dims, part.coords["start"].tolist()) == (("start",), [5, 4, 3])
    assert len(part.replay(0).history) == len(grid.replay(2, 2).history) == 447
    assert grid[2].shape == (3,)
    for index in ((3, 0), (0, 0, 0), slice(0, 0)):
        with pytest.raises(IndexError):
            grid[index]
    with pytest.raises(IndexError, match="each of the axes"):
        grid.replay(0)


def test_a_sweep_is_read_only_keeps_its_own_arguments_and_pickles():
    starts = np.array([1.0, 2.0])
    grid = tw.sweep(tw.descend, lambda x: x * x, over(starts), 0.25)
    starts[:] = 9
    for copy in (grid, pickle.loads(pickle.dumps(grid))):
        assert copy.replay(1).history.x[0] == 2
        with pytest.raises(ValueError, match="read-only"):
            copy.x[0] = 1
        with pytest.raises(AttributeError):
            copy.x = 1


def test_replay_notices_that_a_large_array_has_changed():
    X, y = np.ones((300_000, 8)), np.ones(300_000)
    grid = tw.sweep(tw.neuron, X, y, over([0.01]), max_iterations=5)
    X[0] = 2
    with pytest.raises(ValueError, match="changed"):
        grid.replay(0)


def test_a_grid_that_cannot_fit_is_refused():
    axis = over(np.linspace(1, 2, 10**6))
    with pytest.raises(MemoryError, match=r"41,000\.0 GB.*fields.*store"):
        tw.sweep(tw.descend, "x^2", axis, axis)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": over([0.1, -1])}, r"step\[1\] is -1"),
        ({"step": over([[0.1]])}, "flat"),
        ({"start": over([1, np.nan])}, r"start\[1\] is nan"),
        ({"start": over([1, 2], "k"), "step": over([1, 2, 3], "k")}, "move together"),
        ({"step": over([1, 2], "status")}, "cannot be named"),
        ({"max_iterations": over([1, 2.5])}, r"max_iterations\[1\]"),
        ({"fields": ["step"]}, "fields"),
        ({"fields": []}, "fields"),
        ({"threads": 0}, "threads"),
        ({"history": True}, "replay"),
        ({"steps": 1}, "steps"),
    ],
)
def test_bad_sweeps(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tw.sweep(tw.descend, **{"f": "x^2", "start": 1, "step": 0.1, **arguments})


@pytest.mark.parametrize("values", [[], 3, "abc", [[1, 2], [3]]])
def test_bad_axes(values):
    with pytest.raises(ValueError, match="over"):
        over(values)


def test_only_the_iterative_algorithms_sweep():
    with pytest.raises(TypeError, match="algorithm"):
        tw.sweep(print, 1)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (("x^2", 1), {}, "missing a required argument: 'step'"),
        (("x^2", 1, 0.1, 1e-9), {}, "too many positional"),
        (("x^2", 1, 0.1), {"step": 0.2}, "multiple values for argument 'step'"),
        (("x^2", 1, 0.1), {"steps": 0.2}, "unexpected keyword argument 'steps'"),
    ],
)
def test_arguments_must_fit_the_signature(args, kwargs, message):
    with pytest.raises(TypeError, match=f"^descend: .*{message}"):
        tw.sweep(tw.descend, *args, **kwargs)


def test_a_kept_field_holds_no_memory_but_its_own():
    grid = tw.sweep(tw.descend, "x^2", over(range(200_000)), 0.1, max_iterations=1)
    assert all(getattr(grid, name).flags.owndata for name in grid.fields)
