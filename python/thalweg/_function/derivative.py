"""Reverse-mode derivatives, written into the graph that they are taken of.

An adjoint is a `Term`. Its constant factor is carried apart, so that signs and coefficients are
settled here and not on every evaluation. Its guard is the condition under which `where`, `min`
and `max` read the node at all: a branch that is not taken adds nothing, even if it is NaN.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thalweg._function.elementary import ELEMENTARY
from thalweg._function.formula import rule
from thalweg._function.graph import Builder, Graph, is_moderate, operands

#: The slope along each operand, as a formula in the operands `a` and `b` and the result `y`.
SLOPES = {
    "abs": ("sign(a)",),
    "sqrt": ("0.5/y",),
    **{name: function.slopes for name, function in ELEMENTARY.items()},
}


class Term(NamedTuple):
    """`factor * node` where `guard` holds, and 0 elsewhere. `None` is 1, or always."""

    factor: float = 1.0
    node: int | None = None
    guard: int | None = None


def with_gradient(graph: Graph, order: Sequence[int], moving: int) -> Graph:
    """The value of `graph`, then its partials along the first `moving` of the new inputs.

    Input `i` of `graph` becomes input `order[i]`.
    """
    if list(order) == sorted(order):
        builder, (value,) = Builder.resuming(graph), graph.outputs
    else:
        builder = Builder(graph.inputs)
        (value,) = builder.inline(graph, order)
    slopes = partials(builder, [(value, Term())], range(moving))
    return builder.finish(range(graph.inputs), [value, *slopes])


def partials(
    builder: Builder, seeds: Sequence[tuple[int, Term]], inputs: Sequence[int]
) -> list[int]:
    """The partials along `inputs` of the sum of the seed nodes, each weighted by its term."""
    chain = ChainRule(builder)
    moves, operations = set(inputs), []
    for position, node in enumerate(builder.nodes):
        if read := operands(node):
            operations.append(position)
            if not moves.isdisjoint(read):
                moves.add(position)
    terms: dict[int, list[Term]] = {}
    for position, term in seeds:
        terms.setdefault(position, []).append(term)
    for position in reversed(operations):
        if position in terms:
            adjoint = chain.total(terms.pop(position))
            if adjoint.factor:
                for operand, term in chain.pull_back(position, adjoint, moves):
                    if operand in moves:
                        terms.setdefault(operand, []).append(term)
    return [chain.guarded(chain.total(terms.get(position, []))) for position in inputs]


class ChainRule:
    """The arithmetic of terms, and the chain rule for each operation."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.apply = builder.apply
        #: For each guard: the guard that it narrows, the condition, and the side taken.
        self._branches: dict[int | None, tuple[int | None, int, bool]] = {}

    def pull_back(self, y: int, g: Term, moves: set[int]) -> Iterator[tuple[int, Term]]:
        """The term that the adjoint `g` of node `y` gives to each of its operands."""
        op, *args = self.builder.nodes[y]
        a, b = args[0], args[-1]
        if op in ("add", "sub"):
            yield b, g if op == "add" else self.scaled(g, -1.0)
            yield a, g
        elif op == "neg":
            yield a, self.scaled(g, -1.0)
        elif op == "mul":
            for operand, other in ((b, a), (a, b)):
                if operand in moves:
                    yield operand, self.times(g, other)
        elif op == "div":
            yield from self._quotient(y, a, b, g, a in moves)
        elif op == "pow" and b in self.builder.values:
            yield a, self._power(a, self.builder.values[b], g)
        elif op in ("where", "min", "max"):
            if op != "where":
                args = [self.apply("le", a, b) if op == "min" else self.apply("le", b, a), a, b]
            yield args[2], self._branch(g, args[0], False)
            yield args[1], self._branch(g, args[0], True)
        elif op == "pow" and self.builder.values.get(a, 0.0) > 0:
            yield b, self.times(self.times(g, y), self.apply("log", a))
        elif op in SLOPES:
            for operand, text in zip(args, SLOPES[op], strict=True):
                if operand in moves:
                    (slope,) = self.builder.inline(rule(text, "aby"), (a, b, y))
                    kind, *parts = self.builder.nodes[slope]
                    if kind == "div":
                        yield operand, self.over(self.times(g, parts[0]), parts[1])
                    else:
                        yield operand, self.times(g, slope)

    def _quotient(self, y: int, a: int, b: int, g: Term, both: bool) -> Iterator[tuple[int, Term]]:
        nodes, values = self.builder.nodes, self.builder.values
        if values.get(a) == 1 and nodes[b][0] == "add":
            for one, other in (nodes[b][1:], nodes[b][:0:-1]):
                if values.get(one) == 1 and nodes[other][0] == "exp":
                    # A sigmoid written out. The general rule gives 0 * inf once exp overflows.
                    slope = self.times(self.times(g, y), self.apply("sub", one, y))
                    yield nodes[other][1], self.scaled(slope, -1.0)
                    return
        share = self.over(g, b)
        if b not in values:
            # Division is slow, so one that the numerator needs anyway serves twice.
            alone = share.node is not None and g.node is None and not both
            through = self.over(self.times(g, y), b) if alone else self.times(share, y)
            yield b, self.scaled(through, -1.0)
        yield a, share

    def _power(self, base: int, exponent: float, g: Term) -> Term:
        g = self.scaled(g, exponent)
        if exponent in (0, 1):
            return g
        lower = self.builder.const(exponent - 1)
        if exponent == 0.5:
            return self.over(g, self.apply("pow", base, self.builder.const(0.5)))
        return self.times(g, base if exponent == 2 else self.apply("pow", base, lower))

    def _branch(self, g: Term, condition: int, side: bool) -> Term:
        guard = condition if side else self.apply("not", condition)
        if g.guard is not None:
            guard = self.apply("and", g.guard, guard)
        self._branches[guard] = g.guard, condition, side
        return g._replace(guard=guard)

    def scaled(self, g: Term, factor: float) -> Term:
        if g.node is None or abs(g.factor) == 1 or not factor or is_moderate(g.factor * factor):
            return Term(g.factor * factor if factor else 0.0, g.node, g.guard)
        return Term(factor, self.value(g), g.guard)

    def times(self, g: Term, node: int) -> Term:
        values = self.builder.values
        if node in values:
            return self.scaled(g, values[node])
        op, *args = self.builder.nodes[node]
        if op == "neg":
            g, node = self.scaled(g, -1.0), args[0]
        elif op == "mul" and args[0] in values and is_moderate(g.factor * values[args[0]]):
            g, node = self.scaled(g, values[args[0]]), args[1]
        if not is_moderate(g.factor):
            g = Term(1.0, self.value(g), g.guard)
        return Term(g.factor, node if g.node is None else self.apply("mul", g.node, node), g.guard)

    def over(self, g: Term, node: int) -> Term:
        if is_moderate(self.builder.values.get(node, 0.0)):
            return self.scaled(g, 1 / self.builder.values[node])
        if g.node == node:
            return g._replace(node=None)
        if g.node is None or not is_moderate(g.factor):
            size = self.value(g._replace(factor=abs(g.factor)))
            return Term(-1.0 if g.factor < 0 else 1.0, self.apply("div", size, node), g.guard)
        return g._replace(node=self.apply("div", g.node, node))

    def value(self, g: Term) -> int:
        """The node for `g`, leaving its guard aside."""
        if g.node is None or not g.factor:
            return self.builder.const(g.factor)
        if abs(g.factor) == 1:
            return g.node if g.factor == 1 else self.apply("neg", g.node)
        return self.apply("mul", self.builder.const(g.factor), g.node)

    def guarded(self, g: Term) -> int:
        if g.guard is None or not g.factor:
            return self.value(g)
        condition, yes, no = g.guard, self.value(g), self.builder.const(0.0)
        if self.builder.nodes[condition][0] == "not":
            condition, yes, no = self.builder.nodes[condition][1], no, yes
        return self.apply("where", condition, yes, no)

    def total(self, terms: list[Term]) -> Term:
        """The sum of `terms`, which arrived last first."""
        if len(terms) == 1:
            return terms[0]
        groups: dict[int | None, list[Term]] = {}
        for term in reversed(terms):
            if term.factor:
                groups.setdefault(term.guard, []).append(term)
        # Where both sides of a branch are present, they join under the guard above them.
        sides: dict[tuple[int | None, int, bool], int | None] = {}
        queue = list(groups)
        for guard in queue:
            if guard in self._branches and guard in groups:
                above, condition, side = branch = self._branches[guard]
                other = sides.get((above, condition, not side), guard)
                sides[branch] = guard
                if other != guard and other in groups:
                    pair = [self.value(self._sum(groups.pop(key))) for key in (guard, other)]
                    joined = self.apply("where", condition, *(pair if side else pair[::-1]))
                    groups.setdefault(above, []).append(Term(1.0, joined, above))
                    queue.append(above)
        sums = [self._sum(group) for group in groups.values()]
        if len(sums) == 1:
            return sums[0]
        either = None
        if None not in groups:
            for guard in groups:
                assert guard is not None
                either = guard if either is None else self.apply("or", either, guard)
        parts = [g if g.guard is None else Term(1.0, self.guarded(g)) for g in sums]
        return self._sum(parts)._replace(guard=either)

    def _sum(self, terms: list[Term]) -> Term:
        """The sum of terms under one guard."""
        factors: dict[int | None, float] = {}
        for term in terms:
            factors[term.node] = factors.get(term.node, 0.0) + term.factor
        parts = [Term(factor, node) for node, factor in factors.items() if factor]
        if not parts:
            return Term(0.0)
        # Starting from a term that needs no negation saves one.
        first = next((g for g in parts if g.factor != -1 or g.node is None), parts[0])
        parts.remove(first)
        if not parts:
            return first._replace(guard=terms[0].guard)
        shared = None not in factors and all(abs(g.factor) == abs(first.factor) for g in parts)
        common = first.factor if shared and is_moderate(first.factor) else 1.0
        total = self.value(Term(first.factor / common, first.node))
        for g in parts:
            factor = g.factor / common
            size = self.value(Term(abs(factor), g.node))
            total = self.apply("sub" if factor < 0 else "add", total, size)
        return Term(common, total, terms[0].guard)
