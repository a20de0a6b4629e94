//! NumPy arrays in and out.

use std::num::NonZero;

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt};

use super::released;
use crate::run::{Argument, Cancelled, Column, Control, Grid, Log};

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

/// One argument of a grid: a number, or a C-ordered array as `Grid::argument` describes it.
pub enum Given<'py, T: numpy::Element> {
    Number(T),
    Array(PyReadonlyArrayDyn<'py, T>),
}

impl<'py, T: numpy::Element + FromPyObjectOwned<'py>> FromPyObject<'_, 'py> for Given<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            return object.extract().map(Self::Number).map_err(Into::into);
        }
        Ok(Self::Array(object.extract()?))
    }
}

impl<T: numpy::Element> Given<'_, T> {
    pub fn on<'a>(&'a self, grid: &mut Grid<'a>) -> PyResult<Argument<'a, T>> {
        Ok(match self {
            Self::Number(value) => grid.argument(std::slice::from_ref(value), &[]),
            Self::Array(array) => grid.argument(c_slice(array)?, array.shape()),
        })
    }
}

/// The grid of a sweep, and the arrays to fill. `thalweg._algorithms.problem.Target` makes one.
#[derive(FromPyObject)]
pub struct Target<'py> {
    shape: Vec<usize>,
    cell_strides: Vec<usize>,
    places: PyReadonlyArray1<'py, usize>,
    pub fields: Bound<'py, PyDict>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
}

/// The grid of a sweep, or else of a single run.
pub fn grid<'a>(target: Option<&'a Target>) -> PyResult<Grid<'a>> {
    Ok(match target {
        Some(target) => Grid::new(&target.shape, &target.cell_strides, target.places.as_slice()?),
        None => Grid::new(&[], &[], &[0]),
    })
}

/// Runs `job` with a sweep's threads and progress. A single run has this thread alone, unless it
/// `shares` loops over rows with others.
pub fn run_for<T: Send>(
    py: Python,
    target: Option<&Target>,
    shares: bool,
    job: impl FnOnce(&mut Control) -> Result<T, Cancelled> + Send,
) -> PyResult<T> {
    let alone = (!shares).then_some(1);
    let (threads, progress) = target.map_or((alone, None), |t| (t.threads, t.progress.as_ref()));
    released(py, threads, progress, job)
}

/// A single run's history: the table to fill, the iterations between rows, and the last iteration.
pub type Recording<'py> = (PyReadwriteArrayDyn<'py, f64>, NonZero<u64>, u64);

/// The log of a recording, if there is one, for a history that starts at iteration `first`.
pub fn log<'a>(recording: &'a mut Option<Recording>, first: u64) -> PyResult<Option<Log<'a>>> {
    let Some((table, every, last)) = recording else { return Ok(None) };
    let width = table.shape()[1];
    Ok(Some(Log::new(Column::new(table.as_slice_mut()?), width, first, every.get(), *last)))
}
