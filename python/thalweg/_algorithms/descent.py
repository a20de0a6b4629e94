"""Gradient descent, plain or by any rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thalweg._algorithms import iterative
from thalweg._algorithms.advice import descent_advice
from thalweg._algorithms.iterative import DEFAULT_BUDGET, ENDING, Iterative, IterativeRun
from thalweg._algorithms.problem import Derived, Fields
from thalweg._algorithms.registry import register
from thalweg._arguments import checks
from thalweg._arguments.axis import Axis
from thalweg._arguments.checks import Floats
from thalweg._base.cached import cached_property
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Kind, Status
from thalweg._function import Function, Objective, objective
from thalweg._recurrence import reading
from thalweg._recurrence.building import build
from thalweg._recurrence.parts import Measure, Rule, Stream
from thalweg._recurrence.recurrence import Recurrence
from thalweg._recurrence.scheme import Scheme, Signal
from thalweg._results.history import History, spacing
from thalweg._sources.tracing import Original


@standard_floats
def descend(
    f: Any,
    start: ArrayLike,
    step: ArrayLike,
    *,
    tol: float = 1e-12,
    max_iterations: int = DEFAULT_BUDGET,
    gradient: Any = None,
    parameters: Mapping[str, Any] | None = None,
    rule: Rule | None = None,
    schedule: Any = None,
    until: Any = None,
    escape: Any = None,
    measures: Mapping[str, Measure] | None = None,
    seed: int = 0,
    history: bool | int = False,
) -> "DescentRun":
    """Repeat `x = x - step * gradient(x)` until no coordinate moves by more than `tol`.

    Parameters
    ----------
    f
        A `Function`, or anything that makes one: a formula, a callable or a SymPy expression.
    start
        A number, or one number for each variable.
    step
        The step size, above zero, or one for each variable.
    tol
        The run stops after the first step that moves no coordinate further than this.
    max_iterations
        The budget.
    gradient
        Used instead of the derived gradient: a callable or formula, or one for each variable.
    parameters
        Variables of `f` to hold at these values, or to feed from `thalweg.streams`.
    rule
        Another update, from `thalweg.rules` or `thalweg.Rule`.
    schedule
        Multiplies the step: a formula or callable of the iteration, from 1, or a sequence that is
        read in a circle.
    until, escape
        Conditions on the variables, the parameters, `value` and `gradient_norm`, as formulas or
        callables. They end the run as `STOPPED` and as `DIVERGED`.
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
    >>> run = tw.descend("x^4 - 5*x^3 - 3*x^2 + 20*x - 2", start=5, step=0.001)
    >>> run.status.name, run.iterations, round(run.x, 6), run.kind.name
    ('CONVERGED', 446, 3.798347, 'MINIMUM')
    """
    problem = Descent.from_arguments(
        checks, f, start, step, tol, max_iterations, gradient, parameters,
        rule, schedule, until, escape, measures, seed,
    )  # fmt: skip
    run: DescentRun = problem.run(spacing(history))
    problem.check(vars(run))
    problem.warn(run, chose_budget=max_iterations is not DEFAULT_BUDGET)
    return run


_FIELDS: dict[str, type[np.generic]] = {
    "x": np.float64,
    "value": np.float64,
    "gradient_norm": np.float64,
    **ENDING,
}


@dataclass(slots=True)
class Descent(Iterative):
    NAME: ClassVar = "descend"
    DERIVED: ClassVar = {"kind": Derived(np.int8, ("x", "status"), Kind)}
    FORMER: ClassVar = {"tables": [], "measures": [], "seed": 0, "scheme": None, "rule": []}

    f: Objective
    #: A number, or the parts of a point.
    step: Any
    #: A number for each setting, or None for a stream.
    rule: list[Any]

    @staticmethod
    def from_arguments(
        check: Any, f: Any, start: Any, step: Any, tol: Any, max_iterations: Any, gradient: Any,
        parameters: Any, rule: Any, schedule: Any, until: Any, escape: Any, measures: Any,
        seed: Any, make_objective: Callable[..., Objective] = objective,
    ) -> "Descent":  # fmt: skip
        tables: list[Any] = []
        parts, size = iterative.read_point(check, "start", start)
        signals, values = iterative.read_parameters(check, parameters, tables)
        tol = check.magnitude("tol", tol, or_zero=True)
        budget, seed = check.count("max_iterations", max_iterations), check.count("seed", seed)
        is_plain = rule is schedule is until is escape is measures is None and not (
            signals and any(value is None for value in values)
        )
        names, arrays = (tuple(parameters or ()), ()) if is_plain else reading.known_to(f, signals)
        made = make_objective(f, size, names, gradient, arrays=arrays)
        if size is not None:
            parts = iterative.read_point(check, "start", start, made.variables)[0]
        step = _read_step(check, step, size, made.variables)
        problem = Descent(
            parts, size is None, tol, budget, values, tables, [], seed, None, made, step, []
        )
        if is_plain:
            return problem

        scheme = Scheme(made.variables, signals)
        if rule is not None:
            if not isinstance(rule, Rule):
                hint = (
                    "call it"
                    if getattr(rule, "__module__", "") == "thalweg.rules"
                    else "wrap it in thalweg.Rule"
                    if callable(rule)
                    else "pass one such as thalweg.rules.adam()"
                )
                raise TypeError(f"rule must be a Rule, not {rule!r:.60}: {hint}")
            settings, problem.rule = iterative.read_signals(check, "{}", rule.settings, tables)
            graph, memory = reading.read_rule(rule, size, type(step) is list, settings)
            scheme = scheme._replace(rule=graph, memory=memory, settings=settings)
        if schedule is not None:
            scheme = scheme._replace(schedule=_read_schedule(check, schedule, tables))
        problem.scheme, problem.measures = iterative.read_watchers(
            check, scheme, size is None, names, until, escape, measures
        )
        return problem

    def layout(self) -> Scheme:
        return self.scheme or Scheme(self.f.variables, tuple(map(Signal, self.f.parameters)))

    def recurrence(self) -> Recurrence:
        kept, key = self.f.recurrences, (self.scheme, type(self.step) is list)
        if (found := kept.get(key)) is None:
            if len(kept) >= 8:
                kept.clear()
            found = kept[key] = build(self.layout(), self.f, key[1])
        return found

    def fields(self) -> Mapping[str, type[np.generic]]:
        return _FIELDS | self.measured() if self.scheme else _FIELDS

    def held(self) -> list[Any]:
        if self.scheme is None:
            return self.parameters
        samples = self.samples()
        return [samples[name] for name in self.f.parameters]

    def is_streamed(self) -> bool:
        """Whether the function changes from one iteration to the next."""
        streams = reading.entries(s for s in self.layout().parameters if s.kind != "number")
        return not set(streams).isdisjoint(self.f.parameters)

    def originals(self) -> Sequence[Original]:
        return self.f.originals

    def history(self, iterations: checks.Integers, table: Floats) -> History:
        recurrence = self.recurrence()
        columns = [*np.ascontiguousarray(table.T)]
        columns += np.hstack(self.inputs(recurrence))[len(columns) :, None].tolist()
        for stack, (_, place, _) in zip(self.stacks(), recurrence.roles.tables, strict=True):
            columns += [*np.ascontiguousarray(stack[0, table[:, place].astype(np.intp)].T)]
        # The objective draws its own noise.
        columns += [[0.0]] * (recurrence.tape.inputs - len(columns))
        outputs = recurrence.objective_program.evaluate(list(map(np.asarray, columns)), len(table))
        return self.table(iterations, table, outputs)

    def table(self, iterations: checks.Integers, states: Floats, outputs: Floats) -> History:
        """The history, given the objective's outputs at each recorded state."""
        columns = self.positions(iterations, states)
        gradient = outputs[:, 1:].reshape(columns["x"].shape)
        return History(columns | {"value": outputs[:, 0], "gradient": gradient})

    def result(
        self, fields: Fields, history: History | None, in_python: bool = False
    ) -> "DescentRun":
        own = fields["value"], fields["gradient_norm"], in_python
        return DescentRun(*self.ending(fields, history), *own)

    def derive(self, name: str, sources: Fields, *, python: bool) -> NDArray[Any]:
        converged = np.asarray(sources["status"] == Status.CONVERGED)
        kinds = np.full(converged.shape, Kind.NONE, np.int8)
        if converged.any() and not self.is_streamed():
            x = np.asarray(sources["x"])[converged].reshape(-1, len(self.f.variables))
            fixed = [np.broadcast_to(p, converged.shape)[converged] for p in self.held()]
            kinds[converged] = self.f.kinds(np.column_stack([x, *fixed]), python=python)
        return kinds

    def advice(self, run: "DescentRun") -> str:
        return descent_advice(run, self)


