//! The only code that knows Python.

use pyo3::prelude::*;

#[pymodule]
mod _core {}
