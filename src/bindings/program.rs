//! A tape, ready to run.

use std::sync::Arc;

use numpy::ndarray::indices;
use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::released;
use crate::backend::Backend;
use crate::float_mode::StandardFloats;
use crate::program::{self, Loop, Points, ROUNDS, Table, Tape};

#[pyclass(frozen, module = "thalweg._core")]
pub struct Program {
    pub map: program::Program,
}

#[pymethods]
impl Program {
    #[new]
    fn new(
        inputs: u32,
        constants: &[u8],
        code: &[u8],
        outputs: Vec<u32>,
        loops: Vec<GivenLoop>,
    ) -> PyResult<Self> {
        let tape = decode(inputs, constants, code, outputs, loops)?;
        Ok(Self { map: program::Program::map(&tape) })
    }

    #[staticmethod]
    fn footprint(values: usize, looped: usize) -> usize {
        program::footprint(values, looped)
    }

    fn call(&self, py: Python, point: Vec<f64>) -> PyResult<Vec<f64>> {
        self.expect_inputs(point.len())?;
        if self.map.has_loops() {
            return Ok(self.evaluate_at(py, Points::Rows(&point), 1)?.to_vec()?);
        }
        let _mode = StandardFloats::enter();
        let mut frame = self.map.frame(Backend::current(), false);
        frame.fixed().copy_from_slice(&point);
        frame.run(1);
        Ok(frame.rows().1.to_vec())
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<PyReadonlyArray1<f64>>,
        n: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.expect_inputs(columns.len())?;
        let columns: Vec<_> = columns.iter().map(|c| c.as_slice()).collect::<Result<_, _>>()?;
        if columns.iter().any(|column| column.len() != n && column.len() != 1) {
            return Err(PyValueError::new_err(format!("a column has neither 1 nor {n} values")));
        }
        self.evaluate_at(py, Points::Columns(&columns), n)
    }

    fn evaluate_rows<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.expect_inputs(points.shape()[1])?;
        self.evaluate_at(py, Points::Rows(super::arrays::c_slice(&points)?), points.shape()[0])
    }

    /// Runs the tape as a bare recurrence, for the conformance tests.
    fn iterate(
        &self,
        starts: PyReadonlyArray2<f64>,
        stream: PyReadonlyArray3<f64>,
    ) -> PyResult<Vec<Vec<f64>>> {
        let (starts, stream) = (starts.as_array(), stream.as_array());
        let ((runs, given), (rounds, streams, streamed)) = (starts.dim(), stream.dim());
        let carried = self.map.tape().outputs.len();
        self.expect_inputs(given + streamed)?;
        if streams != runs || given < carried {
            return Err(PyValueError::new_err("each run needs a whole state and a stream"));
        }
        let _mode = StandardFloats::enter();
        let tape = self.map.tape();
        let program = program::Program::recurrence(tape, tape.outputs.len(), streamed);
        let mut frame = program.frame(Backend::current(), runs > 1);
        let (lanes, mut ends) = (frame.lanes(), Vec::new());
        let block = (carried + streamed) * lanes;
        for first in (0..runs).step_by(lanes) {
            let used = lanes.min(runs - first);
            for (input, lane) in indices((given, used)) {
                frame.input(input)[lane] = starts[[first + lane, input]];
            }
            for done in (0..rounds).step_by(ROUNDS) {
                let count = ROUNDS.min(rounds - done);
                for (round, row, lane) in indices((count, streamed, used)) {
                    frame.trail()[round * block + (carried + row) * lanes + lane] =
                        stream[[done + round, first + lane, row]];
                }
                frame.iterate(used, count);
                frame.trail().copy_within(count * block..(count + 1) * block, 0);
            }
            for lane in 0..used {
                ends.push((0..carried).map(|slot| frame.input(slot)[lane]).collect());
            }
        }
        Ok(ends)
    }
}

impl Program {
    fn expect_inputs(&self, given: usize) -> PyResult<()> {
        let inputs = self.map.tape().inputs;
        if given != inputs {
            return Err(PyValueError::new_err(format!("expected {inputs} inputs, not {given}")));
        }
        Ok(())
    }

    fn evaluate_at<'py>(
        &self,
        py: Python<'py>,
        points: Points,
        n: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let array = super::arrays::empty(py, (n, self.map.tape().outputs.len()))?;
        let mut writer = array.readwrite();
        let out = writer.as_slice_mut()?;
        released(py, None, None, |control| self.map.evaluate(points, out, control))?;
        Ok(array)
    }
}

/// What `thalweg._tape.tape.Loop` holds.
#[derive(FromPyObject)]
pub struct GivenLoop<'py> {
    body: (u32, PyBackedBytes, PyBackedBytes, Vec<u32>, Vec<Bound<'py, PyAny>>),
    rows: usize,
    arrays: Vec<PyReadonlyArray2<'py, f64>>,
}

pub fn decode(
    inputs: u32,
    constants: &[u8],
    code: &[u8],
    outputs: Vec<u32>,
    loops: Vec<GivenLoop>,
) -> PyResult<Tape> {
    let loops = loops.into_iter().map(|GivenLoop { body, rows, arrays }| {
        let (inputs, constants, code, outputs, _) = body;
        let body = Tape::decode(inputs, &constants, &code, outputs, Vec::new())?;
        Loop::new(body, rows, arrays.iter().map(table).collect::<Option<_>>()?).map(Arc::new)
    });
    (loops.collect::<Option<_>>())
        .and_then(|loops| Tape::decode(inputs, constants, code, outputs, loops))
        .ok_or_else(|| PyValueError::new_err("the tape is malformed"))
}

/// The cells of an array that nothing writes to, with the array that keeps them alive.
struct Frozen {
    cells: *const [f64],
    _array: Py<PyArray2<f64>>,
}

// SAFETY: the cells are only read, and `Py` may go to any thread.
unsafe impl Send for Frozen {}
// SAFETY: as above.
unsafe impl Sync for Frozen {}

impl AsRef<[f64]> for Frozen {
    fn as_ref(&self) -> &[f64] {
        // SAFETY: the array is alive, and is the private, read-only copy of a `Data`.
        unsafe { &*self.cells }
    }
}

fn table(array: &PyReadonlyArray2<f64>) -> Option<Table> {
    let cells = super::arrays::c_slice(array).ok()?;
    let frozen = Frozen { cells, _array: (**array).clone().unbind() };
    Some(Table { cells: Arc::new(frozen), width: array.shape()[1] })
}
