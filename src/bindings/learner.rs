//! The perceptron and the neuron.

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Given, Recording, Target, c_slice, empty, grid, log, run_for};
use super::fields::{Fields, Kind};
use super::program::Program;
use super::released;
use super::sparse::SparseRows;
use crate::backend::Backend;
use crate::learner::{self, Data, Keep, Kernel, Learner, Model};
use crate::run::{Argument, Column, Job};

/// Fills the target's arrays or, without one, gives a single run's fields.
#[pyfunction]
#[pyo3(signature = (
    x, y, initial, budgets, target, recording, *, features, pitch, rule, step, seed, fit_bias, shuffle, keep="last",
    threshold=Given::Number(0.0), margin=Given::Number(0.0), activation=None, auto=false,
    tol=Given::Number(0.0), epsilon=Given::Number(0.0), kernels=None,
    sparse=None, sample_weight=None,
))]
#[expect(clippy::too_many_arguments)]
pub fn learn<'py>(
    py: Python<'py>,
    x: Given<f64>,
    y: Given<f64>,
    initial: Vec<Given<f64>>,
    budgets: Given<i64>,
    target: Option<Target<'py>>,
    mut recording: Option<Recording>,
    features: usize,
    pitch: isize,
    rule: &str,
    step: Given<f64>,
    seed: Given<i64>,
    fit_bias: bool,
    shuffle: bool,
    keep: &str,
    threshold: Given<f64>,
    margin: Given<f64>,
    activation: Option<Bound<'py, Program>>,
    auto: bool,
    tol: Given<f64>,
    epsilon: Given<f64>,
    kernels: Option<Vec<String>>,
    sparse: Option<SparseRows>,
    sample_weight: Option<Given<f64>>,
) -> PyResult<Bound<'py, PyDict>> {
    let target = target.as_ref();
    let mut grid = grid(target)?;
    let (x, y) = (x.on(&mut grid)?, y.on(&mut grid)?);
    let (model, own): (_, &[_]) = if rule == "perceptron" {
        let keep = match keep {
            "average" => Keep::Average,
            "best" => Keep::Best,
            _ => Keep::Last,
        };
        let (threshold, margin) = (threshold.on(&mut grid)?, margin.on(&mut grid)?);
        let own = &[("accuracy", Kind::Float), ("updates", Kind::Count)];
        (Model::Perceptron { keep, threshold, margin }, own)
    } else {
        let activation = activation.as_ref().map(|program| &program.get().map);
        let epsilon = (rule == "nlms").then(|| epsilon.on(&mut grid)).transpose()?;
        let own = &[("loss", Kind::Float), ("r2", Kind::Float), ("halvings", Kind::Code)];
        (Model::Neuron { activation, tol: tol.on(&mut grid)?, epsilon, auto }, own)
    };
    let state = [("weights", Kind::Vector(features)), ("bias", Kind::Float)];
    let optional = target.map(|_| ("squared_error", Kind::Float));
    let mut fields = Fields::new(target, state.iter().chain(own).copied().chain(optional))?;
    let mut allowed = Kernel::ALL.to_vec();
    if let Some(names) = &kernels {
        allowed.retain(|kernel| names.contains(&format!("{kernel:?}")));
    }
    let pattern = sparse.as_ref().map(SparseRows::pattern).transpose()?;
    let budgets = budgets.on(&mut grid)?;
    let results = fields.results()?;
    let learner = Learner {
        model,
        fit_bias,
        shuffle,
        x,
        y,
        features,
        pitch,
        wants_squared_error: results.floats("squared_error").wanted(),
        initial: initial.iter().map(|part| part.on(&mut grid)).collect::<PyResult<_>>()?,
        step: step.on(&mut grid)?,
        seed: seed.on(&mut grid)?,
        pattern: pattern.as_ref(),
        sample_weight: match &sample_weight {
            Some(given) => given.on(&mut grid)?,
            None => Argument::fixed(&[]),
        },
        backend: Backend::current(),
        kernels: &allowed,
        used: Default::default(),
        job: Job::new(grid, budgets, log(&mut recording, 1)?, results),
    };
    run_for(py, target, false, |control| learner.run(control))?;
    let used = learner.used.lock().expect("no thread has panicked").clone();
    let fields = fields.into_dict(py)?;
    if kernels.is_some() {
        let names: Vec<_> = used.iter().map(|kernel| format!("{kernel:?}")).collect();
        fields.set_item("kernels", names)?;
    }
    Ok(fields)
}

/// A column of each row's products with the weights, summed.
#[pyfunction]
pub fn sums<'py>(
    py: Python<'py>,
    x: PyReadonlyArray2<f64>,
    weights: Vec<f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    if weights.is_empty() || weights.len() != x.shape()[1] {
        return Err(PyValueError::new_err("the weights do not fit the rows"));
    }
    let array = empty(py, (x.shape()[0], 1))?;
    let (x, mut writer) = (c_slice(&x)?, array.readwrite());
    let out = Column::new(writer.as_slice_mut()?);
    released(py, None, None, |control| learner::sums(x, &weights, out, control))?;
    Ok(array)
}

/// For each data set, which is one line of floats, the largest of the rows' sums of squares and their mean.
#[pyfunction]
pub fn row_norms(
    py: Python,
    lines: PyReadonlyArray2<f64>,
    features: usize,
    pitch: isize,
    standardise: bool,
    fit_bias: bool,
) -> PyResult<Vec<[f64; 2]>> {
    let (values, length) = (c_slice(&lines)?, lines.shape()[1]);
    let norms = |x| {
        learner::row_norms(Data::unlabelled(x, features, pitch), features, standardise, fit_bias)
    };
    Ok(py.detach(|| values.chunks(length).map(norms).collect()))
}
