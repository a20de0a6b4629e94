"""Traces a user's update, rule, schedule, conditions and quantities into graphs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from thalweg._arguments import checks
from thalweg._base.cache import Cache
from thalweg._base.errors import FormulaError, TraceError
from thalweg._function import Function
from thalweg._function.function import is_sympy
from thalweg._function.objectives import Arrays, formula, misfit, places_of, record_point
from thalweg._graph import loops, names
from thalweg._graph.graph import Builder, Graph
from thalweg._recurrence.parts import Rule
from thalweg._recurrence.scheme import Signal
from thalweg._sources.purity import fingerprint
from thalweg._sources.tracing import (
    Block,
    Layout,
    Original,
    Place,
    layout,
    record,
    signature,
)

# Sizes are in nodes.
_OVER: Cache[Graph] = Cache(count=64, size=100_000)
_RULES: Cache[tuple[Graph, tuple[float, ...]]] = Cache(count=16, size=200_000)
#: What a descent's conditions and quantities may name, besides its variables and parameters.
DESCENT_NAMES = ("value", "gradient_norm")


def _traced(f: Any, arguments: Layout, outputs: int, role: str) -> Graph:
    return record(f, arguments, outputs, role).program().graph


def is_code(source: Any) -> bool:
    return callable(source) and not isinstance(source, Function) and not is_sympy(source)


def entries(signals: Iterable[Signal]) -> tuple[str, ...]:
    return tuple([entry for signal in signals for entry in signal.entries])


def arrays(signals: Iterable[Signal]) -> Arrays:
    return tuple([(signal.name, signal.shape) for signal in signals if signal.shape])


def known_to(source: Any, signals: tuple[Signal, ...]) -> tuple[tuple[str, ...], Arrays]:
    """The entries of those parameters that a function names, and the arrays that it takes whole."""
    if is_code(source):
        arguments = signature(source)
        known = [s for s in signals if s.name in arguments.required + arguments.optional]
        return entries(known), arrays(known)
    variables = _function(source, entries(signals)).variables
    return tuple([entry for entry in entries(signals) if entry in variables]), ()


def _function(source: Any, parameters: tuple[str, ...]) -> Function:
    """A source that is not a callable."""
    return formula(source, parameters) if isinstance(source, str) else Function(source)


def _over(graph: Graph, own: tuple[str, ...], scope: tuple[str, ...], role: str) -> Graph:
    """A graph of its `own` names as one of all the names in `scope`."""
    if own == scope:
        return graph
    if found := _OVER.get(key := (graph, own, scope)):
        return found
    places = {name: at for at, name in reversed(list(enumerate(scope)))}
    if unknown := [name for name in own if name not in places]:
        raise _unknown(role, unknown[0], scope)
    builder = Builder(len(scope))
    found = builder.finish(range(len(scope)), builder.inline(graph, map(places.__getitem__, own)))
    return _OVER.put(key, found, loops.size(found.nodes))


def _unknown(role: str, name: str, known: Iterable[str]) -> ValueError:
    found = names.listing(tuple([name for name in known if name]))
    return ValueError(f"{role} names {name!r:.60}, but can use only the {found}")


def _formula(source: Any, scope: tuple[str, ...], role: str) -> Graph:
    try:
        function = _function(source, scope)
    except FormulaError as error:
        error.args = (f"{role}: {error}",)
        raise
    except TypeError:
        raise TypeError(f"{role} must be a formula or a callable, not {source!r:.60}") from None
    return _over(function._graph, function.variables, scope, role)


def read_update(
    update: Any, size: int | None, signals: tuple[Signal, ...]
) -> tuple[tuple[str, ...], Graph, tuple[Original, ...]]:
    """The variables of a map, its graph of them and the parameters, and the callable to check."""
    parameters, count = entries(signals), size or 1
    if is_code(update):
        known, whole = known_to(update, signals)
        own, recording = record_point(update, size, known, whole, None, count, "update")
        variables, program = names.checked(own[:count]), recording.program()
        inputs = variables + parameters
        places = [*range(count), *(inputs.index(name) for name in known)]
        originals = tuple(original.within(places) for original in recording.originals(program))
        return variables, _over(program.graph, own, inputs, "update"), originals
    if not isinstance(update, Mapping):
        if isinstance(update, list | tuple):
            raise TypeError('update must name each formula\'s variable, as in {"x": "y", "y": "x"}')
        free = [name for name in _function(update, parameters).variables if name not in parameters]
        if len(free) > 1:
            raise ValueError(
                f"update is one formula, but has {names.listing(tuple(free))}: give a formula for"
                ' each, as in {"x": "y", "y": "x"}, or hold some fixed with parameters='
            )
        update = {(free or ["x"])[0]: update}
    variables = names.checked(update)
    if len(variables) != count:
        raise misfit("start", size, variables, "update")
    scope = Scope(variables, size is None, signals, descends=False)
    builder = Builder(len(scope.names))
    outputs = [
        builder.inline(scope.read(part, f"update[{name!r}]"), range(len(scope.names)))[0]
        for name, part in update.items()
    ]
    return variables, builder.finish(range(count + len(parameters)), outputs), ()


class Scope:
    """The names that a condition or a quantity may use."""

    def __init__(
        self, variables: tuple[str, ...], scalar: bool, signals: tuple[Signal, ...], descends: bool
    ) -> None:
        self.names = (
            *names.checked(variables + entries(signals)),
            *(DESCENT_NAMES if descends else ("", "")),
        )
        self._variables, self._scalar, self._signals = variables, scalar, signals

    @property
    def places(self) -> dict[str, Place]:
        """The inputs that each argument of a callable gets."""
        variables, signals = self._variables, self._signals
        own: dict[str, Place] = {name: at for at, name in reversed(list(enumerate(self.names)))}
        # A callable may take the point whole, as `x` or under the name that the function gave it.
        stem = variables[0][:-1] if names.are_coordinates(variables) else "x"
        point: Place = 0 if self._scalar else range(len(variables))
        parameters = places_of(entries(signals), arrays(signals), len(variables))
        return {"x": point, stem: point} | own | parameters

    def read(self, source: Any, role: str) -> Graph:
        if not is_code(source):
            return _formula(source, self.names, role)
        arguments, places = signature(source), self.places
        if unknown := [name for name in arguments.required if name not in places]:
            raise _unknown(role, unknown[0], places)
        wanted = [name for name in arguments.required + arguments.optional if name in places]
        given = {name: places[name] for name in wanted}
        return _traced(source, layout(len(self.names), arguments, given), 1, role)


def read_schedule(source: Any) -> Graph:
    """A formula or a callable of the iteration, whatever it calls that."""
    if is_code(source):
        return _traced(source, Layout(1, [0], {}), 1, "schedule")
    function = _function(source, ())
    if len(function.variables) > 1:
        found = names.listing(function.variables)
        raise ValueError(f"schedule must be a function of the iteration alone, but has {found}")
    return _over(function._graph, function.variables, function.variables or ("i",), "schedule")


def read_rule(
    rule: Rule, size: int | None, steps_differ: bool, settings: tuple[Signal, ...]
) -> tuple[Graph, tuple[float, ...]]:
    """A scheme's `rule` and first `memory`."""
    pure, memory = fingerprint(rule.update), tuple(rule.memory.values())
    if pure is None or not all(type(first) in (float, int) for first in memory):
        return _trace_rule(rule, size, steps_differ, settings)
    if not (found := _RULES.get(key := (pure, memory, size, steps_differ, settings))):
        found = _trace_rule(rule, size, steps_differ, settings)
        _RULES.put(key, found, len(found[0].nodes))
    return found


