"""Any iteration that a user writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from thalweg._algorithms import iterative
from thalweg._algorithms.advice import iteration_advice
from thalweg._algorithms.iterative import DEFAULT_BUDGET, ENDING, Iterative, IterativeRun
from thalweg._algorithms.problem import Fields
from thalweg._algorithms.registry import register
from thalweg._arguments import checks
from thalweg._base.cache import Cache
from thalweg._base.float_mode import standard_floats
from thalweg._graph.graph import inputs_read
from thalweg._graph.loops import NODE_BYTES
from thalweg._recurrence import reading
from thalweg._recurrence.building import build
from thalweg._recurrence.parts import Measure
from thalweg._recurrence.recurrence import Recurrence
from thalweg._recurrence.scheme import Scheme
from thalweg._results.history import History, spacing
from thalweg._sources.tracing import Original

_RECURRENCES: Cache[Recurrence] = Cache(count=32, size=500_000)


@standard_floats
def iterate(
    update: Any,
    start: ArrayLike,
    *,
    tol: float = 1e-12,
    max_iterations: int = DEFAULT_BUDGET,
    parameters: Mapping[str, Any] | None = None,
    until: Any = None,
    escape: Any = None,
    measures: Mapping[str, Measure] | None = None,
    seed: int = 0,
    history: bool | int = False,
) -> "IterationRun":
    """Repeat `x = update(x)` until no coordinate moves by more than `tol`.

    Parameters
    ----------
    update
        A callable that returns the next point, a formula, or a mapping from each variable to its
        formula, in the order of `start`.
    start
        A number, or one number for each variable.
    tol
        The run stops after the first iteration that moves no coordinate further than this.
    max_iterations
        The budget.
    parameters
        Variables of `update` to hold at these values, or to feed from `thalweg.streams`.
    until, escape
        Conditions on the variables and the parameters, as formulas or callables. They end the run
        as `STOPPED` and as `DIVERGED`.
    measures
        Quantities to gather, from `thalweg.measures`. Each becomes a field under its key.
    seed
        For random streams.
    history
        True records every iteration; `k` records every k-th and the last.

    Warns
    -----
    ConvergenceWarning
        If the run diverges, stalls, or fails to converge within the default budget.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.iterate("(x + a/x)/2", 1, parameters={"a": 2})
    >>> run.status.name, run.iterations, round(run.x, 12)
    ('CONVERGED', 6, 1.414213562373)
    """
    problem = Iteration.from_arguments(
        checks, update, start, tol, max_iterations, parameters, until, escape, measures, seed
    )
    run: IterationRun = problem.run(spacing(history))
    problem.check(vars(run))
    problem.warn(run, chose_budget=max_iterations is not DEFAULT_BUDGET)
    return run


class Callables(tuple[Original, ...]):
    """The callable that a map was traced from. Pickles and stores leave it behind."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Callables, ()


@dataclass(slots=True)
class Iteration(Iterative):
    NAME: ClassVar = "iterate"

    callables: Callables | None

    @staticmethod
    def from_arguments(
        check: Any, update: Any, start: Any, tol: Any, max_iterations: Any, parameters: Any,
        until: Any, escape: Any, measures: Any, seed: Any,
    ) -> "Iteration":  # fmt: skip
        tables: list[Any] = []
        size = iterative.read_point(check, "start", start)[1]
        signals, values = iterative.read_parameters(check, parameters, tables)
        tol = check.magnitude("tol", tol, or_zero=True)
        budget, seed = check.count("max_iterations", max_iterations), check.count("seed", seed)
        variables, graph, originals = reading.read_update(update, size, signals)
        parts = iterative.read_point(check, "start", start, variables)[0]
        used = tuple([(variables + reading.entries(signals))[at] for at in inputs_read(graph)])
        used += reading.known_to(update, signals)[0] if reading.is_code(update) else ()
        scheme, burn_ins = iterative.read_watchers(
            check, Scheme(variables, signals, graph), size is None, used, until, escape, measures
        )
        shared = parts, size is None, tol, budget, values, tables, burn_ins, seed, scheme
        return Iteration(*shared, Callables(originals))

    def recurrence(self) -> Recurrence:
        scheme = self.layout()
        if (found := _RECURRENCES.get(scheme)) is None:
            found = build(scheme, None, steps_differ=False)
            _RECURRENCES.put(
                scheme, found, len(found.tape.code) // 16 + scheme.nbytes // NODE_BYTES
            )
        return found

    def fields(self) -> Mapping[str, type[np.generic]]:
        return {"x": np.float64, **ENDING, **self.measured()}

    def originals(self) -> Sequence[Original]:
        return self.callables or ()

    def history(self, iterations: checks.Integers, table: checks.Floats) -> History:
        return History(self.positions(iterations, table))

    def result(self, fields: Fields, history: History | None) -> "IterationRun":
        return IterationRun(*self.ending(fields, history))

    def advice(self, run: "IterationRun") -> str:
        return iteration_advice(run, self)


register(iterate, Iteration)


@dataclass(frozen=True, eq=False, repr=False)
class IterationRun(IterativeRun):
    """How an iteration ended.

    Attributes
    ----------
    x
        The last point: a float for a scalar `start`, and otherwise an array.
    iterations
        The iterations made, the one that ended the run included.
    status
        How the run ended. `CONVERGED` is at a fixed point.
    period
        The iterations in one turn of a cycle; 0 for any other status.
    history
        The columns `iteration` and `x`, if asked for.

    Examples
    --------
    >>> import thalweg as tw
    >>> tw.iterate("1 - x", 0, max_iterations=101)
    Iteration: CYCLE after 101 iterations, period 2
      x  1
    """

    def __repr__(self) -> str:
        return self._summary("Iteration", x=self.x, **self._measures)
