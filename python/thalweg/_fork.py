"""Makes it safe to fork while other threads are calling Thalweg.

Python locks a module while it is first imported, and PyO3 locks each thing that it looks up while
it first does so. A child would wait for ever on a lock that another thread held at the fork.
"""

import importlib
import os
import sys
from functools import cache

import thalweg
from thalweg._base.float_mode import standard_floats


def prepare() -> None:
    """Only a process that forks pays for it, and only the first time."""
    if sys.platform != "win32":
        os.register_at_fork(before=_finish_first_uses)


@cache
@standard_floats
def _finish_first_uses() -> None:
    """Do whatever takes such a lock, waiting for any thread that has begun to."""
    import pkgutil

    stages = "_graph", "_sources", "_function", "_recurrence", "_algorithms"
    for name in (*stages, "_benchmark", "reference"):
        package = importlib.import_module(f"thalweg.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    f = thalweg.Function("x*x")
    thalweg.sweep(thalweg.descend, f, thalweg.over(f([0, 1])), 0.5, progress=False)