def _trace_rule(
    rule: Rule, size: int | None, steps_differ: bool, settings: tuple[Signal, ...]
) -> tuple[Graph, tuple[float, ...]]:
    point = () if size is None else (size,)
    step = point if steps_differ else ()
    memory, calls = _rehearse(rule, point, step, settings)
    shapes = [point, *(value.shape for value in memory), point, *(s.shape for s in settings)]
    places: list[Place] = []
    inputs = 0
    for shape in [*shapes, *[point] * calls]:
        places.append(Block(inputs, shape) if shape else inputs)
        inputs += math.prod(shape)

    def flat(x: Any, *others: Any) -> list[Any]:
        held, (steps, *rest) = others[: len(memory)], others[len(memory) :]
        given, answers = dict(zip(rule.settings, rest, strict=False)), rest[len(settings) :]
        asked: list[Any] = []

        def gradient(at: Any) -> Any:
            if len(asked) == calls:
                raise TraceError("it must call gradient equally often on every path")
            asked.append(at)
            return answers[len(asked) - 1]

        result = rule.update(x, gradient, steps[0] if point != step else steps, *held, **given)
        parts = [*(result if memory else [result]), *asked, *[x] * (calls - len(asked))]
        wanted = [*shapes[: 1 + len(memory)], *[point] * calls]
        cells = [np.asarray(part, object) for part in parts]
        return [
            cell for pair in zip(cells, wanted, strict=True) for cell in np.broadcast_to(*pair).flat
        ]

    outputs = sum(value.size for value in memory) + (1 + calls) * math.prod(point)
    graph = _traced(flat, Layout(inputs, places, {}), outputs, "the rule")
    return graph, tuple([cell for value in memory for cell in value.ravel().tolist()])


