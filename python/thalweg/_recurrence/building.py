"""Joins a scheme, and for a descent its objective, into a recurrence.

Each part adds slots and operations only if the scheme has it, so plain descent is just
`x - step * gradient(x)`.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from thalweg._base.cached import cached_property
from thalweg._function import Objective
from thalweg._graph.graph import Graph, inputs_read
from thalweg._graph.lowering import lower_part
from thalweg._recurrence import gauges
from thalweg._recurrence.draft import Draft, Source
from thalweg._recurrence.recurrence import SMALL_STEP, UNTIL, Outputs, Recurrence, Roles
from thalweg._recurrence.scheme import ENDLESS, Scheme, Signal
from thalweg._tape.assembler import Assembler


def build(scheme: Scheme, f: Objective | None, steps_differ: bool) -> Recurrence:
    return _Building(scheme, f, steps_differ).finish()


class _Building:
    def __init__(self, scheme: Scheme, f: Objective | None, steps_differ: bool) -> None:
        # The objective at the present point is most of a descent, so the draft starts as that.
        draft = Draft.resuming(f.rough) if f else Draft()
        self.scheme, self.f, self.draft, size = scheme, f, draft, len(scheme.variables)
        self.x = draft.inputs(draft.position, _all("start"), size, range(size) if f else ())
        #: The objective's own input for each of its parameters, and its outputs for some inputs.
        self.own = {name: at for at, name in enumerate(f.parameters if f else (), size)}
        self.copies = {tuple(range(f.rough.inputs)): list(f.rough.outputs)} if f else {}
        self.memory = [draft.input(draft.memory, first) for first in scheme.memory]
        self.tol = draft.input(draft.fixed, _all("tol"))
        self.start = draft.inputs(draft.fixed, _all("start"), size)
        steps = draft.inputs(draft.fixed, _all("step") if f else 1.0, size if steps_differ else 1)
        self.steps = steps if steps_differ else steps * size
        #: For each length of table, the slot with the row last read.
        self.places: dict[int, int] = {}
        self.tables: list[list[int]] = []
        #: Each random signal, and the label that its numbers depend on.
        self.noises: list[tuple[Signal, str]] = []
        self.drawn: list[int] = []
        self.burn_ins: list[int] = []
        self.readings: dict[int, int] = {}
        #: Each signal's entries in the iteration being made, and in the last that was.
        self.now: list[list[int]] = []
        self.last: list[list[int]] = []
        for group, signals in (
            ("parameters", scheme.parameters),
            ("rule", scheme.signals[len(scheme.parameters) :]),
        ):
            for number, signal in enumerate(signals):
                self._add_signal(group, number, signal)
        self.parameters = self._entries(self.now)

    @cached_property
    def count(self) -> int:
        draft = self.draft
        slot = draft.input(draft.watchers, 0.0)
        draft.next[slot], self.readings[slot] = draft.apply("add", slot, draft.const(1.0)), slot
        return slot

    @cached_property
    def seed(self) -> list[int]:
        return self.draft.inputs(self.draft.fixed, _all("seed_halves"), 2)

    def _add_signal(self, group: str, number: int, signal: Signal) -> None:
        draft = self.draft
        is_own = group == "parameters" and all(name in self.own for name in signal.entries)
        own = [self.own[name] for name in signal.entries] if is_own else []
        if signal.kind == "number":
            now = last = draft.inputs(draft.fixed, _one(group, number), 1, own)
        elif signal.kind == "count":
            now, last = [self._iteration], [self.count]
        elif signal.kind == "rows":
            data_set = draft.input(draft.fixed, _one("data_sets", len(self.tables)))
            self.tables.append([signal.size, self._place(signal.rows), data_set])
            now = last = draft.inputs(draft.streamed, None, signal.size, own)
        else:
            label = signal.name if group == "parameters" else f"rule.{signal.name}"
            self.noises.append((signal, label))
            now = draft.inputs(draft.noise, None, signal.size, own)
            keys = [self.count, *self.seed]
            last = draft.supply(
                signal.size, lambda word: _noise().last(signal, label, [*map(word, keys)])
            )
            self.drawn += last
        self.now.append(now)
        self.last.append(last)

    def _place(self, rows: int) -> int:
        draft = self.draft
        if rows not in self.places:
            slot = self.places[rows] = draft.input(draft.memory, rows - 1.0)
            goes_on = draft.apply("lt", slot, draft.const(rows - 1.0))
            draft.next[slot] = draft.where(goes_on, draft.apply("add", slot, draft.const(1.0)), 0.0)
        return self.places[rows]

    def _entries(self, values: list[list[int]]) -> dict[str, int]:
        pairs = zip(self.scheme.parameters, values, strict=False)
        return {
            name: node for s, nodes in pairs for name, node in zip(s.entries, nodes, strict=True)
        }

    def _objective(self, x: Sequence[int], parameters: dict[str, int]) -> list[int]:
        draft = self.draft
        if self.f:
            inputs = (*x, *(parameters[name] for name in self.f.parameters))
            if inputs not in self.copies:
                self.copies[inputs] = draft.inline(self.f.rough, inputs)
            return self.copies[inputs]
        assert self.scheme.update
        image = draft.inline(self.scheme.update, [*x, *parameters.values()])
        size = draft.fold("max", [draft.apply("abs", part) for part in x])
        return [size, *draft.each("sub", x, image)]

    def _reads(self, graphs: Sequence[Graph | None], kinds: Sequence[str]) -> bool:
        """Whether the function or the map, or one of these graphs, reads such a parameter."""
        scheme = self.scheme
        entries = [(name, s.kind) for s in scheme.parameters for name in s.entries]
        wanted = {at for at, (_, kind) in enumerate(entries, len(self.x)) if kind in kinds}
        if not wanted:
            return False
        if self.f and any(kind in kinds and name in self.f.parameters for name, kind in entries):
            return True
        return any(wanted & inputs_read(graph) for graph in (scheme.update, *graphs) if graph)

    @cached_property
    def watching(self) -> list[Graph | None]:
        scheme = self.scheme
        return [scheme.until, scheme.escape, *(gauge.quantity for gauge in scheme.gauges)]

    def _watches(self, offset: int) -> bool:
        """Whether anything asks for the value (0), or the gradient's norm (1)."""
        return any(
            graph.inputs - 2 + offset in inputs_read(graph) for graph in self.watching if graph
        )

    @cached_property
    def carried_gradient(self) -> list[int]:
        """Where each new point needs the objective anyway, its gradient is kept for the step."""
        draft, scheme = self.draft, self.scheme
        wanted = self._watches(0) or self._watches(1)
        if (
            not wanted
            or self._reads([], ("rows", *ENDLESS))
            or any(g.quantity is None for g in scheme.gauges)
        ):
            return []
        slots = draft.inputs(draft.memory, 0.0, len(self.x))
        draft.first |= zip(slots, self._objective(self.x, self.parameters)[1:], strict=True)
        return slots

    def _gradient(self, x: list[int]) -> list[int]:
        return (x == self.x and self.carried_gradient) or self._objective(x, self.parameters)[1:]

    def _descend(self, steps: list[int]) -> tuple[list[int], list[int]]:
        """The next position and memory, and the first gradient that the rule asked for."""
        draft, rule, size = self.draft, self.scheme.rule, len(self.x)
        if rule is None:
            gradient = self._gradient(self.x)
            return draft.each("sub", self.x, draft.each("mul", steps, gradient)), gradient
        own = self.now[len(self.scheme.parameters) :][: len(self.scheme.settings)]
        known = [*self.x, *self.memory, *steps, *(node for nodes in own for node in nodes)]
        first, state = len(known), size + len(self.memory)
        while True:
            # The point of each gradient depends only on those before it.
            outputs = draft.inline(rule, known + [draft.const(0.0)] * (rule.inputs - len(known)))
            if len(known) == rule.inputs:
                return outputs[:state], known[first:][:size] or self._gradient(self.x)
            known += self._gradient(outputs[state + len(known) - first :][:size])

    def _update(self) -> list[int]:
        """Sets the next position and memory. Gives the conditions for a step to count as small."""
        draft, scheme, apply = self.draft, self.scheme, self.draft.apply
        if scheme.update:
            new = draft.inline(scheme.update, [*self.x, *self.parameters.values()])
            draft.next |= zip(self.x, new, strict=True)
            return []
        steps, conditions = self.steps, []
        if schedule := scheme.schedule:
            is_table = isinstance(schedule, Signal)
            (factor,) = (
                self.now[-1]
                if isinstance(schedule, Signal)
                else draft.inline(schedule, [self._iteration])
            )
            steps = [apply("mul", step, factor) for step in steps]
            # A warm-up may begin at zero.
            conditions += [] if is_table else [apply("ne", factor, draft.const(0.0))]
        new, gradient = self._descend(steps)
        draft.next |= zip(self.x + self.memory, new, strict=True)
        if self.memory and not self.places:
            # At a turning point x stands still, but the gradient would move it.
            conditions += map(self._is_small, draft.each("mul", steps, gradient))
        return conditions

    @property
    def _iteration(self) -> int:
        count = self.count
        return self.draft.next[count]

    def _is_small(self, move: int) -> int:
        return self.draft.apply("le", self.draft.apply("abs", move), self.tol)

    def _small_step(self, conditions: list[int]) -> int:
        """Whether the run has settled: in this iteration or, with tables, over a whole turn."""
        draft, apply, old = self.draft, self.draft.apply, self.x
        new = [draft.next[slot] for slot in old]
        if self.places:
            ends = [
                apply("eq", draft.next[slot], draft.const(n - 1.0))
                for n, slot in self.places.items()
            ]
            turned, old = (
                draft.fold("and", ends),
                draft.inputs(draft.memory, _all("start"), len(new)),
            )
            draft.next |= {
                slot: draft.where(turned, x, slot) for slot, x in zip(old, new, strict=True)
            }
            conditions = [*conditions, turned]
        small = draft.fold("and", [*conditions, *map(self._is_small, draft.each("sub", new, old))])
        if self.places and self.memory:
            # One still turn could be a turning point.
            was_small = draft.input(draft.memory, 0.0)
            draft.next[was_small] = draft.where(turned, small, was_small)
            small = apply("and", small, was_small)
        return small

    def _scope(self) -> list[int]:
        """What conditions and quantities see, after the iteration."""
        draft, new = self.draft, [self.draft.next[slot] for slot in self.x]
        value = norm = draft.const(0.0)
        if self._watches(0) or self._watches(1):
            value, *gradient = self._objective(new, self.parameters)
            draft.next |= zip(self.carried_gradient, gradient, strict=False)
            alone = draft.apply("abs", gradient[0])
            norm = draft.apply("sqrt", draft.squares(gradient)) if gradient[1:] else alone
        return [*new, *self.parameters.values(), value, norm]

    def _stop(self, scope: list[int], small: int | None) -> int | None:
        """The slot that ends a run, unless the core's own tests are enough."""
        draft, scheme = self.draft, self.scheme
        # The core looks at the position once in a block. That misses nothing of `x + something`,
        # which is never finite again, or of a copy of another variable.
        position, loose = set(self.x), []
        for slot in self.x:
            node = draft.nodes[new := draft.next[slot]]
            if new not in position and not (node[0] in ("add", "sub") and slot in node):
                loose.append(new)
        if not (loose or scheme.until or scheme.escape or small is not None):
            return None
        code = draft.const(0.0) if small is None else draft.where(small, SMALL_STEP, 0.0)
        for condition, flag in ((scheme.until, UNTIL), (scheme.escape, math.nan)):
            if condition:
                code = draft.where(draft.inline(condition, scope)[0], flag, code)
        poisons = draft.each("sub", loose, loose)
        slot = draft.input(draft.watchers, 0.0)
        codes = [] if code in draft.values and loose else [code]
        draft.next[slot] = draft.apply("add", slot, draft.fold("add", [*poisons, *codes]))
        return slot

    def _measures(self, scope: list[int]) -> list[int]:
        draft, fields = self.draft, []
        for number, gauge in enumerate(self.scheme.gauges):
            span = gauges.Span(None, self.count)
            if gauge.has_burn_in:
                self.burn_ins.append(after := draft.input(draft.fixed, _one("burn_ins", number)))
                length = draft.apply("max", draft.apply("sub", self.count, after), draft.const(0.0))
                span = gauges.Span(draft.apply("le", after, self.count), length)
            if gauge.quantity is None:
                built = gauges.lyapunov(draft, self.x + self.memory, span)
            else:
                (quantity,) = draft.inline(gauge.quantity, scope)
                built = gauges.gather(draft, gauge.kind, quantity, span)
            fields.append(built.field)
            self.readings |= built.readings
        return fields

    def finish(self) -> Recurrence:
        draft, scheme = self.draft, self.scheme
        conditions = self._update()
        settles = not self._reads(self.watching, ENDLESS)
        step_test = settles and not conditions and not self.places
        small = self._small_step(conditions) if settles and not step_test else None
        scope = self._scope()
        stop, fields = self._stop(scope, small), self._measures(scope)
        objective = self._objective(self.x, self._entries(self.last))

        state = draft.position + draft.memory + draft.watchers
        inputs = state + draft.fixed + draft.streamed + draft.noise
        at = {node: number for number, node in enumerate(inputs)}
        groups = [
            [draft.next[slot] for slot in state],
            objective,
            [draft.first.get(slot, slot) for slot in state if draft.first],
            fields and [*fields, *self.readings.values()],
            self.drawn,
        ]
        assembler = Assembler(len(inputs))
        words = [
            word
            for supplier in draft.suppliers
            for word in supplier(lambda node: assembler.numbered(at[node]))
        ]
        given = at | {node: word.number for node, word in zip(draft.supplied, words, strict=True)}
        tape = lower_part(draft.nodes, assembler, given, [n for group in groups for n in group])
        edges = pairwise([0, *accumulate(map(len, groups))])
        endless = isinstance(scheme.schedule, Graph) or any(
            s.kind in ENDLESS for s in scheme.signals
        )
        roles = Roles(
            variables=len(self.x),
            memory=len(draft.memory),
            step_test=step_test,
            stop=None if stop is None else at[stop],
            turn=min(math.lcm(*self.places), 2**63),
            repeats=not endless,
            conservative=self.f is not None,
            tabulated=self._reads([], ("rows",)),
            tol=at[self.tol],
            start=at[self.start[0]],
            steps=[at[step] for step in self.steps],
            accumulators=[at[slot] for slot in self.readings],
            burn_ins=[at[after] for after in self.burn_ins],
            measures=[gauge.name for gauge in scheme.gauges],
            tables=[[width, at[place], at[data_set]] for width, place, data_set in self.tables],
            keys=[at[key] for key in (self.count, *self.seed)] if self.noises else [],
        )
        outputs = Outputs(*(tape.outputs[first:last] for first, last in edges))
        sources = [source for group in draft.sources for source in group]
        noise = _noise().coming(self.noises) if self.noises else None
        return Recurrence(tape, outputs, roles, sources, noise)


def _noise() -> Any:
    from thalweg._recurrence import noise  # With hashlib, it takes milliseconds to import.

    return noise


def _all(name: str) -> Source:
    return name, slice(None)


def _one(name: str, index: int) -> Source:
    return name, slice(index, index + 1)
