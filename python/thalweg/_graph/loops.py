"""The parts of a graph that have a value for each row of some data. See `graph` for their nodes."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import itemgetter

from thalweg._graph.graph import Builder, Node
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
    return sum(rows := builder.all_rows()) + rows.count(0)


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


def rows_of(nodes: Sequence[Node], total: int) -> int:
    """The number of terms in a sum."""
    return int(float.fromhex(nodes[nodes[total][2]][1]))


def columns(builder: Builder, data: Data) -> list[int]:
    return [builder.add((Column(data, number),)) for number in range(data.shape[1])]
