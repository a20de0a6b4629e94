"""Reverse-mode derivatives, written into the graph that they are taken of."""

from collections.abc import Sequence
from operator import itemgetter

from thalweg._graph.chain_rule import EDGES, ChainRule, Term
from thalweg._graph.graph import Builder, Graph, finished, merged
from thalweg._graph.lowering import rarely
from thalweg._graph.seams import on_a_seam
from thalweg._graph.ties import JUMPS, KINKS, Sides, entangled, slanted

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
    moves = _moves(builder, moving) if _has(graph, KINKS | JUMPS | EDGES.keys()) else set()
    seeds = plain_seeds = [(value, Term())]
    if ties := entangled(builder, moves):
        sides, unmoved = Sides(careful, slanted(moving), ties), Sides(plain, {}, ties)
        seeds = [(sides.copy(value, side), Term(0.5)) for side in (1.0, -1.0)]
        plain_seeds = [(unmoved.copy(value, 1.0), Term())]
    slopes = partials(careful, seeds, moving)
    if ties or careful.is_steep:
        seams = on_a_seam(careful, value, moves, ties, moving)
        slopes = [
            usual if seam is None or usual == rare else rarely(builder, seam, rare, usual)
            for seam, rare, usual in zip(
                seams, slopes, partials(plain, plain_seeds, moving), strict=True
            )
        ]
    return merged(builder, graph.inputs, [value, *slopes], careful.same | plain.same)


def right_partial(chain: ChainRule, function: Graph, variable: int) -> Graph:
    """One partial of the `function` in the builder of `chain`, with its ties settled to the right.

    One side is enough for a smooth function, and is far shorter to write than the mean of two.
    """
    builder, size, (value,) = chain.builder, function.inputs, function.outputs
    if ties := entangled(builder, _moves(builder, size)):
        value = Sides(chain, {variable: 1.0}, ties).copy(value, 1.0)
    slope = partials(chain, [(value, Term())], size)[variable]
    return finished(merged(builder, size, [slope], chain.same))


def gradient_of_a_piece(function: Graph, gradient: Graph) -> Graph:
    """`gradient` in a form that can be differentiated again, with its conditions held fixed.

    It is that of one piece at a tie. It has no special value at an edge, since the slope of such
    a value is 0, where NaN is the honest answer.
    """
    if not _has(function, KINKS | JUMPS | EDGES.keys()):
        return gradient
    builder, moving = Builder.resuming(function), len(gradient.outputs)
    chain = ChainRule(builder, edges=False)
    ties = {node for node in _moves(builder, moving) if builder.nodes[node][0] in KINKS | JUMPS}
    value = Sides(chain, slanted(moving), ties).copy(function.outputs[0], 1.0)
    return builder.finish(range(function.inputs), partials(chain, [(value, Term())], moving))


def partials(chain: ChainRule, seeds: Sequence[tuple[int, Term]], moving: int) -> list[int]:
    """The partials along the first `moving` inputs of the seeds' sum, each weighted by its term."""
    moves, nodes = _moves(chain.builder, moving), chain.builder.nodes
    sums = [nodes[position][0] for position in moves].count("sum")
    adjoints = _Adjoints(chain, moves, sums)
    for position, term in seeds:
        adjoints.terms.setdefault(position, []).append(term)
    adjoints.spread([position for position in sorted(moves, reverse=True) if position >= moving])
    return [chain.guarded(adjoints.take(position)) for position in range(moving)]


class _Adjoints:
    """The terms that have reached each node, on the way back through a graph with so many sums."""

    def __init__(self, chain: ChainRule, moves: set[int], sums: int) -> None:
        self._chain, self._moves, self._sums = chain, moves, sums
        self.terms: dict[int, list[Term]] = {}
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
        chain, builder, terms = self._chain, self._chain.builder, self.terms
        for position in order:
            if position not in terms and position not in self._from_rows:
                continue
            if not (g := self.take(position)).factor:
                continue
            rows = self._sums and builder.rows(position)
            if self._sums and (node := builder.nodes[position])[0] == "sum":
                rows = int(builder.values[node[2]])
                if g[1:] != (None, None) and self._sums <= _FEW_SUMS and not chain.is_steep:
                    self._spread_alone(position, g, order)
                    continue
            for operand, term in chain.propagate(position, g, self._moves):
                if operand not in self._moves:
                    continue
                if rows and not builder.rows(operand):
                    self._from_rows.setdefault(operand, {}).setdefault(rows, []).append(term)
                else:
                    terms.setdefault(operand, []).append(term)

    def _spread_alone(self, total: int, g: Term, order: list[int]) -> None:
        """Multiply by the adjoint of a sum last, so that the pass over the rows need not wait."""
        chain, alone = self._chain, _Adjoints(self._chain, self._moves, self._sums)
        alone.terms[total] = [Term()]
        alone.spread([total, *filter(chain.builder.rows, order)])
        for operand in list(alone._from_rows):
            slope = alone.take(operand)
            term = chain.times(g, chain.guarded(slope))
            self.terms.setdefault(operand, []).append(term)


def _has(graph: Graph, operations: frozenset[str] | set[str]) -> bool:
    return not operations.isdisjoint(map(itemgetter(0), graph.nodes))


def _moves(builder: Builder, moving: int) -> set[int]:
    """The first `moving` inputs, and the nodes that depend on them."""
    moves = set(range(moving))
    for position, node in enumerate(builder.nodes):
        if len(node) > 1 and node[0] != "input" and not moves.isdisjoint(node):
            moves.add(position)
    return moves
