//! The summaries of an ensemble's runs.

use numpy::{
    PyArray1, PyReadonlyArray3, PyReadonlyArray4, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::arrays::c_slice;
use super::released;
use crate::float_mode::StandardFloats;
use crate::moments::{Sheets, merge};

fn sheets<'a>(statuses: &'a PyReadonlyArray3<i8>, span: usize) -> PyResult<Sheets<'a>> {
    let (length, width) = (statuses.shape()[1], statuses.shape()[2]);
    Ok(Sheets { statuses: c_slice(statuses)?, length, width, span })
}

#[pyfunction]
pub fn group_counts<'py>(
    py: Python<'py>,
    statuses: PyReadonlyArray3<i8>,
    span: usize,
    kinds: usize,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let sheets = sheets(&statuses, span)?;
    Ok(PyArray1::from_vec(
        py,
        released(py, Some(threads), None, |control| sheets.counts(kinds, control))?,
    ))
}

#[pyfunction]
pub fn group_moments<'py>(
    py: Python<'py>,
    statuses: PyReadonlyArray3<i8>,
    span: usize,
    field: PyReadonlyArrayDyn<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (sheets, field) = (sheets(&statuses, span)?, c_slice(&field)?);
    let moments = released(py, Some(threads), None, |control| sheets.moments(field, control))?;
    Ok(PyArray1::from_vec(py, moments.into_flattened()))
}

#[pyfunction]
pub fn merge_moments<'py>(
    py: Python<'py>,
    counts: PyReadonlyArray4<i64>,
    moments: PyReadonlyArrayDyn<f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (shape, _mode) = ([1, 2, 3].map(|axis| counts.shape()[axis]), StandardFloats::enter());
    let (counts, moments) = (c_slice(&counts)?, c_slice(&moments)?.as_chunks().0);
    Ok(PyArray1::from_vec(py, py.detach(|| merge(counts, shape, moments)).into_flattened()))
}
