//! NumPy arrays in and out.

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// The values of a C-ordered array. `as_slice` alone would pass a Fortran-ordered one too.
pub fn c_slice<'a, T: numpy::Element, D: Dimension>(
    array: &'a PyReadonlyArray<T, D>,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array is not in C order"));
    }
    Ok(array.as_slice()?)
}

/// A table to fill. Going through NumPy makes a lack of memory an exception rather than a panic.
pub fn empty(py: Python<'_>, shape: (usize, usize)) -> PyResult<Bound<'_, PyArray2<f64>>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(EMPTY.import(py, "numpy", "empty")?.call1((shape,))?.cast_into()?)
}