@np.errstate(all="ignore")
def _rehearse(
    rule: Rule, point: tuple[int, ...], step: tuple[int, ...], settings: tuple[Signal, ...]
) -> tuple[list[checks.Floats], int]:
    """Run a rule on numbers, to learn the shapes that its memory takes and how often it asks."""
    memory = [checks.finite(f"the rule's {name}", first) for name, first in rule.memory.items()]
    given = {signal.name: np.full(signal.shape, 0.5)[()] for signal in settings}
    asked: list[Any] = []

    def gradient(at: Any) -> Any:
        if np.shape(at) != point:
            raise ValueError(f"it asks for the gradient at shape {np.shape(at)}, but x has {point}")
        asked.append(at)
        return np.ones(point)[()]

    for _ in range(len(memory) + 2):
        asked.clear()
        held = [value.copy()[()] for value in memory]
        try:
            result = rule.update(np.ones(point)[()], gradient, np.ones(step)[()], *held, **given)
        except Exception as error:
            raise TraceError(f"cannot trace the rule: it raised {error!r:.300}") from error
        count = len(result) if isinstance(result, tuple) else 1
        if count != 1 + len(memory) or (isinstance(result, tuple) and not memory):
            wanted = ", ".join(["x", *rule.memory])
            raise ValueError(
                f"the rule must return {wanted}, but returns {count} value{'s' * (count != 1)}"
            )
        x, *new = map(np.shape, result if memory else [result])
        if x != point:
            raise ValueError(f"the rule returns an x of shape {x}, but start has shape {point}")
        grown = [_grown(*each) for each in zip(rule.memory, memory, new, strict=True)]
        if [value.shape for value in grown] == [value.shape for value in memory]:
            return memory, len(asked)
        memory = grown
    raise ValueError("the rule's memory must keep its shape, but grows with each iteration")


def _grown(name: str, first: checks.Floats, shape: tuple[int, ...]) -> checks.Floats:
    """The first value of some memory, spread to the shape that the rule returns for it."""
    try:
        return np.broadcast_to(first, np.broadcast_shapes(first.shape, shape))
    except ValueError:
        message = f"the rule returns a {name} of shape {shape}, but was given one of {first.shape}"
        raise ValueError(message) from None
