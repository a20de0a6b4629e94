"""What `descend` and `iterate` share: their arguments, and running them as a recurrence."""

import keyword
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from thalweg._algorithms.problem import Fields, Path, Problem, Recording, Target
from thalweg._arguments import checks, columns, windows
from thalweg._arguments.axis import Axis
from thalweg._base.errors import MAX_VARIABLES
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import STATUSES, Status
from thalweg._graph.graph import inputs_read
from thalweg._graph.names import are_coordinates
from thalweg._recurrence import reading
from thalweg._recurrence.parts import Measure, Stream
from thalweg._recurrence.recurrence import Recurrence
from thalweg._recurrence.scheme import Gauge, Scheme, Signal
from thalweg._results.history import History, spacing
from thalweg._results.result import Result
from thalweg._sources.tracing import Original

#: Compared by identity, to tell a budget that the caller left alone from one that they chose.
DEFAULT_BUDGET = 1_000_000
ENDING: dict[str, type[np.generic]] = {
    "iterations": np.int64,
    "status": np.int8,
    "period": np.int64,
}
_ARGUMENTS = {"step", "tol", "max_iterations", "seed", "dataset", "schedule"}
#: What a run, a sweep or a store already has under these names would hide a measure.
_TAKEN = {
    *_ARGUMENTS, *ENDING, "x", "value", "gradient_norm", "kind", "coordinate", "history",
    "measures", "function", "variables", "parameters", "start", "algorithm", "dims", "shape",
    "coords", "fields", "replay", "save", "to_pandas", "to_xarray", "basins", "best", "arguments",
    "rerun",
}  # fmt: skip