def _read_step(check: Any, step: Any, size: int | None, variables: tuple[str, ...]) -> Any:
    is_axis = isinstance(step, Axis)
    if (
        size is None
        or type(step) is float
        or not (
            step.values.ndim > 1
            if is_axis
            else hasattr(step, "__len__") and getattr(step, "shape", None) != ()
        )
    ):
        return check.magnitude("step", step)
    parts, count = iterative.read_point(check, "step", step, variables)
    if count != size:
        raise ValueError(
            f"step has {count} numbers, but start has {size}: give one, or one for each variable."
            " To try many, use thalweg.sweep with thalweg.over"
        )
    for part in parts:
        checks.positive("step", part.values if isinstance(part, Axis) else part)
    return parts


def _read_schedule(check: Any, schedule: Any, tables: list[Any]) -> Any:
    if isinstance(schedule, str) or callable(schedule) or hasattr(schedule, "free_symbols"):
        return reading.read_schedule(schedule)
    rows = schedule if isinstance(schedule, Stream) else Stream("rows", schedule)
    (signal,), _ = iterative.read_signals(check, "{}", {"schedule": rows}, tables)
    if signal.kind != "rows" or signal.shape:
        raise ValueError("schedule must be a formula, a callable or a flat sequence of numbers")
    return signal


