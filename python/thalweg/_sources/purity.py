"""Recognise a function that depends on its arguments alone, and so need be traced only once."""

import builtins
import math
from collections.abc import Hashable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from thalweg._graph.vocabulary import ALIASES, FUNCTIONS
from thalweg._sources.handlers import codes

#: Names that lead to no state, whether they are built in, NumPy's, `math`'s or an array's.
_PURE = {
    *FUNCTIONS, *ALIASES, "e", "pi", "square", "sum", "mean", "prod", "dot", "linalg", "norm",
    "array", "reshape", "len", "range", "zip",
}  # fmt: skip
_LIBRARIES = vars(np), vars(math), vars(np.linalg)
#: What they stood for at first. Bound to anything else, as by a mock, a name is no longer pure.
_BUILT_IN = {name: vars(builtins).get(name) for name in _PURE}
_BOUND = {name: [(names, names.get(name)) for names in _LIBRARIES] for name in _PURE}


def fingerprint(f: Any) -> Hashable | None:
    """All that decides what `f` does, but for its defaults. None if anything else might."""
    if type(f) is not FunctionType or f.__closure__:
        return None
    found, known, built_in = [], f.__globals__, f.__builtins__  # type: ignore[attr-defined, unused-ignore]
    for name in names_in(f.__code__):
        value = known.get(name)
        if value is not np and value is not math:
            if name not in _PURE or built_in.get(name) is not _BUILT_IN[name]:
                return None
            for names, first in _BOUND[name]:
                if names.get(name) is not first:
                    return None
            if name in known and all(value is not getattr(m, name, m) for m in (np, math)):
                return None
        found.append(value)
    return f.__code__, *found


@lru_cache(maxsize=64)
def names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and the attributes that `code` may read."""
    return tuple([name for part in codes(code) for name in part.co_names])
