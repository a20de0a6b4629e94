"""A cache bounded by its number of entries and by their total size."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Drops its oldest entries first, and always keeps the newest.

    Each step is one operation on a dict, so threads need no lock, and a fork inherits none.
    """

    def __init__(self, count: int, size: int) -> None:
        self._count, self._size = count, size
        self._entries: dict[Hashable, tuple[T, int]] = {}

    def get(self, key: Hashable) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: Hashable, value: T, size: int) -> T:
        self._entries[key] = value, size
        entries = list(self._entries.copy().items())
        count, total = len(entries), sum([entry[1] for _, entry in entries])
        for oldest, (_, freed) in entries[:-1]:
            if count <= self._count and total <= self._size:
                break
            self._entries.pop(oldest, None)
            count, total = count - 1, total - freed
        return value
