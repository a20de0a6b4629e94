"""The functions that can be swept. Each registers itself, in the module that defines it."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from thalweg._algorithms.problem import Problem


class Algorithm:
    """A public function, and the two halves of it that a sweep calls separately."""

    def __init__(
        self,
        function: Callable[..., Any],
        problem_type: type[Problem],
        from_arguments: Callable[..., Problem] | None,
        run_in_python: Callable[[Any, int], Any] | None,
    ) -> None:
        self.function, self.problem_type = function, problem_type
        self.from_arguments = from_arguments or problem_type.from_arguments
        self.run: Callable[[Any, int], Any] = run_in_python or problem_type.run
        self.in_python = run_in_python is not None
        #: As the user would write it after `thalweg.`
        self.name = "reference." * self.in_python + problem_type.NAME
        self.signature = inspect.signature(function)
        #: The names of the problem's values, in the order that their axes take: that of the
        #: function's arguments, and then any others.
        names = problem_type.names()
        arguments = [name for name in self.signature.parameters if name in names]
        self.value_names = [*arguments, *(name for name in names if name not in arguments)]

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


_ALGORITHMS: dict[str, Algorithm] = {}


def register(
    function: Callable[..., Any],
    problem_type: type[Problem],
    *,
    from_arguments: Callable[..., Problem] | None = None,
    run_in_python: Callable[[Any, int], Any] | None = None,
) -> None:
    """Let sweeps and stores take `function`. The keywords replace the problem's own methods."""
    algorithm = Algorithm(function, problem_type, from_arguments, run_in_python)
    _ALGORITHMS[algorithm.name] = algorithm


def named(name: str) -> Algorithm:
    if name.startswith("reference."):  # A store or a worker may be the first to need it.
        importlib.import_module("thalweg.reference")
    return _ALGORITHMS[name]


def of(function: Any) -> Algorithm:
    for algorithm in _ALGORITHMS.values():
        if algorithm.function is function:
            return algorithm
    *others, last = sorted(f"thalweg.{a.name}" for a in _ALGORITHMS.values() if not a.in_python)
    raise TypeError(
        f"algorithm must be {', '.join(others)} or {last}, or one of them from thalweg.reference,"
        f" not {function!r:.60}"
    )
