"""What an algorithm provides so that single calls, sweeps and stores all work for it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments import checks
from thalweg._base.message import Message
from thalweg._base.status import ConvergenceWarning, Status
from thalweg._results.history import History, multiples, recorded, too_long

#: A single run's numeric fields, by name.
Fields = Mapping[str, Any]
#: Where an item lies in a value: its index in each list that encloses it.
Path = tuple[int, ...]


class Derived(NamedTuple):
    """A field that follows from others."""

    dtype: type[np.generic]
    sources: tuple[str, ...]
    #: Turns one entry into what a single result holds.
    convert: Callable[[Any], Any]


class Target(NamedTuple):
    """The runs that the core is to make, and the arrays to fill. See `src/run/grid.rs`."""

    shape: Sequence[int]
    cell_strides: Sequence[int]
    places: NDArray[np.uintp]
    fields: dict[str, NDArray[Any]]
    threads: int | None = 1
    #: Called now and then with how many runs' worth of work is done.
    progress: Callable[[float], object] | None = None


#: A table for the core to fill, the iterations between its rows, and the last iteration.
Recording = tuple[checks.Floats, int, int]

#: A run this long may be recorded as it goes, in a table of up to so many floats.
_LONG_RUN, _MODEST_TABLE = 2**12, 2**25


@dataclass(slots=True)
class Problem:
    """An algorithm's checked arguments, under their own names.

    A numeric argument holds a value for a single run. In a sweep's plan it may hold an axis
    instead, and on the way to the core an array with a dimension for each axis of the grid. So
    may any item of a list, or of a list in a list. A point is a list of parts: the whole point,
    or each coordinate.

    An algorithm is a subclass, and a call of `registry.register`.
    """

    #: The name of the public function.
    NAME: ClassVar[str]
    #: The field that is a vector, and the name of its own axis.
    VECTOR: ClassVar[tuple[str, str]]
    #: The fields that `check` reads.
    CHECKED_FIELDS: ClassVar[tuple[str, ...]] = ()
    #: Fields that are found from others, by `derive`, and only on request.
    DERIVED: ClassVar[Mapping[str, Derived]] = {}
    #: Fields that only a sweep has, and only on request, since they slow the runs.
    OPTIONAL: ClassVar[Mapping[str, type[np.generic]]] = {}
    #: The values that make up `budget`. The cells along their axes are snapshots of one run.
    BUDGETS: ClassVar[tuple[str, ...]] = ("max_iterations",)
    #: The values that cannot be negative. A step cannot be zero either.
    MAGNITUDES: ClassVar[tuple[str, ...]] = ("step", "tol", "epsilon", "margin")
    #: The values that are data sets. An axis over them is labelled 0, 1, 2 and so on.
    DATA_SETS: ClassVar[tuple[str, ...]] = ()
    #: For each value that older stores lack, the one that does what their release did.
    FORMER: ClassVar[Mapping[str, Any]] = {}
    #: The first iteration that a history has.
    FIRST_RECORDED: ClassVar[int]

    #: Takes `checks` or `AxisChecks`, then the public function's arguments.
    from_arguments: ClassVar[Callable[..., Self]]

    @classmethod
    def names(cls) -> tuple[str, ...]:
        """The names of the values, in order."""
        return cls.__match_args__

    def fields(self) -> Mapping[str, type[np.generic]]:
        """The numeric fields that a run gives, and their types."""
        raise NotImplementedError

    def reserved_names(self) -> set[str]:
        """The names that a sweep's result uses, and so no axis can have."""
        return {*self.fields(), *self.OPTIONAL, *self.DERIVED, *self.VECTOR}

    def derive(self, name: str, sources: Fields, *, python: bool) -> NDArray[Any]:
        """A `DERIVED` field for a grid of runs, given an array for each of its sources."""
        raise NotImplementedError

    def optional(self, name: str, run: Any) -> float:
        """An `OPTIONAL` field, from a result whose history has the last iteration."""
        raise NotImplementedError

    def vector_labels(self) -> Sequence[str] | None:
        """The names of the vector field's entries, if a sweep is to show any."""
        return None

    def vector_shape(self) -> tuple[int, ...]:
        """The shape of one cell of the vector field."""
        raise NotImplementedError

    def axis_name(self, argument: str, path: Path) -> str:
        """What an unnamed axis over this argument, or an item in it, is called."""
        raise NotImplementedError

    def budget(self) -> Any:
        """The most iterations that each run may make."""
        raise NotImplementedError

    def solve(
        self, budgets: Any, target: Target | None = None, recording: Recording | None = None
    ) -> Fields:
        """Run the core: into `target`, or else once, giving the run's `fields`."""
        raise NotImplementedError

    def record_width(self) -> int:
        """The floats that the core records for an iteration."""
        raise NotImplementedError

    def history(self, iterations: checks.Integers, table: checks.Floats) -> History:
        """The history of the single run, from what the core recorded at these iterations."""
        raise NotImplementedError

    def result(self, fields: Fields, history: History | None) -> Any:
        """The single run's result."""
        raise NotImplementedError

    def advice(self, run: Any) -> str:
        """Why a run stalled, diverged or used up its budget, and what to try."""
        raise NotImplementedError

    def is_traced(self) -> bool:
        """Whether it holds a graph of a callable, so that `check` has something to do."""
        return False

    def check(self, fields: Fields, *, python: bool = False) -> None:
        """Check traced callables at the single run's start, and at its end if `fields` has it."""

    def check_runs(self, runs: Sequence[tuple[Self, Fields]], *, python: bool) -> None:
        """As `check`, for some cells of a sweep of this problem."""
        for problem, fields in runs:
            problem.check(fields, python=python)

    def run(self, every: int) -> Any:
        """Make the single run in the core, recording every so many iterations."""
        if not every:
            return self.result(self.solve(self.budget()), None)
        fields, iterations, table = self.record(every, self.record_width())
        return self.result(fields, self.history(iterations, table))

    def record(self, every: int, width: int) -> tuple[Fields, checks.Integers, checks.Floats]:
        """The single run's fields, the recorded iterations, and `width` floats of each."""
        # A history is sized by making the run first, unless a table for the whole budget is
        # modest and the run is seen to be a long one. Pages that it never reaches cost nothing.
        # That trial goes no further than a history could, so an endless run is soon refused.
        budget, floats_per_row = self.budget(), 2 * width + 4
        is_modest = every == 1 and budget * width <= _MODEST_TABLE
        trial = min(budget, _LONG_RUN) if is_modest else too_long(budget, every, floats_per_row)
        last = self.solve(trial)["iterations"]
        last = budget if last == trial else last
        table = np.empty((recorded(self.FIRST_RECORDED, last, every, floats_per_row), width))
        fields = self.solve(budget, None, (table, every, last))
        iterations = multiples(self.FIRST_RECORDED, fields["iterations"], every)
        table.resize((len(iterations), width), refcheck=False)
        return fields, iterations, table

    def warn(self, run: Any, *, chose_budget: bool) -> None:
        """Warn the caller of the public function, if the run calls for it."""
        status = run.status
        if status not in (Status.CONVERGED, Status.STOPPED) and (
            status in (Status.STALLED, Status.DIVERGED) or not chose_budget
        ):
            warnings.warn(Message(self.advice(run)), ConvergenceWarning, stacklevel=3)
