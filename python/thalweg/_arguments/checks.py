"""Checks arrays and arguments: clean values out, or an error that names the argument and cell.

Arrays that come out may be the caller's own, so nothing downstream writes to them.
"""

import sys
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from thalweg._arguments import sparse, windows

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Array = TypeVar("Array", bound=NDArray[Any])

MAX_COUNT = 2**63 - 1
_PLAIN = (float, int)


def refuse(name: str, array: NDArray[Any], bad: NDArray[np.bool_], need: str) -> NoReturn:
    """Raise the error for the first cell of `array` that is `bad`."""
    index = np.unravel_index(np.argmax(bad), bad.shape)
    raise ValueError(f"{name} must be {need}, but {_cell(name, index)} is {array.item(*index)!r}")


def _cell(name: str, index: Sequence[Any]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else "it"


def plain(name: str, value: Any) -> NDArray[Any]:
    """`value` as an ordinary array of any dtype."""
    if type(value) is np.ndarray:
        return value
    if "numpy.ma" in sys.modules:
        parts = value if isinstance(value, list | tuple) else [value]
        if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts))):
            hidden = np.argwhere(np.ma.getmaskarray(np.ma.asarray(value)))
            where = f"{_cell(name, tuple(hidden[0]))} is masked; " if len(hidden) else ""
            raise TypeError(f"{name} is a masked array: {where}pass only the values that count")
    if hasattr(value, "toarray"):
        raise TypeError(
            f"{name} is sparse, which only the X of a perceptron or a neuron may be:"
            " call its toarray()"
        )
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must all have the same length") from error


def floats(name: str, value: Any) -> Floats:
    """`value` as an aligned, C-ordered float64 array. NaN and infinity pass."""
    array = plain(name, value)
    if array.dtype.kind not in "fiub":
        array = _cell_by_cell(name, array if array.dtype.kind in "mMc" else np.array(value, object))
    array = np.asarray(array, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def _cell_by_cell(name: str, cells: NDArray[Any]) -> Floats:
    array = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells):
        if not isinstance(cell, Number | np.bool_) or isinstance(
            cell, complex | np.complexfloating | np.timedelta64
        ):
            what = "hold real numbers" if index else "be a real number"
            raise TypeError(f"{name} must {what}, but {_cell(name, index)} is {cell!r:.60}")
        try:
            array[index] = float(cell)  # type: ignore[arg-type]
        except OverflowError:
            raise ValueError(f"{name}: {_cell(name, index)} is too large for a float") from None
    return array


def all_finite(array: NDArray[Any]) -> bool:
    """On a few cells, counting takes a third as long as `all` does."""
    return int(np.count_nonzero(np.isfinite(array))) == array.size


def finite(name: str, value: Any) -> Floats:
    """`value` as `floats` gives it, with every cell finite."""
    array = floats(name, value)
    if not all_finite(array):
        refuse(name, array, ~np.isfinite(array), "finite")
    return array


def positive(name: str, value: Any, *, or_zero: bool = False) -> Floats:
    """`value` as `finite` gives it, with every cell above (or at) zero."""
    array = finite(name, value)
    bad = array < 0.0 if or_zero else array <= 0.0
    if np.count_nonzero(bad):
        refuse(name, array, bad, "zero or more" if or_zero else "positive")
    return array


def counts(name: str, value: Any, *, least: int = 0) -> Integers:
    """`value` as int64 whole numbers from `least` up. A float such as `1e6` counts."""
    array = plain(name, value)
    if array.dtype.kind == "b":
        raise TypeError(f"{name} must be a whole number, not True or False")
    if array.dtype.kind in "iu":
        bad = (array < least) | (array > MAX_COUNT)
    else:
        real = floats(name, value)
        bad = ~((real >= least) & (real < 2.0**63) & (real == np.floor(real)))
    if np.count_nonzero(bad):
        refuse(name, array, bad, f"a whole number from {least} to 2**63 - 1")
    return np.asarray(array, np.int64, order="C")


def _single(name: str, array: NDArray[Any]) -> Any:
    if array.ndim:
        raise TypeError(
            f"{name} must be one number, not an array of shape {array.shape};"
            " to try many, use thalweg.sweep with thalweg.over"
        )
    return array.item()


# The scalar forms answer a plain good value at once, since a whole run can take microseconds.


def number(name: str, value: Any) -> float:
    """One finite float."""
    if type(value) in _PLAIN and -1e300 < value < 1e300:
        return float(value)
    return float(_single(name, finite(name, value)))


