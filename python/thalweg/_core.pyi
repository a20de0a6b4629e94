"""The Rust core. Arrays are C-ordered and already checked."""

from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from thalweg._algorithms.problem import Recording, Target
from thalweg._arguments.sparse import SparseRows
from thalweg._arguments.windows import Lines
from thalweg._recurrence.recurrence import Outputs, Roles
from thalweg._tape.tape import Loop

_Floats = NDArray[np.float64]
#: One number, or an array with a dimension for each axis of the grid and then one run's item.
_Given = float | _Floats
_Counts = int | NDArray[np.int64]

__all__ = [
    "Cells",
    "InStandardFloats",
    "Program",
    "Recurrence",
    "StandardFloats",
    "Walks",
    "__version__",
    "backends",
    "group_counts",
    "group_moments",
    "learn",
    "least_squares",
    "least_squares_digest",
    "least_squares_predict",
    "machine",
    "merge_moments",
    "row_norms",
    "set_backend",
    "sparse_row_norms",
    "sparse_sums",
    "sums",
]
__version__: str

def backends() -> list[str]:
    """The back ends that this CPU has, slowest first."""

def set_backend(name: str) -> None:
    """Make later calls use this back end."""

def machine() -> tuple[str, int, bool, int]:
    """The back end, its floats per vector, whether it runs generated code, and the cores."""

@final
class InStandardFloats:
    """A function that runs in the standard floating-point mode."""

    def __new__(cls, function: Callable[..., Any]) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...

@final
class StandardFloats:
    """The standard floating-point mode, for a `with` block."""

    def __new__(cls) -> Self: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *_failure: object) -> None: ...

@final
class Program:
    """A tape, compiled on first use."""

    def __new__(
        cls,
        inputs: int,
        constants: bytes,
        code: bytes,
        outputs: Sequence[int],
        loops: Sequence[Loop],
    ) -> Self: ...
    @staticmethod
    def footprint(values: int, looped: int) -> int:
        """About the most bytes for a tape of so many values, with so many more in its loops."""

    def call(self, point: Sequence[float]) -> list[float]:
        """The outputs at one point."""

    def evaluate(self, columns: Sequence[_Floats], n: int) -> _Floats:
        """A row of outputs for each of `n` points. Each input's column has `n` values or one."""

    def evaluate_rows(self, points: _Floats) -> _Floats:
        """A row of outputs for each row of inputs."""

    def iterate(self, starts: _Floats, stream: _Floats) -> list[list[float]]:
        """Each run's last state, with the tape as a recurrence.

        A row of `starts` is a run's state and fixed inputs. `stream[round, run]` has the others.
        """

@final
class Recurrence:
    """What `thalweg._recurrence.recurrence` describes, compiled on first use."""

    def __new__(
        cls,
        inputs: int,
        constants: bytes,
        code: bytes,
        outputs: Outputs,
        loops: Sequence[Loop],
        roles: Roles,
        noise: tuple[int, bytes, bytes, Sequence[int]] | None,
    ) -> Self: ...
    def run(
        self,
        inputs: Sequence[_Given],
        tables: Sequence[Lines],
        budgets: _Counts,
        target: Target | None = None,
        recording: Recording | None = None,
    ) -> dict[str, Any]:
        """Fill the target, or give one run's fields.

        `inputs` holds the first state and the fixed inputs. A run's `budgets` must rise.
        """

@final
class Cells:
    """A block of a table, given row after row."""

    def __new__(cls, cells: Sequence[str], width: int) -> Self: ...
    @staticmethod
    def split(text: str, separator: int, width: int, shortest: int) -> Cells | None:
        """The rows of CSV, if each has `width` cells but for empty ones after them, and something
        in the last of the `shortest`. Blank lines are skipped, and so are repeated spaces.
        """
    def __len__(self) -> int: ...
    def cell(self, row: int, column: int) -> str: ...
    def texts(self, columns: Sequence[int]) -> list[str]:
        """The cells of these columns, row after row."""
    def numbers(self, columns: Sequence[int], comma: bool) -> _Floats:
        """As `texts`, with NaN for all but plain numbers with a decimal point, or a `comma`."""

