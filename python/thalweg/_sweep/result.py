"""The result of a sweep."""

import math
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments import checks
from thalweg._base.cached import cached_property
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Status
from thalweg._results.basins import Basins
from thalweg._results.history import spacing
from thalweg._sweep import attractors, cell
from thalweg._sweep.best import best
from thalweg._sweep.compute import compute, derive
from thalweg._sweep.ensemble import described
from thalweg._sweep.plan import Box, Plan

#: Printing a stored sweep reads its statuses only up to this many cells.
_COUNTED = 10**7


class Sweep:
    """The fields of every cell of a grid of runs.

    Each numeric field of a single run is an attribute, as a read-only array of the grid's `shape`.
    `x` and `weights` have their own axis last. `grid[i, j]` is one cell's ordinary result, and a
    slice gives a smaller sweep. The fields of a stored sweep act like arrays, but stay on disk
    until they are indexed or computed with.

    Examples
    --------
    >>> import thalweg as tw
    >>> grid = tw.sweep(tw.descend, "x^2", start=1, step=tw.over([0.5, 1, 2]))
    >>> grid
    Sweep of descend: 3 cells (step: 3)
      fields     x, value, gradient_norm, iterations, status, period
      CONVERGED  1
      CYCLE      1
      DIVERGED   1
    >>> grid.status == tw.Status.CYCLE
    array([False,  True, False])
    >>> grid[1].period
    2
    """

    _arrays: dict[str, Any]
    _fields: tuple[str, ...]
    _plan: Plan

    def __init__(self, plan: Plan, arrays: Mapping[str, Any]) -> None:
        for array in arrays.values():
            if isinstance(array, np.ndarray):
                checks.frozen(array)
        vars(self).update(_plan=plan, _arrays=dict(arrays), _fields=tuple(arrays))

    @property
    def algorithm(self) -> str:
        """What was swept: "descend", "iterate", "perceptron" or "neuron"."""
        return self._plan.problem.NAME

    @property
    def dims(self) -> tuple[str, ...]:
        """The axes' names."""
        return self._plan.dims

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes' lengths."""
        return self._plan.shape

    @property
    def coords(self) -> dict[str, NDArray[Any]]:
        """For each axis, its values: numbers, whole points, or the numbers of the data sets."""
        return self._plan.coords

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields that were computed."""
        return self._fields

    @property
    def measures(self) -> dict[str, str]:
        """For each field that is a measure, which it is, such as "mean" or "lyapunov"."""
        gauges = getattr(getattr(self._plan.problem, "scheme", None), "gauges", ())
        return {gauge.name: gauge.kind for gauge in gauges if gauge.name in self._fields}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        derived = self._plan.problem.DERIVED.get(name)
        if derived and name not in self._arrays and set(derived.sources) <= self._arrays.keys():
            self._arrays[name] = self._derived(name)
        if name not in self._arrays:
            hint = "; an axis's values are in coords" * (name in self.dims)
            hint += "; name it in `fields`" * (name in self._plan.problem.OPTIONAL)
            raise AttributeError(
                f"this sweep has no field {name!r}, only {', '.join(self._fields)}{hint}"
            )
        return self._arrays[name]

    @property
    def _store(self) -> Any:
        """The store that the fields are read from; None if they are in memory."""
        first = self._arrays[self._fields[0]]
        return None if isinstance(first, np.ndarray) else first.source.store

    @property
    def _computed(self) -> dict[str, Any]:
        return {name: self._arrays[name] for name in self._fields}

    def _derived(self, name: str) -> Any:
        if not self._store:
            return checks.frozen(derive(self._plan, name, self._arrays))
        from thalweg._sweep.store.lazy import lazily_derived

        return lazily_derived(self._plan, name, self._arrays)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a sweep is read-only")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __reduce__(self) -> tuple[Any, ...]:
        return Sweep, (self._plan, self._computed)

    @standard_floats
    def __getitem__(self, key: Any) -> Any:
        box = self._box(key)
        plan = self._plan.select(box)
        if plan.dims:
            if 0 in plan.shape:
                raise IndexError("the slice holds no cells")
            stored, arrays = self._store, self._computed.items()
            return Sweep(plan, {name: a.part(box) if stored else a[box] for name, a in arrays})
        return cell.result(plan, self._kept(box), foreign=self._is_foreign)

    @standard_floats
    def replay(self, *index: Any, history: bool | int = True) -> Any:
        """Run one cell again, and give its result with a history.

        Examples
        --------
        >>> import thalweg as tw
        >>> grid = tw.sweep(tw.descend, "x^2", tw.over([4, 8]), 0.25, max_iterations=2)
        >>> grid.replay(1).history.x
        array([8., 4., 2.])
        """
        box = self._box(index[0] if len(index) == 1 else index)
        plan = self._plan.select(box)
        if plan.dims:
            raise IndexError(f"replay takes one whole number for each of the axes {self.dims}")
        return cell.replay(plan, self._kept(box), spacing(history), foreign=self._is_foreign)

    @standard_floats
    def rerun(
        self, axes: Mapping[str, Any], *, progress: Callable[[int], object] | None = None
    ) -> Any:
        """The same sweep with other values on some axes, computed in memory.

        Parameters
        ----------
        axes
            The new values, by the name of the axis. A single value drops its axis, and if none is
            left the result is that one run.
        progress
            Called with the number of cells done: once the values are checked, and then now and
            again. If it raises, the sweep ends.

        Examples
        --------
        >>> import thalweg as tw
        >>> grid = tw.sweep(tw.descend, "x^2", tw.over([4, 8]), 0.25, max_iterations=2)
        >>> grid.rerun({"start": [5, 6, 7]}).x
        array([1.25, 1.5 , 1.75])
        """
        if not isinstance(axes, Mapping):
            raise TypeError(f"axes must map the names {self.dims} to values, not be {axes!r:.60}")
        plan = self._plan
        for dim, values in axes.items():
            plan = plan.along(dim, values)
        if progress:
            progress(0)
        if not plan.dims:
            return plan.algorithm.run(plan.problem, 0)
        return Sweep(plan, compute(plan, self._fields, None, progress))

    @standard_floats
    def basins(self) -> Basins:
        """The points and cycles that the runs reached, and which cells reached each.

        It needs `status` and `x`, or a learner's `weights` and `bias`, and `period` to find cycles.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.sweep(tw.descend, "x^4 - 2*x^2", tw.over([-2, 0.5, 1.5, 9]), 0.05).basins()
        Basins: 2 attractors in 4 cells
          label   share  attractor  x   value  iterations
              0  50.00%  minimum    1      -1        53.0
              1  25.00%  minimum    -1     -1        53.0
             -1  25.00%  none
        """
        return self._basins

    @cached_property
    def _basins(self) -> Basins:
        return attractors.find(self._plan, self._arrays)

    @standard_floats
    def best(self, axis: str) -> Any:
        """The value on an axis at which the largest share of runs converged or met `until`.

        Among equals, it is the one whose runs that did so took the fewest iterations.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.sweep(tw.descend, "x^2", tw.over([1, 2]), tw.over([0.1, 0.4, 1e200])).best("step")
        0.4
        """
        return best(self._plan, self._arrays, axis)

    def to_xarray(self) -> Any:
        """The fields as an `xarray.Dataset` on the sweep's axes. Stored fields stay unread.

        Examples
        --------
        >>> import thalweg as tw
        >>> grid = tw.sweep(tw.descend, "x^2", tw.over([4, 8]), 0.25, max_iterations=2)
        >>> grid.to_xarray().x.sel(start=8).item()
        2.0
        """
        from thalweg._sweep.export import to_xarray

        return to_xarray(self._plan, self._computed)

    def to_pandas(self) -> Any:
        """A data frame with a row for each cell, and columns for the axes and then the fields.

        A point takes a column for each coordinate, such as `x_0` and `x_1`.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.sweep(tw.descend, "x^2", 1, tw.over([0.5, 1]), fields=("x", "status")).to_pandas()
           step    x  status
        0   0.5  0.0       0
        1   1.0  1.0       2
        """
        from thalweg._sweep.export import to_pandas

        return to_pandas(self._plan, self._computed)

    @standard_floats
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the sweep as a Zarr store, whole or not at all, for `load` to open.

        Parameters
        ----------
        path
            A new or empty folder.
        overwrite
            Whether to replace a stored sweep that is there. Nothing else is ever replaced.

        Examples
        --------
        >>> import tempfile, thalweg as tw
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tw.sweep(tw.descend, "x^2", 1, tw.over([0.5, 1])).save(folder)
        ...     tw.load(folder).status[:].tolist()
        [0, 2]
        """
        from thalweg._sweep.store.saving import save

        save(path, self._plan, self._computed, checks.flag("overwrite", overwrite))

    def _kept(self, box: Box) -> dict[str, Any]:
        names = (name for name in self._fields if name not in self._plan.problem.OPTIONAL)
        return {name: np.asarray(self._arrays[name][box]) for name in names}

    @property
    def _is_foreign(self) -> bool:
        return bool(self._store and self._store.is_foreign)

    def _box(self, key: Any) -> Box:
        picks = key if isinstance(key, tuple) else (key,)
        if len(picks) > len(self.dims):
            raise IndexError(f"{len(picks)} indices are too many for the axes {self.dims}")
        box: list[int | slice] = []
        for pick, dim, length in zip(picks, self.dims, self.shape, strict=False):
            if not (isinstance(pick, slice) or hasattr(pick, "__index__")):
                raise TypeError(f"a sweep's index is a whole number or a slice, not {pick!r:.60}")
            box.append(pick if isinstance(pick, slice) else operator.index(pick))
            if not (isinstance(pick, slice) or -length <= pick < length):
                raise IndexError(f"index {pick} is outside the axis {dim!r}, of length {length}")
        return (*box, *[slice(None)] * (len(self.dims) - len(box)))

    def __repr__(self) -> str:
        cells = described("cell", dict(zip(self.dims, self.shape, strict=True)))
        lines = [f"Sweep of {self._plan.algorithm.name}: {cells}"]
        lines.append(f"  fields     {', '.join(self._fields)}")
        statuses = self._arrays.get("status")
        if self._store:
            lines.append(f"  store      {self._store.path}")
        if statuses is not None and not (self._store and math.prod(self.shape) > _COUNTED):
            statuses = np.asarray(statuses)
            counts = {status: np.count_nonzero(statuses == status.value) for status in Status}
            lines += [f"  {status.name:<9}  {n:,}" for status, n in counts.items() if n]
        return "\n".join(lines)
