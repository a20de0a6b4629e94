"""The parts of a graph that have a value for each row of some data. See `graph` for their nodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import itemgetter

from thalweg._graph.graph import Builder, Node, depth_first
from thalweg._tape.data import Column, Data

#: About the memory that a node takes.
NODE_BYTES = 100
#: Nodes that are one number each and, if they are sums, those that are worked out for each row.
Pass = tuple[list[int], list[int] | None]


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


def passes(nodes: Sequence[Node], order: Iterable[int]) -> list[Pass]:
    """The nodes in `order` that are one number, in groups that come after those that they need.

    A group has no sum, or else only sums that one pass over the rows can find together.
    """
    # A level is twice the passes that a node waits for, and 1 more if it differs from row to row.
    levels, varying = [0] * len(nodes), list[int]()
    plain: defaultdict[int, list[int]] = defaultdict(list)
    sums: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for position in order:
        node = nodes[position]
        if len(node) == 3:
            a, b = levels[node[1]], levels[node[2]]
            if node[0] == "sum":
                levels[position] = level = (a | 1) + 1
                sums[level, node[2]].append(position)
                continue
        elif len(node) == 1:
            a = b = 1
        elif node[0] == "const":
            continue
        else:
            a, b, c = levels[node[1]], levels[node[-1]], levels[node[len(node) // 2]]
            b = b | c & 1 if b > c else c | b & 1
        levels[position] = level = a | b & 1 if a > b else b | a & 1  # Far quicker than `max`.
        (varying if level & 1 else plain[level]).append(position)
    groups: dict[tuple[int, int], Pass] = {
        (level, 0): (group, None) for level, group in plain.items()
    }
    known = [not level & 1 for level in levels] if len(sums) > 1 else []
    for (level, _), group in sums.items():
        if known:  # A lone pass needs all that varies, and each of several only a part.
            varying = depth_first(nodes, [nodes[total][1] for total in group], known)
            for position in varying:
                known[position] = False
        groups[level, -rows_of(nodes, group[0])] = group, varying
    return [groups[key] for key in sorted(groups)]


def rows_of(nodes: Sequence[Node], total: int) -> int:
    """The number of terms in a sum."""
    return int(float.fromhex(nodes[nodes[total][2]][1]))


def reads(
    nodes: Sequence[Node], body: Sequence[int], terms: Sequence[int]
) -> tuple[dict[int, Column], list[int]]:
    """The columns in a loop's `body`, and the nodes outside it that it reads, but for constants."""
    own = [nodes[position] for position in body]
    found = {at: node[0] for at, node in zip(body, own, strict=True) if len(node) == 1}
    read = set(chain(terms, chain.from_iterable(own))).difference(body)
    return found, sorted([at for at in read if type(at) is int and nodes[at][0] != "const"])


def columns(builder: Builder, data: Data) -> list[int]:
    return [builder.add((Column(data, number),)) for number in range(data.shape[1])]