@final
class Walks:
    """The orders in which the nodes of a graph are worked out. `src/graph.rs` describes each."""

    def __new__(cls, nodes: Sequence[tuple[Any, ...]]) -> Self: ...
    def depth_first(self, outputs: Sequence[int], given: Sequence[int]) -> list[int]: ...
    def passes(self, outputs: Sequence[int], given: Sequence[int]) -> list[list[int]]: ...
    def body(self, terms: Sequence[int]) -> tuple[list[int], list[int], list[int]]: ...

def group_counts(
    statuses: NDArray[np.int8], span: int, kinds: int, threads: int
) -> NDArray[np.int64]:
    """For each `span` runs along the middle of three axes, the count of each status. Flat."""

def group_moments(statuses: NDArray[np.int8], span: int, field: _Floats, threads: int) -> _Floats:
    """For each such span, the moments of each entry of the field. Flat."""

def merge_moments(counts: NDArray[np.int64], moments: _Floats) -> _Floats:
    """The moments merged along the second of the four axes of their counts of statuses. Flat."""

def learn(
    x: _Given,
    y: _Given,
    initial: Sequence[_Given],
    budgets: _Counts,
    target: Target | None,
    recording: Recording | None,
    *,
    features: int,
    pitch: int,
    rule: str,
    step: _Given,
    seed: _Counts,
    fit_bias: bool,
    shuffle: bool,
    keep: str = "last",
    threshold: _Given = ...,
    margin: _Given = ...,
    activation: Program | None = None,
    auto: bool = False,
    tol: _Given = ...,
    epsilon: _Given = ...,
    kernels: Sequence[str] | None = None,
    sparse: SparseRows | None = None,
    sample_weight: _Given | None = None,
) -> dict[str, Any]:
    """Fill the target, or give one run's fields.

    `initial` holds the weights and then the bias. `rule` is "perceptron", which takes `keep`,
    `threshold` and `margin`, or else a neuron's. With `auto`, the step is only the first.
    With `sparse` rows, `x` is their values.

    For tests, `kernels` names those to choose from, and adds a field that names those that ran.
    """

def sums(x: _Floats, weights: Sequence[float]) -> _Floats:
    """A column of each row's products with the weights, summed."""

def row_norms(
    lines: _Floats, features: int, pitch: int, standardise: bool, fit_bias: bool
) -> list[list[float]]:
    """For each data set, the largest of the rows' sums of squares and their mean."""

def sparse_sums(x: SparseRows, weights: _Floats) -> _Floats:
    """Each row's products with the weights, summed."""

def sparse_row_norms(x: SparseRows, standardise: bool) -> list[float]:
    """The largest of the rows' sums of squares, and their mean."""

def least_squares(
    x: _Floats,
    y: _Floats,
    sigma: _Floats | None,
    degree: int,
    bias: bool,
    epsilon: float,
    threads: int | None,
) -> (
    tuple[
        tuple[_Floats, _Floats, float, float, bool],
        tuple[_Floats, list[int], _Floats, float, float, float, bool],
        bool,
        float,
        int,
    ]
    | None
):
    """The fields of `Fit` in src/least_squares/mod.rs; None if a cell is not finite.

    They come as the start of a `Summary`, the start of a `CoreModel`, certain, doubt and digest.
    """

def least_squares_digest(x: _Floats, y: _Floats) -> int:
    """The checksum that `least_squares` gives for these rows."""

def least_squares_predict(
    model: _Floats, degree: int, bias: bool, x: _Floats, y: _Floats | None
) -> _Floats:
    """Each row's fitted value, or with `y` its residual, from the model of `least_squares`."""
