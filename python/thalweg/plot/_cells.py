"""What a picture says of a sweep as a whole, which it learns from one of the cells."""

from typing import Any

import thalweg as tw
from thalweg.plot import _runs, _text

_NOUNS = {"descend": "descent", "iterate": "iteration"}


def _first(grid: tw.Sweep) -> Any:
    return grid[(0,) * len(grid.dims)]


def variables(grid: tw.Sweep) -> tuple[str, ...]:
    """The names of the coordinates of `x`; none for a learner."""
    return _first(grid).variables if grid.algorithm in _NOUNS else ()


def subject(grid: Any) -> str:
    """The algorithm, and its function if that is short."""
    noun: str = _NOUNS.get(grid.algorithm, grid.algorithm)
    if not isinstance(grid, tw.Sweep) or grid.algorithm not in _NOUNS:
        return noun
    run = _first(grid)
    if isinstance(run, tw.DescentRun):
        formula = _text.formula(run.function, {})
        return f"{noun} on {formula}" if formula else noun
    parts = zip(run.variables, _runs.update(run) if len(run.variables) <= 2 else (), strict=False)
    arrows = (f"{name} → {_text.written(f)}" for name, f in parts)
    return _text.formula(", ".join(arrows), {}) or noun
