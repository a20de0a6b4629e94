"""Room for results: refuses those that cannot fit, and has memory reused for those that can."""

import os
import sys
from functools import cache
from itertools import accumulate

import numpy as np

from thalweg._base.message import Message

#: Requests this small are not worth asking the system about.
_SMALL = 2**24
#: The sizes of block that glibc adapts to.
_ADAPTIVE = range(2**17, 2**25)
#: For each kind of control group: where it is mounted, and the file that holds its limit.
_CONTROL_GROUPS = {
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


def expect(size: int) -> None:
    """Tell the allocator that arrays of `size` bytes in all are about to be made together.

    glibc gives memory back once twice the largest block that it has seen is free. A sweep's fields
    die together and exceed that, so the next sweep would spend as long on page faults as short runs
    take. One block of their total size, never touched, prevents it.
    """
    if size in _ADAPTIVE:
        np.empty(size, np.uint8)


@cache
def limit(root: str = "/") -> int:
    """The bytes that the machine has, or fewer if a container or a batch system allows fewer."""
    if sys.platform == "win32":
        return sys.maxsize  # Windows does not promise memory that it lacks.
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in _lines(f"{root}/proc/self/cgroup"):
        _, controller, group = line.split(":", 2)
        if controller in _CONTROL_GROUPS:
            mount, name = _CONTROL_GROUPS[controller]
            # Every enclosing group's limit holds too. A container sees its own as the outermost.
            for folder in accumulate(f"{part}/" for part in group.split("/")):
                limits += map(int, filter(str.isdigit, _lines(f"{root}/{mount}/{folder}{name}")))
    return min(limits)


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def has_room(size: int) -> bool:
    """Whether this process may have `size` bytes."""
    if size < _SMALL:
        return True
    if size > limit():
        return False
    try:
        np.empty(size, np.uint8)  # It is never touched. Limits such as `ulimit -v` refuse it.
    except MemoryError:
        return False
    return True


def ensure_room(size: int, what: str, remedy: str) -> None:
    """Raise `MemoryError` unless this process may have `size` bytes."""
    if not has_room(size):
        need = f"{what} would take {size / 1e9:,.1f} GB, more memory than this process may have"
        raise MemoryError(Message(f"{need}: {remedy}"))
