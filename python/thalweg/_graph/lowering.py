"""Turn a graph into a tape of primitive operations, keeping its arithmetic exactly."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, count
from typing import Self

from thalweg._core import Walks
from thalweg._graph import loops
from thalweg._graph.graph import CONDITIONS, Builder, Graph, Node, whole_power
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
    given = {position: position for position in range(graph.inputs)}
    return lower_part(graph.nodes, Assembler(graph.inputs), given, graph.outputs)


def lower_part(
    nodes: Sequence[Node], tape: Assembler, given: Mapping[int, int], outputs: Sequence[int]
) -> Tape:
    """Finish `tape` with what the `outputs` need, where some nodes are `given` numbers in it."""
    walks, lowering = Walks(nodes), _Lowering(nodes, tape, given.items())
    for group in walks.passes(outputs, list(given)):
        if nodes[group[0]][0] == "sum":
            lowering.loop(group, walks)
        else:
            lowering.write(group)
    return lowering.finish(outputs)


class _Lowering:
    """Works with the numbers of values, and makes a `Word` only for a rule that needs one."""

    def __init__(
        self, nodes: Sequence[Node], tape: Assembler, given: Iterable[tuple[int, int]]
    ) -> None:
        self._nodes, self._tape = nodes, tape
        #: The number of the value for each node. A constant gets one when it is first read.
        self._numbers: list[int | None] = [None] * len(nodes)
        for position, number in given:
            self._numbers[position] = number
        #: A condition is a mask, and becomes 1 or 0 only where it is used as a number.
        self._masks: dict[int, Word] = {}

    def finish(self, outputs: Sequence[int]) -> Tape:
        return self._tape.tape_to(list(map(self._number, outputs)))

    def loop(self, sums: Sequence[int], walks: Walks) -> None:
        nodes = self._nodes
        terms = [nodes[total][1] for total in sums]
        body, found, operands = walks.body(terms)
        columns = {position: nodes[position][0] for position in found}
        tables = tuple(dict.fromkeys([column.data for column in columns.values()]))
        *starts, width = accumulate([table.shape[1] for table in tables], initial=0)
        firsts, given = dict(zip(tables, starts, strict=True)), list(zip(operands, count(width)))
        given += [(at, firsts[data] + number) for at, (data, number) in columns.items()]
        tape = _Lowering(nodes, Assembler(width + len(operands)), given).write(body).finish(terms)
        loop = Loop(tape, loops.rows_of(nodes, sums[0]), tables)
        totals = self._tape.loop(loop, list(map(self._number, operands)))
        for position, number in zip(sums, totals, strict=True):
            self._numbers[position] = number

    def write(self, order: Iterable[int]) -> Self:
        nodes, numbers, append = self._nodes, self._numbers, self._tape.append
        for position in order:
            op = (node := nodes[position])[0]
            if op in _PLAIN:
                a = numbers[node[1]] or self._number(node[1])
                b = numbers[node[2]] or self._number(node[2])
                if a != b and (a >= 0 or b >= 0):  # A power may have made this square already.
                    numbers[position] = append(_PLAIN[op], a, b)
                    continue
            if op == "where":
                numbers[position] = self._where(node[1], node[2], node[3])
            elif op in CONDITIONS:
                read = self._mask if op in ("and", "or", "not") else self._word
                self._masks[position] = _RULES[op](*map(read, node[1:]))
            elif op in _RULES:
                numbers[position] = _RULES[op](*map(self._word, node[1:])).number
        return self

    def _number(self, position: int) -> int:
        if (number := self._numbers[position]) is None:
            if position in self._masks:
                word = self._masks[position].select(1.0, 0.0)
            else:
                word = self._tape.word(float.fromhex(self._nodes[position][1]))
            number = self._numbers[position] = word.number
        return number

    def _word(self, position: int) -> Word:
        return self._tape.numbered(self._number(position))

    def _mask(self, position: int) -> Word:
        return self._masks.get(position) or self._word(position).differs(0.0)

    def _where(self, condition: int, yes: int, no: int) -> int:
        negations = 0
        while condition in self._masks and (node := self._nodes[condition])[0] == "not":
            condition, yes, no, negations = node[1], no, yes, negations + 1
        select, mask = Op.RARE if negations == 2 else Op.SELECT, self._mask(condition)
        return self._tape.append(select, mask.number, self._number(yes), self._number(no))
