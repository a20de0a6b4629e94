"""The least and the greatest value that each node of a graph can have, whatever the inputs."""

import math
from collections.abc import Callable

from thalweg._graph.graph import CONDITIONS, Builder, operands

Range = tuple[float, float]

_ANY = (-math.inf, math.inf)
_FIXED = {
    **dict.fromkeys(("sin", "cos", "tanh", "erf", "sign"), (-1.0, 1.0)),
    **dict.fromkeys(("sigmoid", *CONDITIONS), (0.0, 1.0)),
    **dict.fromkeys(("exp", "acos", "acosh"), (0.0, math.inf)),
    "cosh": (1.0, math.inf),
}


def _size(a: Range) -> Range:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _square(a: Range) -> Range:
    return _product(_size(a), _size(a))


def _power(a: Range, b: Range) -> Range:
    if b == (2, 2):
        return _square(a)
    never_odd = b[0] == b[1] and b[0] % 2 != 1
    return (0.0, math.inf) if never_odd or a[0] >= 0 else _ANY


_RULES: dict[str, Callable[..., Range]] = {
    "neg": lambda a: (-a[1], -a[0]),
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": _product,
    "sum": _product,
    "div": lambda a, b: _product(a, (1 / b[1], 1 / b[0])) if b[0] > 0 else _ANY,
    "pow": _power,
    "abs": _size,
    "sqrt": lambda a: (math.sqrt(max(a[0], 0)), math.sqrt(max(a[1], 0))),
    "hypot": lambda a, b: (max(_size(a)[0], _size(b)[0]), math.inf),
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "where": lambda _, a, b: (min(a[0], b[0]), max(a[1], b[1])),
}


class Ranges:
    """Bounds by interval arithmetic: never too tight, and worked out only as far as asked."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: list[Range] = []

    def __getitem__(self, position: int) -> Range:
        while len(self._known) <= position:
            low, high = self._find(len(self._known))
            self._known.append((low, high) if low <= high else _ANY)
        return self._known[position]

    def _find(self, position: int) -> Range:
        if (value := self._builder.values.get(position)) is not None:
            return value, value
        node = self._builder.nodes[position]
        if node[0] == "mul" and node[1] == node[2]:
            return _square(self._known[node[1]])
        if node[0] in _RULES:
            return _RULES[node[0]](*[self._known[operand] for operand in operands(node)])
        return _FIXED.get(node[0], _ANY)
