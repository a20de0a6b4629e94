"""Settle the ties of a graph as they fall out a little way from the point.

Where `min`, `max`, `abs` or a comparison is at a tie, no rule for that operation alone is right:
`max(max(x, 0), 0) + min(x, 0)` is `x` only if all three choose alike. So each tie goes the way that
its operands move along one fixed direction. The choices then describe a piece of the
function that really touches the point, and a smooth function has the gradient of any such piece.
"""

import math
from collections.abc import Collection, Mapping
from random import Random

from thalweg._base.cached import cached_property
from thalweg._graph.chain_rule import ChainRule, Term
from thalweg._graph.graph import CONDITIONS, Builder, dependents, operands

KINKS = frozenset({"abs", "min", "max"})
JUMPS = frozenset({"sign", "where", *CONDITIONS})
TIES = KINKS | JUMPS
#: Operations whose value or slope may not be finite at a finite point.
_SINGULAR = {"div", "pow", "sqrt", "cbrt", "log", "log2", "log10", "log1p", "xlogy"}
_SINGULAR |= {"asin", "acos", "atan2", "acosh", "atanh"}


def entangled(builder: Builder, moves: set[int]) -> set[int]:
    """The moving nodes whose ties depend on how others are settled.

    That leaves out a kink with no other above or below it, in a function that has no jumps.
    """
    nodes = builder.nodes
    ties = {position for position in moves if nodes[position][0] in TIES}
    if not ties or any(nodes[position][0] in JUMPS for position in ties):
        return ties
    over, under = dependents(nodes, ties, max(ties)), set[int]()
    for position in sorted(over, reverse=True):
        if position in ties or position in under:
            under.update(operands(nodes[position]))
    return {tie for tie in ties if tie in under or not over.isdisjoint(nodes[tie])}


def slanted(moving: int) -> dict[int, float]:
    """A direction that crosses every seam through a point: no simple sum of its parts cancels."""
    draw = Random(0).random
    return {position: 1 + draw() for position in range(moving)}


