"""Expression graphs: flat lists of nodes, each after its operands.

A node is `("input", number)`, `("const", float.hex(value))` or `(operation, *operands)`, with
operands given by position. The inputs come first. Every value is a float: a condition is 1 or 0,
and anything but 0 counts as true.

A loop over data needs two more. `(Column(data, number),)` has a value for each row, and so has any
operation on it. `("sum", term, rows)` adds up a term over so many rows, and is one number again.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple, Self, TypeVar

from thalweg._core import Walks
from thalweg._tape.data import Column, Data
from thalweg._tape.elementary import ELEMENTARY
from thalweg._tape.runner import divide

Node = tuple[Any, ...]
T = TypeVar("T")

CONDITIONS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not"})

#: The number of operands of each operation. Stored files hold these names, so they never change.
ARITY = {
    **dict.fromkeys(("neg", "abs", "sign", "sqrt", "floor", "not"), 1),
    **dict.fromkeys(("add", "sub", "mul", "div", "min", "max", "sum"), 2),
    **dict.fromkeys(("lt", "le", "eq", "ne", "and", "or"), 2),
    "where": 3,
    **{name: len(function.slopes) for name, function in ELEMENTARY.items()},
}

_FOLDS: dict[str, Callable[..., float]] = {
    "neg": operator.neg,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": divide,
}


class Graph(NamedTuple):
    """Once finished, equal expressions give equal graphs, in whatever order they were built.

    A graph that is called rough still has its nodes as a builder had them. Any other is finished.
    """

    inputs: int
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]


def operands(node: Node) -> Node:
    return () if node[0] in ("input", "const") else node[1:]


def inputs_read(graph: Graph) -> set[int]:
    """The inputs that any output depends on."""
    read = {operand for node in graph.nodes for operand in operands(node)}.union(graph.outputs)
    return {position for position in read if position < graph.inputs}


def whole_power(base: T, exponent: int, multiply: Callable[[T, T], T]) -> T:
    """`base` to a positive whole power, by squaring from the leading bit down."""
    power = base
    for bit in bin(exponent)[3:]:
        power = multiply(power, power)
        if bit == "1":
            power = multiply(power, base)
    return power


class Builder:
    """A graph that grows. Equal nodes are stored once, and arithmetic on constants is done."""

    def __init__(self, inputs: int = 0) -> None:
        self.nodes: list[Node] = [("input", number) for number in range(inputs)]
        #: The value of each constant node.
        self.values: dict[int, float] = {}
        self.positions: dict[Node, int] = {}
        self._constants: dict[float, int] = {}
        self._rows: list[int] = []

    @classmethod
    def resuming(cls, graph: Graph) -> Self:
        """A builder that holds the nodes of `graph` where they are."""
        self, nodes = cls(), graph.nodes
        self.nodes += nodes
        self.positions.update(zip(nodes, count()))
        self.values = {at: float.fromhex(n[1]) for at, n in enumerate(nodes) if n[0] == "const"}
        return self

    def add(self, node: Node) -> int:
        size = len(self.nodes)
        position = self.positions.setdefault(node, size)
        if position == size:
            self.nodes.append(node)
        return position

    def const(self, value: float) -> int:
        # As keys, 0.0 and -0.0 are one.
        if not value or (position := self._constants.get(value)) is None:
            position = self._constants[value] = self.add(("const", value.hex()))
            self.values[position] = value
        return position

    def apply(self, op: str, *args: int) -> int:
        values = self.values
        if args and args[0] in values and args[-1] in values:
            if op in _FOLDS:
                return self.const(_FOLDS[op](*map(values.__getitem__, args)))
            if op == "pow" and (exponent := values[args[1]]).is_integer() and exponent:
                power = whole_power(values[args[0]], abs(int(exponent)), operator.mul)
                return self.const(power if exponent > 0 else divide(1.0, power))
        return self.add((op, *args))

    def sum(self, term: int, rows: int) -> int:
        return self.add(("sum", term, self.const(float(rows))))

    def rows(self, position: int) -> int:
        """For how many rows a node has a value, or 0 if it is just one number."""
        return (self._rows if position < len(self._rows) else self.all_rows())[position]

    def all_rows(self) -> list[int]:
        """The `rows` of each node so far."""
        known = self._rows
        for node in self.nodes[len(known) :]:
            if len(node) == 1:
                known.append(node[0].data.shape[0])
            elif node[0] in {"input", "const", "sum"}:
                known.append(0)
            else:  # There are at most three operands, and those that have rows have equally many.
                known.append(known[node[1]] or known[node[-1]] or known[node[len(node) // 2]])
        return known

    def inline(self, graph: Graph, inputs: Iterable[int]) -> list[int]:
        """Copy `graph` in, reading the nodes `inputs`, and give the nodes of its outputs."""
        new = list(inputs)
        place = new.__getitem__
        for node in graph.nodes[graph.inputs :]:
            if len(node) == 3:
                new.append(self.apply(node[0], new[node[1]], new[node[2]]))
            elif node[0] == "const":
                new.append(self.const(float.fromhex(node[1])))
            else:
                new.append(self.apply(node[0], *map(place, node[1:])))
        return [new[output] for output in graph.outputs]

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> Graph:
        """The graph from the nodes `inputs` to the nodes `outputs`, in depth-first order."""
        return _extract(self.nodes, inputs, outputs)


def dependents(nodes: Sequence[Node], roots: Iterable[int], last: int) -> set[int]:
    """The `roots`, and the nodes that depend on them as far as the position `last`."""
    found = set(roots)
    first = min(found, default=last)
    for position, node in enumerate(nodes[first : last + 1], first):
        if len(node) > 1 and not found.isdisjoint(node):
            found.add(position)
    return found


def _extract(old: Sequence[Node], inputs: Sequence[int], outputs: Sequence[int]) -> Graph:
    new = dict(zip(inputs, count()))
    nodes: list[Node] = [("input", number) for number in range(len(inputs))]
    for position in Walks(old).depth_first(outputs, inputs):
        new[position], node = len(nodes), old[position]
        if len(node) == 3:
            node = node[0], new[node[1]], new[node[2]]
        elif node[0] != "const":
            node = node[0], *map(new.__getitem__, node[1:])
        nodes.append(node)
    return Graph(len(inputs), tuple(nodes), tuple(map(new.__getitem__, outputs)))


def finished(rough: Graph) -> Graph:
    """The nodes that a rough graph needs, in depth-first order."""
    return _extract(rough.nodes, range(rough.inputs), rough.outputs)


def to_json(graph: Graph) -> dict[str, Any]:
    """`graph` as plain data and `Data`. Constants are hexadecimal text, which is exact."""
    nodes = [
        ["column", *node[0]] if len(node) == 1 else list(node)
        for node in graph.nodes[graph.inputs :]
    ]
    return {"inputs": graph.inputs, "nodes": nodes, "outputs": list(graph.outputs)}


def from_json(data: Any, inputs: int, outputs: int) -> Graph:
    """Read and check what `to_json` wrote for a graph of a known shape."""
    match data:
        case {"inputs": int(size), "nodes": list(rows), "outputs": list(results)} if (
            size == inputs and len(results) == outputs
        ):
            nodes: list[Node] = [("input", number) for number in range(inputs)]
            for row in rows:
                nodes.append(_read_node(row, len(nodes)))
            if _are_positions(results, len(nodes)):
                return Graph(inputs, tuple(nodes), tuple(results))
    raise ValueError(f"the stored graph is not one of {inputs} inputs and {outputs} outputs")


def _read_node(row: Any, position: int) -> Node:
    match row:
        case ["const", str(text)] if text in ("inf", "-inf", "nan") or "0x" in text:
            try:
                return ("const", float.fromhex(text).hex())
            except (ValueError, OverflowError):
                pass
        case ["column", Data() as data, int(number)] if 0 <= number < data.shape[1]:
            return (Column(data, number),)
        case [str(op), *args] if ARITY.get(op) == len(args) and _are_positions(args, position):
            return (op, *args)
    raise ValueError(
        f"node {position} of the stored graph is damaged, or from a newer Thalweg: {row!r:.60}"
    )


def _are_positions(items: list[Any], size: int) -> bool:
    return all(type(item) is int and 0 <= item < size for item in items)


def is_moderate(value: float) -> bool:
    """Whether a constant factor can be moved about a product with no risk of overflow."""
    return 1e-60 < abs(value) < 1e60
