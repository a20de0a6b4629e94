"""What an algorithm provides so that single calls, sweeps and stores all work for it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from thalweg import _gate as gate
from thalweg._history import History
from thalweg._status import ConvergenceWarning, Status

STATUSES = tuple(Status)


class Target(NamedTuple):
    """The runs that the core is to make, and the arrays to fill. See `src/sweep/grid.rs`."""

    shape: tuple[int, ...]
    cell_strides: tuple[int, ...]
    places: NDArray[np.uintp]
    fields: dict[str, NDArray[Any]]
    threads: int | None = 1
    #: Called now and then with the number of runs begun.
    progress: Callable[[int], object] | None = None


def snapshots(**fields: NDArray[Any]) -> Target:
    """The target for one run, with a row of each field for each of its budgets."""
    count = len(next(iter(fields.values())))
    return Target((), (), np.arange(count, dtype=np.uintp), fields)


@dataclass(slots=True)
class Problem:
    """An algorithm's checked arguments, under their own names.

    A numeric argument holds a value for a single run. In a sweep's plan it may hold an axis
    instead, and on the way to the core an array with a dimension for each axis of the grid. A
    point is a list of parts: the whole point, or each coordinate.
    """

    #: The name of the public function.
    NAME: ClassVar[str]
    #: The numeric fields of a result and their types, in the order that `solve` gives them.
    FIELDS: ClassVar[Mapping[str, type[np.generic]]]
    #: The field that is a vector, and the name of its own axis.
    VECTOR: ClassVar[tuple[str, str]]

    #: `pose(gate, **arguments)` checks the public function's arguments. `gate` is `thalweg._gate`,
    #: or the sweeps' gate, which lets axes through.
    pose: ClassVar[Callable[..., Self]]

    def vector_shape(self) -> tuple[int, ...]:
        """The shape of one cell of the vector field."""
        raise NotImplementedError

    def axis_name(self, argument: str, part: int | None) -> str:
        """What an unnamed axis over this argument, or this part of it, is called."""
        raise NotImplementedError

    def budget(self) -> Any:
        """The most iterations that each run may make."""
        raise NotImplementedError

    def solve(self, budgets: Any, target: Target | None = None) -> tuple[Any, ...]:
        """Run the core: into `target`, or else once, giving the fields."""
        raise NotImplementedError

    def record(self, iterations: int, every: int) -> History:
        """The history of the single run, which is known to make this many iterations."""
        raise NotImplementedError

    def result(self, fields: tuple[Any, ...], history: History | None) -> Any:
        """The single run's result."""
        raise NotImplementedError

    def complaint(self, run: Any) -> str:
        """Why a run stalled, diverged or used up its budget, and what to try."""
        raise NotImplementedError

    def run(self, every: int) -> Any:
        """Make the single run in the core, recording every so many iterations."""
        fields = self.solve(self.budget())
        iterations = fields[3]
        return self.result(fields, self.record(iterations, every) if every else None)

    def warn(self, run: Any, *, chose_budget: bool) -> None:
        """Warn the caller of the public function, if the run calls for it."""
        status = run.status
        if status and (status in (Status.STALLED, Status.DIVERGED) or not chose_budget):
            warnings.warn(self.complaint(run), ConvergenceWarning, stacklevel=3)


class Result:
    """Gives a frozen dataclass a summary to print, and keeps its arrays read-only in a pickle."""

    status: Status
    iterations: int
    period: int

    def _summary(self, title: str, **lines: object) -> str:
        ending = f"{self.status.name} after {self.iterations:,} iteration"
        ending += "s" * (self.iterations != 1) + f", period {self.period:,}" * (self.period > 0)
        width = max(map(len, lines))
        body = (f"  {name:<{width}}  {_brief(value)}" for name, value in lines.items())
        return "\n".join([f"{title}: {ending}", *body])

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = gate.frozen(value) if isinstance(value, np.ndarray) else value


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        entries = [*map(_brief, value[:8].tolist()), *["..."] * (len(value) > 8)]
        return f"[{', '.join(entries)}]"
    return f"{value:.12g}" if isinstance(value, float) else str(value)
