//! Sparse rows, as `thalweg._arguments.sparse` has checked them.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::c_slice;
use crate::learner::{Data, Pattern, Scattered, row_norms};

#[derive(FromPyObject)]
pub struct SparseRows<'py> {
    values: PyReadonlyArray1<'py, f64>,
    starts: PyReadonlyArray1<'py, usize>,
    columns: PyReadonlyArray1<'py, u32>,
    pub features: usize,
}

impl SparseRows<'_> {
    pub fn pattern(&self) -> PyResult<Pattern<'_>> {
        Ok(Pattern { starts: c_slice(&self.starts)?, columns: c_slice(&self.columns)? })
    }
}

/// Each row's products with the weights, summed.
#[pyfunction]
pub fn sparse_sums<'py>(
    py: Python<'py>,
    x: SparseRows,
    weights: PyReadonlyArray1<f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (pattern, values, weights) = (x.pattern()?, c_slice(&x.values)?, c_slice(&weights)?);
    if weights.len() != x.features {
        return Err(PyValueError::new_err("the weights do not fit the rows"));
    }
    let scattered = Scattered::of(weights);
    let sum = |number| scattered.dot(weights, pattern.row(values, number));
    let sums = py.detach(|| (0..pattern.starts.len() - 1).map(sum).collect());
    Ok(PyArray1::from_vec(py, sums))
}

/// The largest of the rows' sums of squares, and their mean.
#[pyfunction]
pub fn sparse_row_norms(py: Python, x: SparseRows, standardise: bool) -> PyResult<[f64; 2]> {
    let (pattern, values, features) = (x.pattern()?, c_slice(&x.values)?, x.features);
    let y = &vec![0.0; pattern.starts.len() - 1];
    let data = Data { x: values, y, pattern: Some(&pattern), ..Data::default() };
    Ok(py.detach(|| row_norms(data, features, standardise, false)))
}
