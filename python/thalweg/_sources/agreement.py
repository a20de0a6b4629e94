"""Tell whether a traced graph and its callable differ at a point.

Stand-ins cannot pass for numbers in every way: `type(x)` and `is` see through them. A difference
counts only if nothing innocent explains it, so a doubtful point is passed over.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from thalweg._arguments.checks import Floats
from thalweg._base.cached import cached_property
from thalweg._graph import loops
from thalweg._graph.evaluator import with_noise
from thalweg._graph.graph import CONDITIONS, Graph
from thalweg._graph.lowering import lower
from thalweg._tape.tape import compile_program

#: For each point, the range of its coordinates, and the first of them.
_RANGES = np.array(
    [(0.1, 0.9, 0.5873), (-3, 2, -1.6491), (1, 4, 2.5937), (-0.9, 0.4, -0.4219), (-9, 19, 14.2683)]
)
_TOLERANCE = 1e-4
#: A relative move of a point that outweighs the rounding of float64.
_NUDGE = 2.0**-30
#: How many of a call's points, or of a sweep's cells, are compared, beside the first and last.
_SPREAD = 8
#: A few roundings of float32, in which NumPy works when a float meets such data.
_NOISE = 2.0**-21
_UNDERFLOW = 2.0**-126
_LANES = 32
#: Compiling a graph takes about as long as so many passes over it with NumPy.
_PASSES = 3
_UNROUNDED = {*CONDITIONS, "neg", "abs", "sign", "floor", "min", "max", "where"}
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
#: The operations that NumPy does not have under the same name.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_ARITHMETIC,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "sigmoid_slope": lambda a: 0.25 / np.cosh(a / 2) ** 2,
    "tanh_slope": lambda a: 1 / np.cosh(a) ** 2,
    "erf": np.vectorize(math.erf),
    "log_expit": lambda a: -np.logaddexp(0, -a),
    "xlogy": lambda a, b: np.where(a == 0, 0.0, a * np.log(b)),
}


class LazyProgram:
    """Evaluates a graph with NumPy, until that has cost as much as compiling it would.

    A loop over data is compiled at once, since NumPy is slower at it even the first time.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self._passes, self._has_loops = graph, 0, loops.has_sums(graph.nodes)

    @cached_property
    def compiled(self) -> Any:
        self._passes = _PASSES
        return compile_program(lower(self.graph))

    def __call__(self, points: list[list[float]], python: bool = False) -> list[list[float]]:
        """The outputs at each point. With `python`, only loops are left to the core."""
        if self._has_loops:  # Each pass over the data serves all the points.
            return self.compiled.evaluate_rows(np.array(points)).tolist()  # type: ignore[no-any-return]
        if self._passes >= _PASSES and not python:
            return list(map(self.compiled.call, points))
        self._passes += 1
        with np.errstate(all="ignore"):
            return _evaluate(self.graph, np.array(points)).tolist()  # type: ignore[no-any-return]


def spread(count: int) -> list[int]:
    """A few of `count` places: the ends, and others that fall in step with no side of a grid."""
    if count <= _SPREAD + 2:
        return list(range(count))
    return [*(int(count * (n * 0.6180339887498949 % 1)) for n in range(_SPREAD + 1)), count - 1]


def is_close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_TOLERANCE, abs_tol=1e-30)


def is_within(a: float, b: float, other: float) -> bool:
    """Whether `a` is close to `b`, or no further from it than `other` is."""
    return is_close(a, b) or abs(a - b) <= abs(other - b)


def nudged(point: Sequence[float]) -> list[float]:
    """A point so near that only rounding, or a result that has cancelled, tells them apart."""
    return [x * (1 + _NUDGE * math.cos(number)) for number, x in enumerate(point)]


def difference(
    graph: Graph, point: list[float], plain: list[float], traced: list[float]
) -> str | None:
    """How the callable's results, `plain`, clearly differ from those of `graph`, if they do."""
    with np.errstate(all="ignore"):
        cause = _cause(graph, point, np.array(plain), np.array(traced))
    return cause and (
        f"at {_show(point)} it gives {_show(plain)}, but its trace gives {_show(traced)}; {cause}"
    )


