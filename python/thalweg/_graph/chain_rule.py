"""The chain rule for each operation, and the arithmetic of adjoints.

An adjoint is a `Term`. Its constant factor is carried apart, so that signs and coefficients are
settled here and not on every evaluation. Its guard is the condition under which `where`, `min`
and `max` read the node at all: a branch that is not taken adds nothing, even if it is NaN.

A sum over rows is linear, but has no slope to multiply by. Going forward, its slope is the sum of 1
over the rows, and that `times` a node is the sum of the node. Going back, `propagate` gives each
row the adjoint of the sum.
"""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from thalweg._base.cached import cached_property
from thalweg._graph.formula import rule
from thalweg._graph.graph import Builder, is_moderate
from thalweg._graph.loops import any_of
from thalweg._graph.ranges import Ranges
from thalweg._tape.elementary import ELEMENTARY

#: The slope along each operand, as a formula in the operands `a` and `b` and the result `y`.
SLOPES = {
    "abs": ("sign(a)",),
    "sqrt": ("0.5/y",),
    **{name: function.slopes for name, function in ELEMENTARY.items()},
}


class Edge(NamedTuple):
    """The end of an operation's domain, where its value is finite and its slope need not be."""

    low: float
    high: float
    #: The condition for being there, as a formula like those of `SLOPES`.
    reached: str


EDGES = {
    **dict.fromkeys(("sqrt", "hypot"), Edge(0, math.inf, "y == 0")),
    **dict.fromkeys(("asin", "acos"), Edge(-1, 1, "abs(a) == 1")),
    "pow": Edge(0, math.inf, "a == -y"),
    "acosh": Edge(1, math.inf, "y == 0"),
}


@dataclass(slots=True)  # Frozen, or as a named tuple, it would take far longer to make.
class Term:
    """`factor * node` where `guard` holds, and 0 elsewhere. `None` is 1, or always."""

    factor: float = 1.0
    node: int | None = None
    guard: int | None = None


#: A term for each of some operands.
Terms = Iterable[tuple[int, Term]]