@dataclass(slots=True)
class Iterative(Problem):
    VECTOR: ClassVar = ("x", "coordinate")
    CHECKED_FIELDS: ClassVar = ("x",)
    DATA_SETS: ClassVar = ("tables",)
    FIRST_RECORDED: ClassVar = 0

    start: list[Any]
    #: Whether the start is a bare number.
    scalar: bool
    tol: Any
    max_iterations: Any
    #: A number for each parameter, or None for a stream. The rows of all streams are in `tables`.
    parameters: list[Any]
    tables: list[Any]
    #: The burn-in of each.
    measures: list[Any]
    seed: Any
    #: None for a plain descent.
    scheme: Scheme | None

    def layout(self) -> Scheme:
        """The scheme, even of a plain descent."""
        assert self.scheme
        return self.scheme

    def recurrence(self) -> Recurrence:
        raise NotImplementedError

    @property
    def seed_halves(self) -> list[Any]:
        return [1.0 * (self.seed >> 32), 1.0 * (self.seed & 0xFFFFFFFF)]

    @property
    def burn_ins(self) -> list[Any]:
        return [1.0 * after for after in self.measures]

    @property
    def data_sets(self) -> list[Any]:
        """For each table, the number of each run's data set."""
        pairs = zip(self.tables, self._tabled(), strict=True)
        stacks = [table.shape[: -1 - len(signal.shape)] for table, signal in pairs]
        return [np.arange(float(math.prod(s))).reshape(s) if s else 0.0 for s in stacks]

    def _tabled(self) -> list[Signal]:
        return [signal for signal in self.layout().signals if signal.kind == "rows"]

    def inputs(self, recurrence: Recurrence) -> list[Any]:
        """The first state and the fixed inputs, in parts."""
        inputs: list[Any] = []
        for source in recurrence.sources:
            if type(source) is not tuple:
                inputs.append(source)
            elif type(value := getattr(self, source[0])) is list:
                inputs += value[source[1]]
            else:
                inputs.append(value)
        return inputs

    def stacks(self) -> list[checks.Floats]:
        """Each table as data sets of flat rows."""
        if not self.tables:
            return []
        pairs = zip(self.tables, self._tabled(), strict=True)
        return [table.reshape(-1, signal.rows, signal.size) for table, signal in pairs]

    def solve(
        self, budgets: Any, target: Target | None = None, recording: Recording | None = None
    ) -> Fields:
        recurrence = self.recurrence()
        inputs = self.inputs(recurrence)
        tables = list(map(windows.lines, self.stacks()))
        return recurrence.core.run(inputs, tables, budgets, target, recording)  # type: ignore[no-any-return]

    def budget(self) -> Any:
        return self.max_iterations

    def measured(self) -> dict[str, type[np.generic]]:
        return {gauge.name: np.float64 for gauge in self.scheme.gauges} if self.scheme else {}

    def vector_shape(self) -> tuple[int, ...]:
        return () if self.scalar else (len(self.layout().variables),)

    def vector_labels(self) -> tuple[str, ...] | None:
        return None if self.scalar else self.layout().variables

    def axis_name(self, argument: str, path: Path) -> str:
        if not path or argument == "tables":
            return "dataset" if path else argument
        scheme, (part,), parts = self.layout(), path, getattr(self, argument)
        if argument in ("start", "step"):
            # One axis may stand in several places, as a step for each layer of a network does.
            same = [type(p) is Axis and p.values is parts[part].values for p in parts]
            first = same.index(True) if argument == "step" else part
            whole = self.scalar or parts[part].values.ndim > 1
            return argument if whole else f"{argument}_{scheme.variables[first]}"
        if argument == "measures":
            return f"{scheme.gauges[part].name}_after"
        taken, prefix = {*self.reserved_names(), *_ARGUMENTS}, "parameter"
        if argument == "rule":
            taken, prefix = taken.union(signal.name for signal in scheme.parameters), "rule"
        name = (scheme.settings if argument == "rule" else scheme.parameters)[part].name
        return (
            f"{prefix}_{name}" if name in taken or name.split("_")[0] in ("start", "step") else name
        )

    def record_width(self) -> int:
        return len(self.recurrence().outputs.update)

    def positions(self, iterations: checks.Integers, states: checks.Floats) -> dict[str, Any]:
        """The first columns of a history."""
        x = np.ascontiguousarray(states[:, : len(self.layout().variables)])
        return {"iteration": iterations, "x": x.reshape(len(x), *self.vector_shape())}

    def samples(self) -> dict[str, Any]:
        """A value for each entry of each parameter. A stream gives one that it could have."""
        tables = iter(self.stacks())
        found: dict[str, Any] = {}
        for signal, value in zip(self.layout().parameters, self.parameters, strict=True):
            values = (
                [value]
                if value is not None
                else [0.75 + 0.25 * (signal.kind == "count")] * signal.size
            )
            values = next(tables)[0, 0].tolist() if signal.kind == "rows" else values
            found.update(zip(signal.entries, values, strict=True))
        return found

    def held(self) -> list[Any]:
        """A value for each input of the function or the map, after the variables."""
        return list(self.samples().values())

    def originals(self) -> Sequence[Original]:
        raise NotImplementedError

    def is_traced(self) -> bool:
        return bool(self.originals())

    def check(self, fields: Fields, *, python: bool = False) -> None:
        for original in self.originals():
            original.check(self._ends(fields), python)

    def check_runs(self, runs: Sequence[tuple[Self, Fields]], *, python: bool) -> None:
        # Many cells share their start, or their end.
        points = {tuple(x): x for problem, fields in runs for x in problem._ends(fields)}
        for original in self.originals():
            original.check(list(points.values()), python)

    def _ends(self, fields: Fields) -> list[list[float]]:
        """The inputs of the function or the map at the start, and at the end if `fields` has it."""
        first, held = self.start[0], self.held()
        start = first.ravel().tolist() if type(first) is np.ndarray else self.start
        if (end := fields.get("x")) is None:
            return [start + held]
        return [start + held, ([end] if type(end) is float else end.ravel().tolist()) + held]

    def ending(
        self, fields: Fields, history: History | None
    ) -> tuple[Any, int, Status, int, History | None, dict[str, float], Any]:
        """The values that every `IterativeRun` begins with."""
        x = float(fields["x"][0]) if self.scalar else checks.frozen(np.array(fields["x"]))
        status, measures = STATUSES[fields["status"]], self.measured()
        found = {name: fields[name] for name in measures} if measures else {}
        return x, fields["iterations"], status, fields["period"], history, found, self


