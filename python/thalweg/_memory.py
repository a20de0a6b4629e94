"""Room for results: refuses those that cannot fit, and has memory reused for those that can."""

import os
import sys

import numpy as np

#: Requests this small are not worth asking the system about.
_SMALL = 2**24
#: The sizes of block that glibc adapts to.
_ADAPTIVE = range(2**17, 2**25)


def expect(size: int) -> None:
    """Tell the allocator that arrays of `size` bytes in all are about to be made together.

    glibc gives memory back to the system once twice the largest block that it has seen is free.
    Several arrays that die together exceed that, and the next call then spends longer on faulting
    their pages in again than short runs take. Seeing one block of their total size stops it. That
    block is never touched, and each array still has its own memory and its own life.
    """
    if size in _ADAPTIVE:
        np.empty(size, np.uint8)


def ensure_room(size: int, what: str, remedy: str) -> None:
    """Raise `MemoryError` if `size` bytes are more than the machine has."""
    if size < _SMALL:
        return
    # Windows does not promise memory that it lacks, so there the allocation itself fails.
    installed = 2**63
    if sys.platform != "win32":
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > installed:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, more than this machine's memory: {remedy}"
        )
