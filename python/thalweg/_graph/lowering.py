"""Turn a graph into a tape of primitive operations, keeping its arithmetic exactly."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Self

from thalweg._graph import loops
from thalweg._graph.graph import CONDITIONS, Builder, Graph, Node, depth_first, marks, whole_power
from thalweg._tape.assembler import Assembler, Word
from thalweg._tape.elementary import ELEMENTARY
from thalweg._tape.tape import Loop, Op, Tape


def _divide(a: Word, b: Word) -> Word:
    value = b.value or 0.0
    exact = abs(math.frexp(value)[0]) == 0.5 and 1e-300 < abs(value) < 1e300
    return a * (1.0 / value) if exact else a / b


def _power(base: Word, exponent: Word) -> Word:
    value = exponent.value
    if value == 0.5:
        return base.sqrt()
    if value is None or not value.is_integer():
        return ELEMENTARY["pow"].expand(base, exponent)
    if value == 0:
        return base.tape.word(1.0)
    power = whole_power(base, abs(int(value)), operator.mul)
    return power if value > 0 else 1.0 / power


def _extreme(bound: Callable[[Word, Word], Word]) -> Callable[[Word, Word], Word]:
    """`min` or `max` as NumPy has them: a NaN on either side is the result."""

    def extreme(a: Word, b: Word) -> Word:
        if b.value is not None and not math.isnan(b.value):
            return bound(a, b)
        return b.differs(b).select(b, bound(a, b))

    return extreme


_RULES: dict[str, Callable[..., Word]] = {
    **{name: function.expand for name, function in ELEMENTARY.items()},
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "pow": _power,
    "neg": operator.neg,
    "abs": abs,
    "sign": lambda a: (a > 0.0).select(1.0, (a < 0.0).select(-1.0, abs(a))),
    "sqrt": Word.sqrt,
    "floor": Word.floor,
    "min": _extreme(Word.at_most),
    "max": _extreme(Word.at_least),
    "lt": operator.lt,
    "le": operator.le,
    "eq": Word.equals,
    "ne": Word.differs,
    "and": operator.and_,
    "or": operator.or_,
    "not": lambda a: a ^ a.tape.word(0.0).equals(0.0),
}
_PLAIN = {"add": Op.ADD.value, "sub": Op.SUB.value, "mul": Op.MUL.value}


def rarely(builder: Builder, condition: int, yes: int, no: int) -> int:
    """A `where` whose `yes` is computed only if some run needs it.

    The mark is a double negation, which means nothing to any other reader of graphs.
    """
    return builder.apply("where", builder.apply("not", builder.apply("not", condition)), yes, no)


def lower(graph: Graph) -> Tape:
    tape = Assembler(graph.inputs)
    order = range(graph.inputs, len(graph.nodes))
    return _Lowering(graph.nodes, tape, enumerate(tape.inputs)).whole(order, graph.outputs)


def lower_part(
    nodes: Sequence[Node], tape: Assembler, given: Mapping[int, Word], outputs: Sequence[int]
) -> Tape:
    """Finish `tape` with what the `outputs` need, where some nodes are `given` as its words."""
    order = depth_first(nodes, outputs, marks(len(nodes), given))
    return _Lowering(nodes, tape, given.items()).whole(order, outputs)


class _Lowering:
    def __init__(
        self, nodes: Sequence[Node], tape: Assembler, given: Iterable[tuple[int, Word]]
    ) -> None:
        self._nodes, self._tape = nodes, tape
        #: The number of the word for each node. A constant gets one when it is first read.
        self._numbers = {position: word.number for position, word in given}
        #: A condition is a mask, and becomes 1 or 0 only where it is used as a number.
        self._masks: dict[int, Word] = {}

    def whole(self, order: Sequence[int], outputs: Sequence[int]) -> Tape:
        nodes = self._nodes
        if not loops.has_sums(nodes):
            return self._write(order)._finish(outputs)
        varies, groups = loops.passes(nodes, order)
        for group in groups:
            if nodes[group[0]][0] == "sum":
                self._loop(group, varies)
            else:
                self._write(group)
        return self._finish(outputs)

    def _finish(self, outputs: Sequence[int]) -> Tape:
        return self._tape.finish(list(map(self._number, outputs)))

    def _loop(self, sums: list[int], varies: list[bool]) -> None:
        nodes = self._nodes
        terms = [nodes[total][1] for total in sums]
        order, tables, operands = loops.body(nodes, terms, varies)
        *starts, width = accumulate([table.shape[1] for table in tables], initial=0)
        tape, firsts = Assembler(width + len(operands)), dict(zip(tables, starts, strict=True))
        given = list(zip(operands, tape.inputs[width:], strict=True))
        for position in order:
            if len(node := nodes[position]) == 1:
                given.append((position, tape.inputs[firsts[node[0].data] + node[0].number]))
        body = _Lowering(nodes, tape, given)._write(order)._finish(terms)
        loop = Loop(body, loops.rows_of(nodes, sums[0]), tuple(tables))
        totals = self._tape.loop(loop, [self._number(at).number for at in operands])
        self._numbers.update(zip(sums, totals, strict=True))

    def _write(self, order: Iterable[int]) -> Self:
        nodes, numbers, row = self._nodes, self._numbers, self._tape.place
        for position in order:
            op = (node := nodes[position])[0]
            if op in _PLAIN and node[1] in numbers and node[2] in numbers:
                # Most of any graph comes this way, with no `Word` made for it.
                a, b = numbers[node[1]], numbers[node[2]]
                if a >= 0 or b >= 0:
                    numbers[position] = row((_PLAIN[op], a, b, 0))
                    continue
            if op in CONDITIONS:
                read = self._mask if op in ("and", "or", "not") else self._number
                self._masks[position] = _RULES[op](*map(read, node[1:]))
            elif op in _RULES:
                numbers[position] = _RULES[op](*map(self._number, node[1:])).number
            elif op == "where":
                numbers[position] = self._where(*node[1:]).number
        return self

    def _number(self, position: int) -> Word:
        if position in self._numbers:
            return self._tape.numbered(self._numbers[position])
        if position in self._masks:
            word = self._masks[position].select(1.0, 0.0)
        else:
            word = self._tape.word(float.fromhex(self._nodes[position][1]))
        self._numbers[position] = word.number
        return word

    def _mask(self, position: int) -> Word:
        return self._masks.get(position) or self._number(position).differs(0.0)

    def _where(self, condition: int, yes: int, no: int) -> Word:
        negations = 0
        while condition in self._masks and (node := self._nodes[condition])[0] == "not":
            condition, yes, no, negations = node[1], no, yes, negations + 1
        select = Op.RARE if negations == 2 else Op.SELECT
        return self._tape.emit(select, self._mask(condition), self._number(yes), self._number(no))
