"""Reverse-mode derivatives, written into the graph that they are taken of."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse
from operator import itemgetter

from thalweg._graph.chain_rule import EDGES, ChainRule, Term
from thalweg._graph.graph import Builder, Graph, dependents
from thalweg._graph.lowering import rarely
from thalweg._graph.seams import on_a_seam
from thalweg._graph.ties import TIES, Sides, entangled, slanted

#: Up to so many sums are differentiated one by one. More are likely to share most of their terms.
_FEW_SUMS = 4


def with_gradient(graph: Graph, order: Sequence[int], moving: int) -> Graph:
    """A rough graph of the value of `graph`, then its partials along the first `moving` inputs.

    Input `i` of `graph` becomes input `order[i]`. At a tie, the gradient is the mean of those on
    two opposite sides.
    """
    if list(order) == sorted(order):
        builder, (value,) = Builder.resuming(graph), graph.outputs
    else:
        builder = Builder(graph.inputs)
        (value,) = builder.inline(graph, order)
    careful, plain = ChainRule(builder), ChainRule(builder, edges=False, zeros=False)
    ties = entangled(builder, _moves(builder, moving, value)) if _has(graph, TIES) else set()
    if ties:
        slopes = _mean_partials(careful, Sides(careful, value, slanted(moving), ties), moving)
    else:
        slopes = partials(careful, [(value, Term())], moving)
    if ties or careful.is_steep:
        seams = on_a_seam(careful, value, _moves(builder, moving, value), ties, moving)
        unmoved = Sides(plain, value, {}, ties).settle(1.0)
        slopes = [
            usual if seam is None or usual == rare else rarely(builder, seam, rare, usual)
            for seam, rare, usual in zip(
                seams, slopes, partials(plain, [(unmoved, Term())], moving), strict=True
            )
        ]
    return Graph(graph.inputs, tuple(builder.nodes), (value, *slopes))


def right_partial(chain: ChainRule, function: Graph, variable: int) -> Graph:
    """One partial of the `function` in the builder of `chain`, with its ties settled to the right.

    One side is enough for a smooth function, and is far shorter to write than the mean of two.
    """
    builder, size, (value,) = chain.builder, function.inputs, function.outputs
    ties = entangled(builder, _moves(builder, size, value))
    value = Sides(chain, value, {variable: 1.0}, ties).settle(1.0)
    return builder.finish(range(size), [partials(chain, [(value, Term())], size)[variable]])


def gradient_of_a_piece(function: Graph, gradient: Graph) -> Graph:
    """`gradient` in a form that can be differentiated again, with its conditions held fixed.

    It is that of one piece at a tie. It has no special value at an edge, since the slope of such
    a value is 0, where NaN is the honest answer.
    """
    if not _has(function, TIES.union(EDGES)):
        return gradient
    builder, moving, (value,) = Builder.resuming(function), len(gradient.outputs), function.outputs
    chain = ChainRule(builder, edges=False)
    ties = {node for node in _moves(builder, moving, value) if builder.nodes[node][0] in TIES}
    value = Sides(chain, value, slanted(moving), ties).settle(1.0, spelled_out=True)
    return builder.finish(range(function.inputs), partials(chain, [(value, Term())], moving))


def partials(chain: ChainRule, seeds: Sequence[tuple[int, Term]], moving: int) -> list[int]:
    """The partials along the first `moving` inputs of the seeds' sum, each weighted by its term."""
    moves = _moves(chain.builder, moving, max([at for at, _ in seeds], default=0))
    order, nodes = sorted(moves)[moving:][::-1], chain.builder.nodes
    adjoints = _Adjoints(chain, moves, [nodes[at][0] for at in order].count("sum") <= _FEW_SUMS)
    for position, term in seeds:
        adjoints.terms[position].append(term)
    adjoints.spread(order)
    return [chain.guarded(adjoints.take(position)) for position in range(moving)]


def _mean_partials(chain: ChainRule, sides: Sides, moving: int) -> list[int]:
    """The mean of the partials on two sides, which go their own ways only as far as the ties."""
    settled = [(sides.settle(side), chain.choices) for side in (1.0, -1.0)]
    moves = _moves(chain.builder, moving, max(value for value, _ in settled))
    order, adjoints = sorted(moves)[moving:][::-1], _Adjoints(chain, moves)
    for value, chain.choices in settled:
        adjoints.terms[value].append(Term(0.5))
        adjoints.spread(list(filterfalse(sides.is_shared, order)))
    adjoints.spread(order)
    return [chain.guarded(adjoints.take(position)) for position in range(moving)]


class _Adjoints:
    """The terms that have reached each node, on the way back through a graph."""

    def __init__(self, chain: ChainRule, moves: set[int], sums_alone: bool = False) -> None:
        self._chain, self._moves, self._sums_alone = chain, moves, sums_alone
        self.terms: defaultdict[int, list[Term]] = defaultdict(list)
        #: For a node that is one number, the terms that each row gives it, by the number of rows.
        self._from_rows: dict[int, dict[int, list[Term]]] = {}

    def take(self, position: int) -> Term:
        chain, terms = self._chain, self.terms.pop(position, [])
        if position in self._from_rows:
            for rows, own in self._from_rows.pop(position).items():
                terms.append(chain.summed(chain.total(own), rows))
        return chain.total(terms)

    def spread(self, order: list[int]) -> None:
        """Pass on the adjoint of each of these nodes in turn."""
        chain, moves, terms, from_rows = self._chain, self._moves, self.terms, self._from_rows
        builder, counts = chain.builder, chain.builder.all_rows()
        for position in order:
            if position not in terms and position not in from_rows:
                continue
            if not (g := self.take(position)).factor:
                continue
            rows = counts[position]
            if not rows and (node := builder.nodes[position])[0] == "sum":
                rows = int(builder.values[node[2]])
                if self._sums_alone and g != Term(g.factor) and not chain.is_steep:
                    self._spread_alone(position, g, order)
                    continue
            for operand, term in chain.propagate(position, g, moves):
                if operand not in moves:
                    continue
                if rows and not counts[operand]:
                    from_rows.setdefault(operand, {}).setdefault(rows, []).append(term)
                else:
                    terms[operand].append(term)

    def _spread_alone(self, total: int, g: Term, order: list[int]) -> None:
        """Multiply by the adjoint of a sum last, so that the pass over the rows need not wait."""
        chain, alone = self._chain, _Adjoints(self._chain, self._moves)
        alone.terms[total] = [Term()]
        alone.spread([total, *filter(chain.builder.rows, order)])
        for operand in list(alone._from_rows):
            slope = alone.take(operand)
            self.terms[operand].append(chain.times(g, chain.guarded(slope)))


def _has(graph: Graph, operations: frozenset[str]) -> bool:
    return not operations.isdisjoint(map(itemgetter(0), graph.nodes))


def _moves(builder: Builder, moving: int, last: int) -> set[int]:
    """The first `moving` inputs, and the nodes that depend on them as far as `last`."""
    return dependents(builder.nodes, range(moving), last)
