"""The rows that a learner read, and their names."""

from collections.abc import Sequence
from typing import Any

from thalweg import _gate
from thalweg._gate import Floats


def features(X: Any, count: int | None) -> Floats:
    """`X` as rows, for a model of `count` features."""
    rows = _gate.table(X)
    if count is not None and rows.shape[1] != count:
        raise ValueError(f"X has {rows.shape[1]} features, but the run has {count} weights")
    return rows


def quantities(y: Any, rows: Floats) -> Floats:
    return _gate.column(y, len(rows), _gate.finite)


def labels(y: Any, rows: Floats, run: Any) -> Any:
    """Whether each row is of the perceptron's second class."""
    given = _gate.targets(_gate.plain("y", y), len(rows))
    low, high = (given == label for label in run.classes.tolist())
    if not (low | high).all():
        _gate.refuse("y", given, ~(low | high), f"one of the run's classes {run.classes.tolist()}")
    return high


def names(given: Sequence[Any] | None, X: Any, y: Any, count: int) -> list[str]:
    """The names of the `count` features and then of the target."""
    if given is None:
        usual = ["x"] if count == 1 else [f"x{index + 1}" for index in range(count)]
        return [*(_columns(X) or usual), *(_columns(y) or ["y"])]
    if isinstance(given, str) or len(given) != count + 1:
        raise ValueError(
            f"names must list the {count} feature{'s' * (count > 1)} and then the target,"
            f" not {given!r:.60}"
        )
    return [str(name) for name in given]


def _columns(table: Any) -> list[str]:
    """The names that a data frame or a series has, if they are text."""
    found: list[Any] = [getattr(table, "name", None)]
    if hasattr(table, "columns"):
        found = list(table.columns)
    return found if all(isinstance(name, str) and name for name in found) else []
