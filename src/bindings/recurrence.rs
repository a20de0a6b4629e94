//! Any iteration that is written as a tape.

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use super::arrays::{Given, Recording, Target, c_slice, grid, log, run_for};
use super::fields::{Fields, Kind};
use super::program::{GivenLoop, decode};
use crate::backend::Backend;
use crate::program::{Program, Tape};
use crate::recurrence::{self, Call, Roles, Screen, Table};
use crate::run::Job;

/// What `thalweg._recurrence.recurrence.Roles` holds.
#[derive(FromPyObject)]
struct GivenRoles {
    variables: usize,
    memory: usize,
    step_test: bool,
    stop: Option<usize>,
    turn: u64,
    repeats: bool,
    conservative: bool,
    tabulated: bool,
    tol: usize,
    start: usize,
    steps: Vec<usize>,
    accumulators: Vec<usize>,
    burn_ins: Vec<usize>,
    measures: Vec<String>,
    keys: Vec<usize>,
    /// For each table, its width and the inputs for its place and its set.
    tables: Vec<[usize; 3]>,
}

#[pyclass(frozen, module = "thalweg._core")]
pub struct Recurrence {
    inner: recurrence::Recurrence,
    tables: Vec<[usize; 3]>,
}

#[pymethods]
impl Recurrence {
    /// The `outputs` are what `thalweg._recurrence.recurrence.Outputs` holds.
    #[new]
    fn new(
        inputs: u32,
        constants: &[u8],
        code: &[u8],
        outputs: [Vec<u32>; 5],
        loops: Vec<GivenLoop>,
        roles: GivenRoles,
        noise: Option<(u32, PyBackedBytes, PyBackedBytes, Vec<u32>)>,
    ) -> PyResult<Self> {
        let tape = decode(inputs, constants, code, outputs.concat(), loops)?;
        let screened = [0, 1, 4].map(|group| &outputs[group][..]).concat();
        let [update, objective, begin, measures, _] = outputs;
        let [update, objective, begin, measures] = [update, objective, begin, measures]
            .map(|outputs| (!outputs.is_empty()).then(|| Tape { outputs, ..tape.clone() }));
        let (Some(update), Some(objective)) = (update, objective) else {
            return Err(PyValueError::new_err("a recurrence needs an update and an objective"));
        };
        let noise = noise
            .map(|(inputs, constants, code, outputs)| {
                decode(inputs, &constants, &code, outputs, Vec::new())
            })
            .transpose()?;
        let entries = noise.as_ref().map_or(0, |noise| noise.outputs.len() / 2);
        let streamed = roles.tables.iter().map(|table| table[0]).sum::<usize>() + entries;
        let objective = Program::map(&objective);
        let mut parameters = objective.tape().inputs_read();
        parameters.retain(|input| (roles.variables..tape.inputs - streamed).contains(input));
        parameters.extend(roles.tables.iter().flat_map(|table| &table[1..]));
        let (measures, measured) = measures.as_ref().map(Tape::compact).unzip();
        let inner = recurrence::Recurrence {
            update: Program::recurrence(&update, update.outputs.len(), streamed),
            screen: Screen::new(Tape { outputs: screened, ..tape }),
            objective,
            parameters,
            losses: Default::default(),
            begin: begin.as_ref().map(Program::map),
            measures: measures.as_ref().map(Program::map),
            measured: measured.unwrap_or_default(),
            noise: noise.as_ref().map(Program::map),
            roles: Roles {
                variables: roles.variables,
                memory: roles.memory,
                step_test: roles.step_test,
                stop: roles.stop,
                turn: roles.turn,
                repeats: roles.repeats,
                conservative: roles.conservative,
                tabulated: roles.tabulated,
                tol: roles.tol,
                start: roles.start,
                steps: roles.steps,
                accumulators: roles.accumulators,
                burn_ins: roles.burn_ins,
                measures: roles.measures,
                keys: roles.keys,
            },
        };
        Ok(Self { inner, tables: roles.tables })
    }

    /// Fills the target's arrays or, without one, gives a single run's fields.
    #[pyo3(signature = (inputs, tables, budgets, target=None, recording=None))]
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Given<f64>>,
        tables: Vec<(PyReadonlyArray2<f64>, usize, isize)>,
        budgets: Given<i64>,
        target: Option<Target<'py>>,
        mut recording: Option<Recording>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (target, roles) = (target.as_ref(), &self.inner.roles);
        let own = [
            ("x", Kind::Vector(roles.variables)),
            ("value", Kind::Float),
            ("gradient_norm", Kind::Float),
        ];
        let measures = roles.measures.iter().map(|name| (name.as_str(), Kind::Float));
        let mut fields = Fields::new(target, own.into_iter().chain(measures))?;
        let (mut grid, mut parts) = (grid(target)?, Vec::new());
        for input in &inputs {
            parts.extend(input.on(&mut grid)?.parts());
        }
        let budgets = budgets.on(&mut grid)?;
        let tables =
            tables.iter().zip(&self.tables).map(|((array, _, pitch), &[width, place, set])| {
                Ok(Table {
                    values: c_slice(array)?,
                    line: array.shape()[1],
                    width,
                    pitch: *pitch,
                    place,
                    set,
                })
            });
        let call = Call {
            recurrence: &self.inner,
            job: Job::new(grid, budgets, log(&mut recording, 0)?, fields.results()?),
            varying: (self.inner.update.tape().outputs.len()..parts.len())
                .filter(|&at| !parts[at].is_fixed())
                .collect(),
            inputs: parts,
            tables: tables.collect::<PyResult<_>>()?,
            backend: Backend::current(),
        };
        run_for(py, target, self.inner.update.has_loops(), |control| call.run(control))?;
        fields.into_dict(py)
    }
}
