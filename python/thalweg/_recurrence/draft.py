"""A recurrence while it is being built: a graph, and the inputs that have been given out so far."""

from collections.abc import Callable, Sequence
from functools import reduce

from thalweg._graph.graph import Builder
from thalweg._tape.assembler import Word

#: A constant, or the name of one of a problem's values and, if that is a list, which of its items.
Source = float | tuple[str, slice]
#: Works out some values with primitive operations, given the word for any input.
Supplier = Callable[[Callable[[int], Word]], list[Word]]


class Draft(Builder):
    """Inputs are nodes like any other until the graph is finished, so they come in any order."""

    def __init__(self) -> None:
        super().__init__()
        self.position: list[int] = []
        self.memory: list[int] = []
        self.watchers: list[int] = []
        self.fixed: list[int] = []
        self.streamed: list[int] = []
        self.noise: list[int] = []
        self.supplied: list[int] = []
        self.suppliers: list[Supplier] = []
        self.sources: list[list[Source]] = [[], [], [], []]
        #: For each slot of the state, its next value, and its first if that has to be worked out.
        self.next: dict[int, int] = {}
        self.first: dict[int, int] = {}

    def inputs(
        self, group: list[int], source: Source | None, count: int = 1, own: Sequence[int] = ()
    ) -> list[int]:
        """Inputs for one of the groups. A source that is not a constant fills them all.

        They are new, unless they are the `own` inputs of the graph that the draft resumes.
        """
        nodes = list(own or range(len(self.nodes), len(self.nodes) + count))
        self.nodes += [] if own else [("input", node) for node in nodes]
        group += nodes
        groups = self.position, self.memory, self.watchers, self.fixed
        for each, sources in zip(groups, self.sources, strict=True):
            if each is group and source is not None:
                sources += [source] * (count if isinstance(source, float) else 1)
        return nodes

    def input(self, group: list[int], source: Source) -> int:
        return self.inputs(group, source)[0]

    def supply(self, count: int, supplier: Supplier) -> list[int]:
        """Values that take operations on bits, which a graph does not have."""
        self.suppliers.append(supplier)
        return self.inputs(self.supplied, None, count)

    def each(self, op: str, left: Sequence[int], right: Sequence[int]) -> list[int]:
        return [self.apply(op, a, b) for a, b in zip(left, right, strict=True)]

    def fold(self, op: str, nodes: Sequence[int]) -> int:
        """The operation between all of the nodes, from the left."""
        return reduce(lambda a, b: self.apply(op, a, b), nodes)

    def where(self, condition: int, yes: int | float, no: int | float) -> int:
        sides = [self.const(side) if isinstance(side, float) else side for side in (yes, no)]
        return self.apply("where", condition, *sides)

    def squares(self, nodes: Sequence[int]) -> int:
        return self.fold("add", self.each("mul", nodes, nodes))