class Sides:
    """The graph of an `output` in a builder, with its `ties` settled on one side or the other.

    A kink has one value on both sides, so it stays, and the chain rule is told which way it goes.
    What lies above a jump is copied.
    """

    def __init__(
        self, chain: ChainRule, output: int, direction: Mapping[int, float], ties: Collection[int]
    ) -> None:
        self._chain, self._builder, self._apply = chain, chain.builder, chain.apply
        self._output, self._ties, self._zero = output, ties, chain.zero
        self._above = dependents(chain.builder.nodes, ties, output)
        self._rates = {position: Term(rate) for position, rate in direction.items()}

    def is_shared(self, position: int) -> bool:
        """Whether a node's value and slopes are the same on both sides."""
        return position <= self._output and position not in self._above

    def settle(self, side: float, *, spelled_out: bool = False) -> int:
        """The output just ahead of the point (`side` is 1), or just behind it (-1).

        This replaces the chain rule's `choices`, unless each kink is `spelled_out` as a `where`.
        """
        nodes, apply, self._chain.choices = self._builder.nodes, self._apply, {}
        self._rates = {at: rate for at, rate in self._rates.items() if self.is_shared(at)}
        new = list(range(self._output + 1))
        # Conditions with their inequalities as written, to fall back on.
        written: dict[int, int] = {}
        for position in sorted(self._above):
            op, *old = nodes[position]
            args = [new[operand] for operand in old]
            if position not in self._ties:
                if args != old:
                    new[position] = apply(op, *args)
            elif op in KINKS:
                new[position] = self._kink(op, args, side, spelled_out)
            elif op == "sign":
                new[position] = apply(op, *args)
                if (gap := self._gap(args[0], self._zero, side)).factor:
                    tied, at_zero = apply("eq", args[0], self._zero), self._chain.value(gap)
                    new[position] = self._where(tied, apply("sign", at_zero), new[position])
            elif op in ("lt", "le"):
                new[position] = self._order(op, args[0], args[1], side)
                written[position] = apply(op, *args)
            elif op in ("eq", "ne"):
                new[position] = self._equality(op, *args)
            elif op == "where":
                condition = self._truth(args[0])
                if written.get(old[0], condition) != condition:
                    risky = [
                        new[branch] if branch in self._singular else None for branch in old[1:]
                    ]
                    condition = self._unless_singular(condition, written[old[0]], *risky)
                new[position] = self._where(condition, *args[1:])
            else:
                truths = [self._truth(arg) for arg in args]
                new[position] = apply(op, *truths)
                written[position] = apply(op, *map(written.get, old, truths))
        return new[self._output]

    @cached_property
    def _singular(self) -> set[int]:
        nodes = self._builder.nodes
        return dependents(nodes, filter(self._may_be_singular, range(self._output)), self._output)

    def _may_be_singular(self, position: int) -> bool:
        node, values = self._builder.nodes[position], self._builder.values
        if position in values:
            return not math.isfinite(values[position])
        last = values.get(node[-1], 0.0) if node[0] in ("div", "pow") else 0.0
        harmless = last != 0 if node[0] == "div" else last >= 1 and last.is_integer()
        return node[0] in _SINGULAR and not harmless

    def _rate(self, root: int) -> Term:
        """The derivative of a node along the direction. It is a constant if the node is linear."""
        chain, rates, stack = self._chain, self._rates, [root]
        while stack:
            position = stack.pop()
            if position in rates:
                continue
            node = self._builder.nodes[position]
            read = () if node[0] in CONDITIONS else operands(node)
            if not all(map(rates.__contains__, read)):
                stack += position, *read
                continue
            parts = []
            if moves := {operand for operand in read if rates[operand].factor}:
                for operand, slope in chain.pull_back(position, Term(), moves):
                    part = chain.scaled(slope, (rate := rates[operand]).factor)
                    parts.append(part if rate.node is None else chain.times(part, rate.node))
            rate = chain.total(parts)
            rates[position] = rate if rate.guard is None else Term(1.0, chain.guarded(rate))
        return rates[root]

    def _gap(self, a: int, b: int, side: float) -> Term:
        """A number with the sign that `a - b` takes on leaving a tie."""
        if not self._rates or any(
            math.isinf(self._builder.values.get(node, 0.0)) for node in (a, b)
        ):
            return Term(0.0)
        gap = self._chain.total([self._rate(a), self._chain.scaled(self._rate(b), -1.0)])
        return Term(gap.factor and math.copysign(1, gap.factor * side), gap.node)

    def _is_negative(self, gap: Term) -> int:
        assert gap.node is not None
        op, *args = self._builder.nodes[gap.node]
        if op == "where":  # As past a kink in something linear, the sign may be a known condition.
            yes, no = (self._builder.values.get(arg, 0.0) * gap.factor for arg in args[1:])
            if yes * no < 0:
                return int(args[0]) if yes < 0 else self._apply("not", args[0])
        pair = (gap.node, self._zero) if gap.factor > 0 else (self._zero, gap.node)
        return self._apply("lt", *pair)

    def _order(self, op: str, a: int, b: int, side: float) -> int:
        """`a < b` or `a <= b`. A tie that the direction does not break stays as written."""
        apply, gap = self._apply, self._gap(a, b, side)
        if not gap.factor:
            return apply(op, a, b)
        if gap.node is None:
            return apply("le" if gap.factor < 0 else "lt", a, b)
        turns = self._is_negative(gap if op == "lt" else Term(-gap.factor, gap.node))
        turned = apply("and", apply("eq", a, b), turns)
        if op == "lt":
            return apply("or", apply(op, a, b), turned)
        return apply("and", apply(op, a, b), apply("not", turned))

    def _equality(self, op: str, a: int, b: int) -> int:
        """Operands that move apart are unequal: a value at one point says nothing of a slope."""
        apply, gap = self._apply, self._gap(a, b, 1.0)
        if not gap.factor:
            return apply(op, a, b)
        if gap.node is None:
            return self._builder.const(float(op == "ne"))
        parting = apply("lt", self._zero, apply("abs", gap.node))
        unequal = apply("or", apply("ne", a, b), parting)
        return unequal if op == "ne" else apply("not", unequal)

    def _truth(self, node: int) -> int:
        if node in self._builder.values or self._builder.nodes[node][0] in CONDITIONS:
            return node
        return self._equality("ne", node, self._zero)

    def _where(self, condition: int, yes: int, no: int) -> int:
        if condition in self._builder.values:
            return yes if self._builder.values[condition] else no
        return self._apply("where", condition, yes, no)

    def _kink(self, op: str, args: list[int], side: float, spelled_out: bool) -> int:
        low, high = (self._zero, *args) if op == "abs" else args if op == "min" else args[::-1]
        choice = self._order("le", low, high, side)
        if spelled_out:
            second = self._apply("neg", *args) if op == "abs" else args[1]
            return self._apply("where", choice, args[0], second)
        self._chain.choices[kink := self._apply(op, *args)] = choice
        return kink

    def _unless_singular(
        self, condition: int, written: int, yes: int | None, no: int | None
    ) -> int:
        """Keep `condition` from crossing to a branch whose value or slope is not finite."""
        apply = self._apply

        def finite(node: int) -> int:
            both = apply("add", node, self._chain.value(self._rate(node)))
            return apply("lt", apply("abs", both), self._builder.const(math.inf))

        if yes is not None:
            condition = apply("and", condition, apply("or", written, finite(yes)))
        if no is not None:
            condition = apply("or", condition, apply("and", written, apply("not", finite(no))))
        return condition