@dataclass(frozen=True, eq=False, repr=False)
class IterativeRun(Result):
    x: Any
    iterations: int
    status: Status
    period: int
    history: History | None
    _measures: dict[str, float]
    _problem: Any

    @property
    def measures(self) -> dict[str, float]:
        """Each measure, by its name. It is an attribute of that name too."""
        return dict(self._measures)

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("_measures", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._measures[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._measures]

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the coordinates of `x`."""
        return self._problem.layout().variables  # type: ignore[no-any-return]

    @property
    def parameters(self) -> dict[str, float]:
        """The parameters that were held fixed, which leaves out the streams."""
        pairs = zip(self._problem.layout().parameters, self._problem.parameters, strict=True)
        return {signal.name: value for signal, value in pairs if value is not None}

    @property
    def start(self) -> Any:
        """The first point, in the form of `x`."""
        parts = self._problem.start
        return parts[0] if self._problem.scalar else np.hstack(parts)

    @standard_floats
    def rerun(self, *, start: Any = None, step: Any = None, history: bool | int = False) -> Any:
        """The same run from another start, or with another step, of the same form. It never warns.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.descend("x^2", 8, 0.25, max_iterations=2).rerun(start=4).x
        1.0
        """
        problem = self._problem
        for name, value in (("start", start), ("step", step)):
            if value is None:
                continue
            if not hasattr(self, name):
                raise TypeError(f"only a descent has a {name}")
            parts, size = read_point(checks, name, value, self.variables)
            if (shape := np.shape(getattr(self, name))) != (() if size is None else (size,)):
                raise ValueError(f"{name} must have the shape {shape}, as this run's has")
            if name == "step":
                checks.positive(name, parts)
            problem = replace(problem, **{name: parts if name == "start" or shape else parts[0]})
        return problem.run(spacing(history))


def read_point(
    check: Any, name: str, point: Any, variables: tuple[str, ...] = ()
) -> tuple[list[Any], int | None]:
    """A point's parts and size. If it has labels, they are matched to these `variables`."""
    if type(point) is not np.ndarray and variables and not are_coordinates(variables):
        if getattr(point, "source", None) is None:
            point = columns.point(name, point, variables)
        else:
            point = replace(
                point, values=np.asarray(columns.arrange(point.source, variables, name))
            )
    return check.point(name, list(point.values()) if type(point) is dict else point)  # type: ignore[no-any-return]


def read_parameters(
    check: Any, parameters: Any, tables: list[Any]
) -> tuple[tuple[Signal, ...], list[Any]]:
    if parameters is None:
        return (), []
    if not isinstance(parameters, Mapping) or not all(type(name) is str for name in parameters):
        raise TypeError('parameters must map names to numbers, such as {"a": 1.0}')
    signals, numbers = read_signals(check, "parameters[{!r}]", parameters, tables)
    # Features and targets of unequal lengths would drift apart. A single row goes with any other.
    lengths = {signal.rows: signal.name for signal in signals if signal.rows > 1}
    if len(lengths) > 1:
        (fewest, short), (most, long) = min(lengths.items()), max(lengths.items())
        raise ValueError(
            f"the rows of parameters are read together, but {long!r:.60} has {most:,} and"
            f" {short!r:.60} has {fewest:,}. If their periods are meant to differ, repeat each"
            " to a common length"
        )
    return signals, numbers


def read_signals(
    check: Any, label: str, values: Mapping[str, Any], tables: list[Any]
) -> tuple[tuple[Signal, ...], list[Any]]:
    """The signals, and the number of each that is one. Rows are added to `tables`."""
    signals, numbers = [], []
    for name, value in values.items():
        what, signal = label.format(name), Signal(name)
        numbers.append(None if isinstance(value, Stream) else check.number(what, value))
        if isinstance(value, Stream) and value.kind == "rows":
            table, (rows, *shape) = _read_rows(check, what, value.source)
            signal = Signal(name, "rows", tuple(shape), rows)
            tables.append(table)
        elif isinstance(value, Stream):
            size = () if value.source is None else np.atleast_1d(value.source).tolist()
            signal = Signal(name, value.kind, tuple(checks.count("size", n, least=1) for n in size))
        if signal.size > MAX_VARIABLES:
            raise ValueError(
                f"{what} has {signal.size:,} numbers at a time; the limit is {MAX_VARIABLES:,}"
            )
        signals.append(signal)
    return tuple(signals), numbers


def _read_rows(check: Any, what: str, source: Any) -> tuple[Any, tuple[int, ...]]:
    is_axis = isinstance(source, Axis) and check is not checks
    table = checks.finite_rows(what, source.values if is_axis else source, stacked=is_axis)
    if table.ndim <= is_axis or table.size == 0:
        raise ValueError(f"{what} must have at least one row, not shape {table.shape}")
    return Axis(table, source.name) if is_axis else table, table.shape[is_axis:]


def read_watchers(
    check: Any,
    scheme: Scheme,
    scalar: bool,
    used: tuple[str, ...],
    until: Any,
    escape: Any,
    measures: Any,
) -> tuple[Scheme, list[Any]]:
    """The scheme with its stops and measures, and the burn-ins. `used` are the parameters' entries
    that the function or the map has."""
    scope = reading.Scope(scheme.variables, scalar, scheme.parameters, scheme.update is None)
    stops = [
        None if s is None else scope.read(s, role)
        for role, s in (("until", until), ("escape", escape))
    ]
    if not isinstance(measures := {} if measures is None else measures, Mapping):
        raise TypeError('measures must map names to measures, as {"low": measures.min("x")} does')
    gauges: list[Gauge] = []
    burn_ins = []
    for name, measure in measures.items():
        role = f"measures[{name!r:.60}]"
        _check_name(name, [gauge.name for gauge in gauges])
        if not isinstance(measure, Measure):
            raise TypeError(f"{role} must come from thalweg.measures, not be {measure!r:.60}")
        burn_ins.append(after := check.count(f"{role}'s after", measure.after))
        quantity = None if measure.kind == "lyapunov" else scope.read(measure.quantity, role)
        gauges.append(Gauge(name, measure.kind, quantity, type(after) is not int or after > 0))

    graphs = [graph for graph in (*stops, *(gauge.quantity for gauge in gauges)) if graph]
    read = {*used, *(scope.names[at] for graph in graphs for at in inputs_read(graph))}
    for signal in scheme.parameters:
        if read.isdisjoint(signal.entries):
            hint = f" (a formula calls its entries {signal.entries[0]} and so on)" * bool(
                signal.shape
            )
            raise ValueError(f"parameters has {signal.name!r:.60}, but nothing uses it{hint}")
    return scheme._replace(until=stops[0], escape=stops[1], gauges=tuple(gauges)), burn_ins


def _check_name(name: Any, others: list[str]) -> None:
    if (
        not (isinstance(name, str) and name.isidentifier())
        or name[0] == "_"
        or keyword.iskeyword(name)
    ):
        raise ValueError(f"a measure's name must be a word such as mean_loss, not {name!r:.60}")
    # Each is also a folder in a store, and some file systems ignore case.
    if name.casefold() in {*_TAKEN, *map(str.casefold, others)}:
        raise ValueError(f"a measure cannot be named {name!r}, which the result already uses")
