"""Refuses results that cannot fit, before the system finds out by killing the process."""

import os
import sys

#: Requests this small are not worth asking the system about.
_SMALL = 2**24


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