def magnitude(name: str, value: Any, *, or_zero: bool = False) -> float:
    """One finite float above (or at) zero."""
    if type(value) in _PLAIN and (0.0 < value < 1e300 or (or_zero and value == 0.0)):
        return float(value)
    return float(_single(name, positive(name, value, or_zero=or_zero)))


def count(name: str, value: Any, *, least: int = 0) -> int:
    """One whole number from `least` up."""
    if type(value) is int and least <= value <= MAX_COUNT:
        return value
    return int(_single(name, counts(name, value, least=least)))


def flag(name: str, value: Any) -> bool:
    """True or False, and nothing that is merely truthy."""
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r:.60}")


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    """One of `options`."""
    if isinstance(value, str) and value in options:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r:.60}")


def rows(X: Floats, *, stacked: bool = False) -> Floats:
    """`X` shaped (rows, features), or (data sets, rows, features). A flat `X` is one feature."""
    shape = X.shape[stacked:]
    if len(shape) not in (1, 2):
        raise ValueError(f"X must be a column or a table of rows, not of shape {shape}")
    if 0 in shape:
        raise ValueError(f"X has no {'features' if shape[0] else 'rows'}")
    return X if len(shape) == 2 else X[..., None]


def targets(y: Array, n: int, *, stacked: bool = False) -> Array:
    """`y` with one entry for each of `n` rows, or a stack of such. One column counts as flat."""
    shape = y.shape[stacked:]
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"y must have one entry per row, not shape {shape}")
    if shape[0] != n:
        raise ValueError(f"X has {n} rows but y has {shape[0]}")
    return y if len(shape) == 1 else y[..., 0]  # type: ignore[return-value]


def new_rows(X: Any, features: int, *, check: bool = True) -> Floats:
    """Rows to predict on, for a model of `features` features. `check` is for finite cells."""
    array = finite("X", X) if check else floats("X", X)
    if array.ndim < 2:
        array = array.reshape(-1, 1) if features == 1 else array.reshape(1, -1)
    if array.ndim != 2 or array.shape[1] != features:
        raise ValueError(f"X must have rows of {features} features, not shape {np.shape(X)}")
    return array


def frozen(array: Array) -> Array:
    """`array`, which must be ours, made read-only for a result."""
    array.setflags(write=False)
    return array


def point(name: str, value: Any) -> tuple[list[Any], int | None]:
    """A point's parts, here only one, and its number of coordinates (None for a bare number)."""
    if type(value) in _PLAIN:
        return [number(name, value)], None
    array = finite(name, value)
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or a list of them, not of shape {array.shape}")
    return ([frozen(array.copy())], len(array)) if array.ndim else ([float(array)], None)


def finite_rows(name: str, value: Any, *, stacked: bool = False) -> Floats:
    """As `finite`, but if `value` is a table, or a stack of them, rows that overlap stay so."""
    if not (type(value) is np.ndarray and value.ndim == 2 + stacked and windows.overlaps(value)):
        return finite(name, value)
    if not all_finite((lines := windows.lines(value)).values):
        refuse(name, value, ~np.isfinite(value), "finite")
    return lines.table()


def table(value: Any, *, stacked: bool = False) -> Floats:
    """`X` as finite rows of features, or a stack of such."""
    return rows(finite_rows("X", value, stacked=stacked), stacked=stacked)


def column(value: Any, n: int, convert: Callable[..., NDArray[Any]]) -> NDArray[Any]:
    """`y`, passed through `convert("y", y)`, with one entry for each of `n` rows."""
    return convert("y", targets(plain("y", value), n))


def sample_weight(value: Any, n: int, *, stacked: bool = False) -> Floats:
    """A weight of zero or more for each of `n` rows, or a stack of such."""
    array = positive("sample_weight", value, or_zero=True)
    if (shape := array.shape[stacked:]) != (n,):
        raise ValueError(
            f"sample_weight must have one entry for each of {n} rows, not shape {shape}"
        )
    with np.errstate(over="ignore"):
        totals = array.sum(axis=-1)
    if not totals.all():
        raise ValueError("sample_weight is zero for every row: some weight must be above zero")
    if not all_finite(totals):
        raise ValueError("the sum of sample_weight is too large for a float: scale it down")
    return array


def sparse_table(value: Any) -> sparse.SparseRows:
    """A sparse `X` as finite rows of features."""
    if 0 in value.shape:
        raise ValueError(f"X has no {'features' if value.shape[0] else 'rows'}")
    return sparse.checked(value)
