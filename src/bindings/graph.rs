//! Walks over an expression graph.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::graph::{Graph, Kind};

#[pyclass(frozen, module = "thalweg._core")]
pub struct Walks(Graph);

#[pymethods]
impl Walks {
    #[new]
    fn new(nodes: Vec<Bound<PyTuple>>) -> PyResult<Self> {
        let (mut graph, mut operands) = (Graph::default(), Vec::new());
        for node in nodes {
            let first = node.get_borrowed_item(0)?;
            let name = first.cast::<PyString>().ok();
            let (kind, arity) = match name.as_ref().map(|name| name.to_str()).transpose()? {
                None => (Kind::Column, 0),
                Some("const") => (Kind::Constant, 0),
                Some("input") => (Kind::Other, 0),
                Some("sum") => (Kind::Sum, 2),
                Some(_) => (Kind::Other, node.len() - 1),
            };
            operands.clear();
            for at in 1..=arity {
                operands.push(node.get_borrowed_item(at)?.extract()?);
            }
            graph
                .push(kind, &operands)
                .ok_or_else(|| PyValueError::new_err("a malformed graph"))?;
        }
        Ok(Self(graph))
    }

    fn depth_first(&self, outputs: Vec<usize>, given: Vec<usize>) -> Vec<usize> {
        self.0.depth_first(&outputs, &given)
    }

    fn passes(&self, outputs: Vec<usize>, given: Vec<usize>) -> Vec<Vec<usize>> {
        self.0.passes(&outputs, &given)
    }

    fn body(&self, terms: Vec<usize>) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
        self.0.body(&terms)
    }
}
