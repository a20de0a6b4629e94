"""The parts of a graph that have a value for each row of some data. See `graph` for their nodes."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import itemgetter, not_
from typing import NamedTuple

from thalweg._graph.graph import Builder, Node, depth_first
from thalweg._tape.data import Column, Data

#: About the memory that a node takes.
NODE_BYTES = 100


def has_sums(nodes: Iterable[Node]) -> bool:
    return "sum" in map(itemgetter(0), nodes)


def tables(nodes: Iterable[Node]) -> list[Data]:
    """The data that the nodes read, each once."""
    return list(dict.fromkeys([node[0].data for node in nodes if len(node) == 1]))


def data_bytes(nodes: Iterable[Node]) -> int:
    return sum(table.array.nbytes for table in tables(nodes))


def size(nodes: Sequence[Node]) -> int:
    """The memory that some nodes keep alive, in units of one node."""
    return len(nodes) + data_bytes(nodes) // NODE_BYTES


def cost(builder: Builder) -> int:
    """The nodes, with those that differ from row to row counted once for each row."""
    return sum(builder.rows(position) or 1 for position in range(len(builder.nodes)))


def any_of(builder: Builder, conditions: Iterable[int]) -> int:
    """The condition that one of these holds, in any row."""

    def either(each: Iterable[int]) -> int:
        return reduce(lambda a, b: builder.apply("or", a, b), each)

    groups: dict[int, list[int]] = {}
    for condition in conditions:
        groups.setdefault(builder.rows(condition), []).append(condition)
    zero = builder.const(0.0)
    return either(
        builder.apply("lt", zero, builder.sum(either(group), rows)) if rows else either(group)
        for rows, group in groups.items()
    )


def passes(nodes: Sequence[Node], order: Iterable[int]) -> tuple[list[bool], list[list[int]]]:
    """Which of the nodes in `order` differ from row to row, and the others in groups.

    Each group comes after those that it needs. It has no sum, or else only sums that one pass over
    the rows can find together.
    """
    varies, depths = [False] * len(nodes), [0] * len(nodes)
    groups: dict[tuple[int, int], list[int]] = {}
    for position in order:
        if len(node := nodes[position]) == 1:
            varies[position] = True
        elif node[0] == "sum":
            depths[position] = depth = depths[node[1]] + 1
            groups.setdefault((depth, -rows_of(nodes, position)), []).append(position)
        elif node[0] != "const":
            a, b, c = node[1], node[len(node) // 2], node[-1]  # There are at most three operands.
            depth = depths[a] if depths[a] > depths[c] else depths[c]  # Far quicker than `max`.
            depths[position] = depth = depths[b] if depths[b] > depth else depth
            if varies[a] or varies[b] or varies[c]:
                varies[position] = True
            else:
                groups.setdefault((depth, 0), []).append(position)
    return varies, [group for _, group in sorted(groups.items())]


def rows_of(nodes: Sequence[Node], total: int) -> int:
    """The number of terms in a sum."""
    return int(float.fromhex(nodes[nodes[total][2]][1]))


class Body(NamedTuple):
    """What is done for each row."""

    order: list[int]
    tables: list[Data]
    #: The other nodes that it reads, which are the same for all rows but are not constants.
    operands: list[int]


def body(nodes: Sequence[Node], terms: Sequence[int], varies: Iterable[object]) -> Body:
    order = depth_first(nodes, terms, list(map(not_, varies)))
    own = [nodes[position] for position in order]
    read = set(chain(terms, *own)).difference(order)
    fixed = [at for at in read if type(at) is int and nodes[at][0] != "const"]
    return Body(order, tables(own), sorted(fixed))


def columns(builder: Builder, data: Data) -> list[int]:
    return [builder.add((Column(data, number),)) for number in range(data.shape[1])]
