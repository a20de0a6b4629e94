"""A progress bar that costs a quick sweep nothing."""

import os
import sys
import time
from functools import cache
from typing import Any

#: Seconds that a sweep runs before "auto" shows anything.
PATIENCE = 2.0


class Progress:
    """Is called with the number of cells done, and shows it if and when `wanted` says so."""

    def __init__(self, wanted: Any, total: int) -> None:
        if not (isinstance(wanted, bool) or (isinstance(wanted, str) and wanted == "auto")):
            raise ValueError(f'progress must be "auto", True or False, not {wanted!r:.60}')
        self._wanted, self._total = wanted, total
        self._wait = 0.0 if wanted is True else PATIENCE
        self._began = time.monotonic()
        self._bar: Any = None
        self._resumed = 0

    def resume(self, cells: int) -> None:
        """Start from cells that an earlier call did, which say nothing of this one's pace."""
        self._resumed, self._began = cells, time.monotonic()

    def __call__(self, done: int) -> None:
        if self._bar is None:
            if not self._wanted or (waited := time.monotonic() - self._began) < self._wait:
                return
            if sys.stderr is None or not (self._wanted is True or _is_watched()):
                self._wanted = False
                return
            # The delay keeps tqdm from drawing until its clock is set back to the true start.
            self._bar = _bar_type()(
                total=self._total, initial=self._resumed, desc="sweep", unit=" cells",
                unit_scale=self._total > 999, smoothing=0, miniters=0, delay=1e-9,
                dynamic_ncols=True,
            )  # fmt: skip
            self._bar.start_t -= waited
            self._bar.last_print_t = 0
        self._bar.update(self._resumed + done - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar is not None or self._wanted is True:
            if failure is None:
                self(self._total - self._resumed)
            if self._bar is not None:
                self._bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


@cache
def _bar_type() -> Any:
    """The text bar, which needs no widgets in a notebook, less tqdm's thread and semaphore."""
    import threading

    from tqdm import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


if sys.platform != "win32":  # Another thread may hold the bars' lock at a fork.
    os.register_at_fork(after_in_child=_bar_type.cache_clear)
