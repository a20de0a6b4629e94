"""The attractors of a sweep, and which cells reached each."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments import checks
from thalweg._arguments.checks import Floats, Integers
from thalweg._base.float_mode import standard_floats
from thalweg._base.status import Kind
from thalweg._results.history import History
from thalweg._results.result import counted

#: A printed table lists this many attractors.
_LISTED = 12
#: Box counting needs at least this many boxes along each axis.
_FEWEST_BOXES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Basins:
    """The points and cycles that the runs of a sweep reached, commonest first.

    All but `label` are arrays with one entry for each attractor.

    Attributes
    ----------
    label
        For each cell, the number of its attractor; -1 if the run neither converged nor cycled.
    x
        The point, or one point of the cycle. For a learner, the weights and then the bias.
    low, high
        The corners of a box around it. They equal `x`, unless it is a cycle or a stretch of points.
    share
        The share of all cells that reached it.
    period
        The iterations in one turn of a cycle; 0 for a point.
    value
        The mean of its runs' `value` or `loss`; NaN if the sweep has neither.
    kind
        The `Kind` of a descent's point; `Kind.NONE` for anything else.
    iterations
        The mean of its runs' iterations.

    Examples
    --------
    >>> import thalweg as tw
    >>> basins = tw.sweep(tw.descend, "x^4 - 2*x^2", tw.over([-2, 0.5, 1.5, 9]), 0.05).basins()
    >>> basins.label.tolist(), basins.x.round(6).tolist(), basins.share.tolist()
    ([1, 0, 0, -1], [1.0, -1.0], [0.5, 0.25])
    """

    label: Integers
    x: Floats
    low: Floats
    high: Floats
    share: Floats
    period: Integers
    value: Floats
    kind: NDArray[np.int8]
    iterations: Floats

    def __post_init__(self) -> None:
        for field in fields(self):
            checks.frozen(getattr(self, field.name))

    def __len__(self) -> int:
        return len(self.share)

    @standard_floats
    def dimension(self) -> float:
        """The box-counting dimension of the boundaries between labels, -1 included.

        It is 1 for smooth curves on a map, and NaN if there is no boundary. Boxes have sides of
        1, 2, 4 and more cells, up to a sixteenth of the shortest axis, so axes should be evenly
        spaced and need 33 cells. Those of one cell are left out.

        Examples
        --------
        >>> import numpy as np, thalweg as tw
        >>> starts = tw.over(np.linspace(-1, 1, 64))
        >>> grid = tw.sweep(tw.descend, "x^4 - 2*x^2 + y^2", (starts, starts), 0.1)
        >>> round(grid.basins().dimension(), 1)
        1.0
        """
        low = high = self.label.squeeze()
        if (shortest := min(low.shape, default=1)) <= 2 * _FEWEST_BOXES:
            raise ValueError(
                f"box counting needs at least {2 * _FEWEST_BOXES + 1} cells along each axis,"
                f" not {shortest}"
            )
        # A box has cells at its corners, which it shares, so that no boundary runs between boxes.
        for axis in range(low.ndim):
            behind, ahead = ((slice(None),) * axis + (s,) for s in (slice(-1), slice(1, None)))
            low, high = np.minimum(low[behind], low[ahead]), np.maximum(high[behind], high[ahead])
        crossed, counts = low != high, []
        while min(crossed.shape) >= _FEWEST_BOXES:
            counts.append(np.count_nonzero(crossed))
            for axis, length in enumerate(crossed.shape):
                crossed = np.logical_or.reduceat(crossed, np.arange(0, length, 2), axis)
        if not counts[0]:
            return np.nan
        # The smallest boxes see too few cells to notice thin basins, so they count only if needed.
        counts = counts[min(2, max(len(counts) - 3, 0)) :]
        return float(-np.polyfit(np.arange(len(counts)), np.log2(counts), 1)[0])

    def to_pandas(self) -> Any:
        """A data frame with a row for each label. A point takes a column for each coordinate.

        Examples
        --------
        >>> import thalweg as tw
        >>> tw.sweep(tw.descend, "x^2", tw.over([1, 2]), 0.5).basins().to_pandas()
             x  share  period  value  kind  iterations
        0  0.0    1.0       0    0.0     0         2.0
        """
        names = ("x", "share", "period", "value", "kind", "iterations")
        return History({name: getattr(self, name) for name in names}).to_pandas()

    def __repr__(self) -> str:
        rows = [("label", "share", "attractor", "x", "value", "iterations")]
        rows += map(self._row, range(min(len(self), _LISTED)))
        if len(self) > _LISTED:
            rest = f"{self.share[_LISTED:].sum():.2%}"
            rows.append(("", rest, f"{len(self) - _LISTED:,} more", "", "", ""))
        if none := np.count_nonzero(self.label < 0):
            rows.append(("-1", f"{none / self.label.size:.2%}", "none", "", "", ""))
        columns = [
            [f"{cell:{side}{max(map(len, column))}}" for cell in column]
            for side, column in zip(">><<>>", zip(*rows, strict=True), strict=True)
            if any(column[1:])
        ]
        title = f"Basins: {counted(len(self), 'attractor')} in {self.label.size:,} cells"
        lines = (f"  {'  '.join(row)}".rstrip() for row in zip(*columns, strict=True))
        return "\n".join([title, *lines])

    def _row(self, at: int) -> tuple[str, str, str, str, str, str]:
        what = "fixed point" if self.kind[at] == Kind.NONE else Kind(self.kind[at]).name.lower()
        if self.period[at]:
            what = f"cycle of period {self.period[at]:,}"
        low, high = _brief(self.low[at]), _brief(self.high[at])
        value, iterations = self.value[at], self.iterations[at]
        return (
            str(at), f"{self.share[at]:.2%}", what, low if low == high else f"{low} to {high}",
            "" if np.isnan(value) else f"{value:.6g}",
            "" if np.isnan(iterations) else f"{iterations:,.1f}",
        )  # fmt: skip


def _brief(point: Any) -> str:
    parts = [f"{number:.6g}" for number in np.ravel(point)[:4]] + ["..."] * (np.size(point) > 4)
    return f"({', '.join(parts)})" if np.ndim(point) else parts[0]