def _show(values: list[float]) -> str:
    text = ", ".join(f"{value:.6g}" for value in values[:6]) + ", ..." * (len(values) > 6)
    return text if len(values) == 1 else f"({text})"


@lru_cache(maxsize=8)
def trial_points(size: int) -> Floats:
    """Points in rows for a new graph, with no round coordinate that might sit on a kink."""
    low, high, first = _RANGES.T[:, :, None]
    strides = np.arange(size) * math.sqrt(0.38) * (high - low)
    return low + (first - low + strides) % (high - low)  # type: ignore[no-any-return]


def sample(
    f: Callable[[list[float]], list[float]], point: list[float], size: int
) -> list[float] | None:
    """The results of `f`, if it goes from finite numbers to others with no trouble on the way."""
    troubles = []
    with np.errstate(all="call", call=lambda *trouble: troubles.append(trouble)):
        values = f(point)
    sound = not troubles and len(values) == size and all(map(math.isfinite, point + values))
    return values if sound else None


def _cause(graph: Graph, point: list[float], plain: Floats, traced: Floats) -> str | None:
    if not np.isfinite(traced).all():
        # Python may overflow later than the graph, or go through complex numbers.
        nodes = [("const", "0x1p0") if node == ("const", "nan") else node for node in graph.nodes]
        filled = LazyProgram(graph._replace(nodes=tuple(nodes)))([point])
        missing = np.isfinite(filled).all()
        return "it skips missing values, as pandas does: drop them first" if missing else None
    if loops.has_sums(graph.nodes):
        noise = _NOISE * np.array(LazyProgram(with_noise(graph))([point])[0][len(traced) :])
    else:
        noise = abs(_evaluate(graph, np.tile(point, (_LANES, 1)), shake=True) - traced).max(axis=0)
    doubt = 30 * noise + _TOLERANCE * abs(traced)
    if not (abs(plain - traced) > doubt).any():
        return None
    return (
        "it does something that tracing cannot follow, such as a test with type, dtype or is,"
        " arithmetic on NumPy's booleans, or passing a variable through shared state"
    )


def _evaluate(graph: Graph, points: Floats, *, shake: bool = False) -> Floats:
    """The outputs at each row of `points`. To `shake` is to add noise wherever rounding occurs."""
    if shake:
        some = np.arange(len(points)) % 2 == 0
        noise = 1 + _NOISE * np.random.default_rng(0).uniform(-1, 1, (1009, len(points)))
        points = points * noise[-1 - np.arange(graph.inputs) % len(noise)].T
    values: list[Any] = list(points.T.copy())
    for node in graph.nodes[graph.inputs :]:
        op = node[0]
        if op in _ARITHMETIC and not shake:  # Most nodes, by the shortest way.
            values.append(_ARITHMETIC[op](values[node[1]], values[node[2]]))
            continue
        if op == "const":
            values.append(np.array(float.fromhex(node[1])))
            continue
        args = [values[arg] for arg in node[1:]]
        if shake and op in ("eq", "ne"):  # Noise alone would never make two numbers equal.
            near = abs(args[0] - args[1]) <= np.ptp(args[0]) + np.ptp(args[1])
            args[1] = np.where(near & some, *args)
        value = (_FUNCTIONS.get(op) or getattr(np, op))(*args)
        if op in CONDITIONS:
            value = value.astype(float)
        elif shake and op not in _UNROUNDED:
            if op == "pow" and np.isnan(value).any():  # Python goes on with a complex number.
                return np.full((len(points), len(graph.outputs)), np.nan)
            value = value * noise[len(values) % len(noise)]
            value = np.where(some & (abs(value) < _UNDERFLOW), 0.0, value)
        values.append(value)
    result = np.empty((len(points), len(graph.outputs)))
    for column, output in enumerate(graph.outputs):
        result[:, column] = values[output]
    return result
