"""The result of a sweep that averages its runs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Status
from thalweg._results.result import counted
from thalweg._sweep import moments
from thalweg._sweep.plan import Plan


class Ensemble:
    """The mean and spread of each field over some axes of a sweep, whose runs are not kept.

    Diverged runs count only in `share`. Where every run diverged, `mean` and `std` are NaN.

    Examples
    --------
    >>> import thalweg as tw
    >>> starts, steps = tw.over([2, 6]), tw.over([0.25, 1e200])
    >>> ensemble = tw.sweep(tw.descend, "x^2", starts, steps, max_iterations=1,
    ...                     fields="x", average="start")
    >>> ensemble
    Ensemble of descend: 2 cells (step: 2), each of 2 runs (start: 2)
      fields     x
      DIVERGED   2, left out of mean and std
      EXHAUSTED  2
    >>> ensemble.mean("x"), ensemble.std("x"), ensemble.share(tw.Status.DIVERGED)
    (array([ 2., nan]), array([ 1., nan]), array([0., 1.]))
    """

    __slots__ = ("_algorithm", "_averaged", "_coords", "_summary", "_title")

    def __init__(self, plan: Plan, axes: tuple[int, ...], parts: Mapping[str, Any]) -> None:
        """`parts` has a summary for each chunk along the averaged `axes`."""
        summary = moments.fold({name: np.asarray(part) for name, part in parts.items()}, axes)
        self._summary = {name: array.squeeze(axes) for name, array in summary.items()}
        self._averaged = {plan.dims[axis]: plan.shape[axis] for axis in axes}
        self._coords = {dim: v for dim, v in plan.coords.items() if dim not in self._averaged}
        self._algorithm, self._title = plan.problem.NAME, plan.algorithm.name

    @property
    def algorithm(self) -> str:
        """What was swept: "descend", "iterate", "perceptron" or "neuron"."""
        return self._algorithm

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the axes that remain."""
        return tuple(self._coords)

    @property
    def shape(self) -> tuple[int, ...]:
        """Their lengths."""
        return tuple(map(len, self._coords.values()))

    @property
    def coords(self) -> dict[str, NDArray[Any]]:
        """For each of them, its values."""
        return dict(self._coords)

    @property
    def averaged(self) -> dict[str, int]:
        """For each axis that was averaged, its length."""
        return dict(self._averaged)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names that `mean` and `std` take."""
        return tuple(name for name in self._summary if name != "status")

    @standard_floats
    def mean(self, field: str) -> Any:
        """For each cell, the field's mean. `x` and `weights` have their own axis last.

        Examples
        --------
        >>> import thalweg as tw
        >>> ends = tw.sweep(tw.iterate, "x/2", tw.over([2, 6]), max_iterations=1, average="start")
        >>> print(ends.mean("x"))
        2.0
        """
        return moments.mean(self._summary, self._checked(field))

    @standard_floats
    def std(self, field: str) -> Any:
        """For each cell, the field's standard deviation: that of the population, as in NumPy.

        Examples
        --------
        >>> import thalweg as tw
        >>> ends = tw.sweep(tw.iterate, "x/2", tw.over([2, 6]), max_iterations=1, average="start")
        >>> print(ends.std("x"))
        1.0
        """
        return moments.deviation(self._summary, self._checked(field))

    @standard_floats
    def share(self, status: Status) -> Any:
        """For each cell, the share of all its runs that ended with this status.

        Examples
        --------
        >>> import thalweg as tw
        >>> ends = tw.sweep(tw.descend, "x^2", 1, tw.over([0.5, 2]), average="step")
        >>> print(ends.share(tw.Status.CONVERGED))
        0.5
        """
        if not isinstance(status, Status):
            raise TypeError(f"status must be such as thalweg.Status.DIVERGED, not {status!r:.60}")
        return self._summary["status"][..., status] / math.prod(self._averaged.values())

    def _checked(self, field: Any) -> str:
        if isinstance(field, str) and field in self.fields:
            return field
        if isinstance(field, str) and field == "status":
            raise ValueError("a status cannot be averaged: use share(status)")
        raise ValueError(
            f"this ensemble has no field {field!r:.60}, only {', '.join(self.fields) or 'shares'}"
        )

    def __repr__(self) -> str:
        cells = described("cell", dict(zip(self.dims, self.shape, strict=True)))
        runs = described("run", self._averaged)
        lines = [f"Ensemble of {self._title}: {f'{cells}, each of ' * bool(self.dims)}{runs}"]
        lines += [f"  fields     {', '.join(self.fields)}"] * bool(self.fields)
        for status in Status:
            if count := int(self._summary["status"][..., status].sum()):
                note = ", left out of mean and std" * (status is Status.DIVERGED)
                lines.append(f"  {status.name:<9}  {count:,}{note}")
        return "\n".join(lines)


def described(noun: str, lengths: Mapping[str, int]) -> str:
    axes = ", ".join(f"{dim}: {n}" for dim, n in lengths.items())
    return f"{counted(math.prod(lengths.values()), noun)} ({axes})"
