//! The only code that knows Python. `python/thalweg/_core.pyi` documents what it exports.

mod arrays;
mod cells;
mod fields;
mod float_mode;
mod graph;
mod learner;
mod least_squares;
mod moments;
mod program;
mod recurrence;
mod sparse;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::backend::Backend;
use crate::cores::cores;
use crate::float_mode::StandardFloats;
use crate::run::{Cancelled, Control};

/// Runs `job` without the GIL, stopping it when a signal handler or `progress` raises.
fn released<T: Send>(
    py: Python,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&mut Control) -> Result<T, Cancelled> + Send,
) -> PyResult<T> {
    let threads = threads.unwrap_or_else(cores);
    let _mode = StandardFloats::enter();
    py.detach(|| {
        let mut raised = None;
        let mut poll = |done: f64| {
            // An interpreter that is shutting down has nobody to tell.
            let polled = Python::try_attach(|py| {
                py.check_signals()?;
                progress.map_or(Ok(()), |report| report.call1(py, (done,)).map(drop))
            });
            raised = polled.and_then(Result::err);
            raised.is_none()
        };
        job(&mut Control { threads, poll: &mut poll })
            .map_err(|Cancelled| raised.expect("only an exception cancels a job"))
    })
}

#[pyfunction]
fn backends() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}

#[pyfunction]
fn set_backend(name: &str) -> PyResult<()> {
    let backend = Backend::available().find(|backend| backend.name() == name);
    backend.map(Backend::select).ok_or_else(|| {
        let names = backends().join(", ");
        PyValueError::new_err(format!(
            "THALWEG_BACKEND is {name:?}, but this CPU has only: {names}"
        ))
    })
}

/// The back end, its vector width in floats, whether it can run native code, and the cores.
#[pyfunction]
fn machine() -> (&'static str, usize, bool, usize) {
    let backend = Backend::current();
    (backend.name(), backend.width(), crate::program::runs_natively(backend), cores())
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::cells::Cells;
    #[pymodule_export]
    use super::float_mode::{InStandardFloats, StandardFloats};
    #[pymodule_export]
    use super::graph::Walks;
    #[pymodule_export]
    use super::learner::{learn, row_norms, sums};
    #[pymodule_export]
    use super::least_squares::{least_squares, least_squares_digest, least_squares_predict};
    #[pymodule_export]
    use super::moments::{group_counts, group_moments, merge_moments};
    #[pymodule_export]
    use super::program::Program;
    #[pymodule_export]
    use super::recurrence::Recurrence;
    #[pymodule_export]
    use super::sparse::{sparse_row_norms, sparse_sums};
    #[pymodule_export]
    use super::{backends, machine, set_backend};

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        match std::env::var("THALWEG_BACKEND") {
            Ok(name) if !name.is_empty() => super::set_backend(&name),
            _ => Ok(()),
        }
    }
}