register(descend, Descent)


@dataclass(frozen=True, eq=False, repr=False)
class DescentRun(IterativeRun):
    """How a descent ended.

    Attributes
    ----------
    x
        The last point: a float for a scalar `start`, and otherwise an array.
    value, gradient_norm
        The function, and the Euclidean norm of its gradient, at `x`.
    iterations
        The steps made, the one that passed the test included.
    status
        How the run ended.
    period
        The iterations in one turn of a cycle; 0 for any other status.
    history
        The columns `iteration`, `x`, `value` and `gradient`, if asked for.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.descend("x^2", start=8, step=0.25, max_iterations=2)
    >>> run.x, run.value, run.status.name
    (2.0, 4.0, 'EXHAUSTED')
    """

    _problem: Descent
    value: float
    gradient_norm: float
    _in_python: bool

    @cached_property
    def kind(self) -> Kind:
        """What kind of critical point a converged run reached; `Kind.NONE` for any other run."""
        return Kind(self._problem.derive("kind", vars(self), python=self._in_python).item())

    @property
    def function(self) -> Function:
        """The function descended, of the `variables` and the `parameters`."""
        return self._problem.f.function

    @property
    def step(self) -> Any:
        """The step size, or an array of one for each variable."""
        step = self._problem.step
        return np.hstack(step) if type(step) is list else float(step)

    def __repr__(self) -> str:
        # A large Hessian takes too long to find unasked.
        known = "kind" in vars(self) or self._problem.f.is_small
        kind = {"kind": self.kind.name.lower()} if known and self.kind is not Kind.NONE else {}
        lines = {"x": self.x, "value": self.value, "gradient_norm": self.gradient_norm}
        return self._summary("Descent", **lines, **kind, **self._measures)
