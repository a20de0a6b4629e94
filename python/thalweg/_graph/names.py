"""The names of variables."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from thalweg._base.errors import MAX_VARIABLES

CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
KEYWORDS = ("and", "or", "not")
_DIGITS = re.compile("([0-9]+)")


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """`names` sorted with runs of digits read as numbers, so that x2 comes before x10."""

    def key(name: str) -> tuple[list[Any], str]:
        parts: list[Any] = _DIGITS.split(name)
        parts[1::2] = [(len(digits.lstrip("0")), digits.lstrip("0")) for digits in parts[1::2]]
        return parts, name

    return tuple(sorted(names, key=key))


def check_count(count: int) -> None:
    if count > MAX_VARIABLES:
        raise ValueError(f"a function may have {MAX_VARIABLES:,} variables, not {count:,}")


@lru_cache(maxsize=16)
def coordinates(stem: str, count: int) -> tuple[str, ...]:
    """The names for the entries of a vector."""
    check_count(count)
    return tuple([f"{stem}{number}" for number in range(count)])


def are_coordinates(names: tuple[str, ...]) -> bool:
    """Whether these are only the numbered entries of a vector."""
    return bool(names) and names == coordinates(names[0][:-1], len(names))


def checked(names: Iterable[Any]) -> tuple[str, ...]:
    """`names`, if they are distinct and a formula can hold each."""
    result = tuple(names)
    check_count(len(result))
    seen = set()
    for name in result:
        if not isinstance(name, str):
            raise TypeError(f"variables must be names, not {name!r:.60}")
        is_word = name.isidentifier() and (name.isascii() or re.fullmatch(r"[^\W\d]\w*", name))
        if not is_word or name in KEYWORDS:
            raise ValueError(f"variables must be names such as x or rate_2, not {name!r:.60}")
        if name in seen:
            raise ValueError(f"variables must differ, but two are named {name:.60}")
        seen.add(name)
    return tuple(map(str, result))


def listing(names: tuple[str, ...]) -> str:
    """A count of variables and their names, for a message."""
    shown = ", ".join(names if len(names) < 9 else (*names[:3], "...", names[-1]))
    return f"{len(names)} variable{'s' * (len(names) != 1)}" + (f" ({shown})" if names else "")