class ChainRule:
    """The arithmetic of terms, and the chain rule for each operation."""

    slopes = SLOPES

    def __init__(self, builder: Builder, *, edges: bool = True, zeros: bool = True) -> None:
        """Without the rules for `edges`, those for `zeros` in the data still apply."""
        self.builder = builder
        self.apply = builder.apply
        #: For each kink whose tie is settled, the condition for taking its first operand as it is.
        self.choices: dict[int, int] = {}
        self._ranges = Ranges(builder) if edges else None
        self._zeros = zeros and not edges
        #: For some nodes, the condition under which an edge makes their adjoint infinite or NaN.
        self._steep: dict[int, int] = {}
        #: For each guard: the guard that it narrows, the condition, and the side taken.
        self._branches: dict[int | None, tuple[int | None, int, bool]] = {}
        #: The slopes of sums, and their rows.
        self._sums: dict[int | None, int] = {}

    def propagate(self, y: int, g: Term, moves: set[int]) -> Terms:
        """As `pull_back`, for a whole pass from the output down.

        Below an edge, a slope of 0 wins over the infinite adjoint: `sqrt(t/a)` at t = 0 does not
        depend on `a`.
        """
        steep = self._steep.get(y)
        if (node := self.builder.nodes[y])[0] == "sum":
            if steep is not None:
                self._mark_steep(node[1], steep)
            return [(node[1], g)]
        if steep is None:
            return self.pull_back(y, g, moves)
        return self._below_edge(y, g, moves, steep)

    def _below_edge(self, y: int, g: Term, moves: set[int], steep: int) -> Terms:
        for (operand, term), (_, slope) in zip(
            self.pull_back(y, g, moves), self.pull_back(y, Term(), moves), strict=True
        ):
            if operand in moves:
                self._mark_steep(operand, steep)
                if slope.node is not None:
                    level = self.apply("eq", slope.node, self.zero)
                    term = self._unless(self.apply("and", steep, level), term)
                yield operand, term

    def pull_back(self, y: int, g: Term, moves: set[int]) -> Terms:
        """The term that the adjoint `g` of node `y` gives to each of its operands.

        It is 0 at an edge where the operand turns: `y` has a kink like that of `abs`, or a cusp.
        """
        op = (node := self.builder.nodes[y])[0]
        if op in ("add", "sub"):
            return (node[2], g if op == "add" else self.scaled(g, -1.0)), (node[1], g)
        if op == "mul":
            products = []
            for operand, other in ((node[2], node[1]), (node[1], node[2])):
                if operand in moves:
                    own = self._where_not_zero(other, g, moves)
                    products.append((operand, self.times(own, other)))
            return products
        terms = self._pull_back(y, g, moves)
        if op in EDGES and (edge := self.edge(y)):
            reached, turns = edge
            if turns:
                return ((operand, self._unless(reached, term)) for operand, term in terms)
            self._mark_steep(node[1], reached)
        return terms

    def edge(self, y: int) -> tuple[int, bool] | None:
        """The condition for being at the edge of `y`, if its operand can get there.

        With it comes whether the operand must turn there, as a sum of squares does at 0.
        """
        op, *args = self.builder.nodes[y]
        a, b, edge = args[0], args[-1], EDGES[op]
        exponent = self.builder.values.get(b, 0.5) if op == "pow" else 0.5
        if self._ranges is not None and 0 < exponent < 1:
            low, high = self._ranges[y if op == "hypot" else a]
            if low <= edge.low or high >= edge.high != math.inf:
                (reached,) = self.builder.inline(rule(edge.reached, "aby"), (a, b, y))
                return reached, edge.low <= low and high <= edge.high
        return None

    @property
    def is_steep(self) -> bool:
        """Whether it has met an edge that the operand can cross."""
        return bool(self._steep)

    def _mark_steep(self, node: int, condition: int) -> None:
        if self.builder.rows(condition) and not self.builder.rows(node):
            condition = any_of(self.builder, [condition])
        known = self._steep.setdefault(node, condition)
        if known != condition:
            self._steep[node] = self.apply("or", known, condition)

    def _unless(self, condition: int, g: Term) -> Term:
        node = self.builder.const(1.0) if g.node is None else g.node
        return Term(g.factor, self.apply("where", condition, self.zero, node), g.guard)

    def _pull_back(self, y: int, g: Term, moves: set[int]) -> Terms:
        node = self.builder.nodes[y]
        op, a, b = node[0], node[1], node[-1]
        if op == "neg":
            yield a, self.scaled(g, -1.0)
        elif op == "sum":
            slope = self.apply("sum", self.builder.const(1.0), b)
            self._sums[slope] = rows = int(self.builder.values[b])
            yield a, Term(g.factor, slope, g.guard) if g.node is None else self.summed(g, rows)
        elif op == "div":
            yield from self._quotient(y, a, b, self._where_not_zero(a, g, moves), a in moves)
        elif op == "pow" and b in self.builder.values:
            yield from self._power(a, self.builder.values[b], g)
        elif op == "where":
            yield b, self._branch(g, a, False)
            yield node[2], self._branch(g, a, True)
        elif (choice := self.choices.get(y)) is not None:
            yield b, self._branch(self.scaled(g, -1.0) if op == "abs" else g, choice, False)
            yield a, self._branch(g, choice, True)
        elif op in ("min", "max"):
            low, high = (a, b) if op == "min" else (b, a)
            half, whole = self.builder.const(0.5), self.builder.const(1.0)
            g = self.times(g, self.apply("where", self.apply("eq", a, b), half, whole))
            yield b, self._branch(g, self.apply("lt", low, high), False)
            yield a, self._branch(g, self.apply("le", low, high), True)
        elif (power := self._softplus(op, a)) is not None:
            yield self.builder.nodes[power][1], self.times(g, self.share(power))
        elif op == "pow" and self.builder.values.get(a, 0.0) > 0:
            yield b, self.times(self.times(g, y), self.apply("log", a))
        elif op in SLOPES:
            for operand, text in zip(node[1:], self.slopes[op], strict=True):
                if operand in moves:
                    (slope,) = self.builder.inline(rule(text, "aby"), (a, b, y))
                    kind, *parts = self.builder.nodes[slope]
                    if kind == "div":
                        yield operand, self.over(self.times(g, parts[0]), parts[1])
                    else:
                        yield operand, self.times(g, slope)

    def _where_not_zero(self, factor: int, g: Term, moves: set[int]) -> Term:
        """As a constant 0 does, a 0 in the data wins over the infinite slope at an edge."""
        if self._zeros and factor not in moves and self.builder.rows(factor) and self._has_edges:
            return self._branch(g, self.apply("ne", factor, self.zero), True)
        return g

    @cached_property
    def zero(self) -> int:
        return self.builder.const(0.0)

    @cached_property
    def _has_edges(self) -> bool:
        values = self.builder.values
        return any(
            node[0] in EDGES and not (node[0] == "pow" and values.get(node[2], 0.5).is_integer())
            for node in self.builder.nodes
        )

    def _exp_beside_one(self, node: int) -> int | None:
        """The node `exp(u)`, if `node` is 1 + exp(u). The general rules fail once it overflows."""
        nodes = self.builder.nodes
        if nodes[node][0] == "add":
            for one, other in (nodes[node][1:], nodes[node][:0:-1]):
                if self.builder.values.get(one) == 1 and nodes[other][0] == "exp":
                    return int(other)
        return None

    def _softplus(self, op: str, a: int) -> int | None:
        """The node `exp(u)`, if `op` of `a` is log(1 + exp(u))."""
        if op == "log1p" and self.builder.nodes[a][0] == "exp":
            return a
        return self._exp_beside_one(a) if op == "log" else None

    def share(self, power: int, inverse: int | None = None) -> int:
        """e/(1 + e) for the node e = exp(u), even if e is infinite. `inverse` is 1/(1 + e)."""
        capped = self.apply("min", power, self.builder.const(sys.float_info.max))
        if inverse is not None:
            return self.apply("mul", inverse, capped)
        return self.apply("div", capped, self.apply("add", self.builder.const(1.0), capped))

    def _quotient(self, y: int, a: int, b: int, g: Term, both: bool) -> Terms:
        values = self.builder.values
        if values.get(a) == 0:
            return
        if values.get(a) == 1 and (power := self._exp_beside_one(b)) is not None:
            # A sigmoid written out. The share is 1 - y, with its digits kept where y rounds to 1.
            slope = self.times(self.times(g, y), self.share(power, y))
            yield self.builder.nodes[power][1], self.scaled(slope, -1.0)
            return
        share = self.over(g, b)
        if b not in values:
            # Division is slow, so one that the numerator needs anyway serves twice.
            alone = share.node is not None and g.node is None and not both
            through = self.over(self.times(g, y), b) if alone else self.times(share, y)
            yield b, self.scaled(through, -1.0)
        yield a, share

    def _power(self, base: int, exponent: float, g: Term) -> Terms:
        op, *args = self.builder.nodes[base]
        if exponent == 2 and op == "sqrt":  # A squared norm is smooth, though the norm is not.
            yield args[0], g
            return
        g = self.scaled(g, exponent)
        if exponent == 2 and op == "hypot":
            yield from ((side, self.times(g, side)) for side in args)
        elif exponent in (0, 1):
            yield base, g
        elif exponent == 0.5:
            yield base, self.over(g, self.apply("pow", base, self.builder.const(0.5)))
        else:
            lower = self.builder.const(exponent - 1)
            yield base, self.times(g, base if exponent == 2 else self.apply("pow", base, lower))

    def _branch(self, g: Term, condition: int, side: bool) -> Term:
        guard = condition if side else self.apply("not", condition)
        if g.guard is not None:
            guard = self.apply("and", g.guard, guard)
        self._branches[guard] = g.guard, condition, side
        return Term(g.factor, g.node, guard)

    def scaled(self, g: Term, factor: float) -> Term:
        if g.node is None or abs(g.factor) == 1 or not factor or is_moderate(g.factor * factor):
            return Term(g.factor * factor if factor else 0.0, g.node, g.guard)
        return Term(factor, self.value(g), g.guard)

    def times(self, g: Term, node: int) -> Term:
        values = self.builder.values
        if node in values:
            return self.scaled(g, values[node])
        if g.node in self._sums:
            return self.summed(Term(g.factor, node, g.guard), self._sums[g.node])
        parts = self.builder.nodes[node]
        if parts[0] == "neg":
            g, node = self.scaled(g, -1.0), parts[1]
        elif parts[0] == "mul" and parts[1] in values and is_moderate(g.factor * values[parts[1]]):
            g, node = self.scaled(g, values[parts[1]]), parts[2]
        if not is_moderate(g.factor):
            g = Term(1.0, self.value(g), g.guard)
        product = node if g.node is None else self.builder.add(("mul", g.node, node))
        return Term(g.factor, product, g.guard)

    def summed(self, g: Term, rows: int) -> Term:
        """The sum of `g` over so many rows."""
        if g.guard is not None and self.builder.rows(g.guard):
            g = Term(g.factor, self.guarded(Term(1.0, g.node, g.guard)))
        if g.node is None or not g.factor:
            return self.scaled(g, float(rows))
        return Term(g.factor, self.builder.sum(g.node, rows), g.guard)

    def over(self, g: Term, node: int) -> Term:
        if is_moderate(self.builder.values.get(node, 0.0)):
            return self.scaled(g, 1 / self.builder.values[node])
        if g.node == node:
            return Term(g.factor, None, g.guard)
        if g.node is None or not is_moderate(g.factor):
            size = self._multiple(abs(g.factor), g.node)
            return Term(-1.0 if g.factor < 0 else 1.0, self.apply("div", size, node), g.guard)
        return Term(g.factor, self.apply("div", g.node, node), g.guard)

    def value(self, g: Term) -> int:
        """The node for `g`, leaving its guard aside."""
        return self._multiple(g.factor, g.node)

    def _multiple(self, factor: float, node: int | None) -> int:
        if node is None or not factor:
            return self.builder.const(factor)
        if abs(factor) == 1:
            return node if factor == 1 else self.apply("neg", node)
        return self.apply("mul", self.builder.const(factor), node)

    def guarded(self, g: Term) -> int:
        if g.guard is None or not g.factor:
            return self._multiple(g.factor, g.node)
        condition, yes, no = g.guard, self._multiple(g.factor, g.node), self.zero
        if self.builder.nodes[condition][0] == "not":
            condition, yes, no = self.builder.nodes[condition][1], no, yes
        return self.builder.add(("where", condition, yes, no))

    def total(self, terms: list[Term]) -> Term:
        """The sum of `terms`, which arrived last first."""
        if self._sums:  # The slope of a sum that nothing has multiplied is just a number.
            terms = [
                self.summed(Term(g.factor, None, g.guard), self._sums[g.node])
                if g.node in self._sums
                else g
                for g in terms
            ]
        if len(terms) == 1:
            return terms[0]
        groups: dict[int | None, list[Term]] = {}
        for term in reversed(terms):
            if term.factor:
                groups.setdefault(term.guard, []).append(term)
        if len(groups) == 1:
            return self._sum(*groups.values())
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
        whole = self._sum(parts)
        return Term(whole.factor, whole.node, either)

    def _sum(self, terms: list[Term]) -> Term:
        """The sum of terms under one guard."""
        if len(terms) == 1:
            return terms[0]
        factors: dict[int | None, float] = {}
        for g in terms:
            factors[g.node] = factors.get(g.node, 0.0) + g.factor
        parts = {node: factor for node, factor in factors.items() if factor}
        if not parts:
            return Term(0.0)
        # Starting from a term that needs no negation saves one.
        unsigned = (node for node in parts if parts[node] != -1 or node is None)
        first = next(unsigned, next(iter(parts)))
        lead, guard = parts.pop(first), terms[0].guard
        if not parts:
            return Term(lead, first, guard)
        shared = None not in factors and {*map(abs, parts.values())} == {abs(lead)}
        common = lead if shared and is_moderate(lead) else 1.0
        total = self._multiple(lead / common, first)
        for node, factor in parts.items():
            size = self._multiple(abs(factor / common), node)
            total = self.apply("sub" if factor / common < 0 else "add", total, size)
        return Term(common, total, guard)
