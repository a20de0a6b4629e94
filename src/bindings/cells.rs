//! A block of a table's cells, which become numbers without first becoming Python's strings.

use csv_core::{ReadFieldResult, ReaderBuilder};
use numpy::PyArray1;
use pyo3::prelude::*;

/// Rows of `width` cells, which lie one after the other in the `text`.
#[pyclass(frozen, module = "thalweg._core")]
pub struct Cells {
    text: String,
    edges: Vec<usize>,
    width: usize,
}

#[pymethods]
impl Cells {
    #[new]
    fn new(cells: Vec<String>, width: usize) -> Self {
        let mut edges = vec![0];
        cells.iter().for_each(|cell| edges.push(edges[edges.len() - 1] + cell.len()));
        Self { text: cells.concat(), edges, width }
    }

    #[staticmethod]
    fn split(text: &str, separator: u8, width: usize, shortest: usize) -> Option<Self> {
        let mut reader = ReaderBuilder::new().delimiter(separator).build();
        let (mut rest, mut output) = (text.as_bytes(), vec![0; text.len()]);
        let (mut edges, mut end, mut column) = (vec![0], 0, 0);
        while !rest.is_empty() {
            let (result, read, written) = reader.read_field(rest, &mut output[end..]);
            let ReadFieldResult::Field { record_end } = result else { return None };
            let cell = &output[end..end + written];
            (rest, end) = (&rest[read..], end + written);
            if written > 0 || (column < width && separator != b' ') {
                column += 1;
                edges.push(end);
                if column == shortest && !cell.iter().any(u8::is_ascii_graphic) {
                    return None;
                }
            }
            if record_end && std::mem::take(&mut column) != width {
                return None;
            }
        }
        output.truncate(end);
        Some(Self { text: String::from_utf8(output).ok()?, edges, width })
    }

    fn __len__(&self) -> usize {
        (self.edges.len() - 1) / self.width
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        let at = row * self.width + column;
        &self.text[self.edges[at]..self.edges[at + 1]]
    }

    fn texts(&self, columns: Vec<usize>) -> Vec<&str> {
        let row = |row| columns.iter().map(move |&column| self.cell(row, column));
        (0..self.__len__()).flat_map(row).collect()
    }

    fn numbers<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<usize>,
        comma: bool,
    ) -> Bound<'py, PyArray1<f64>> {
        let number = |cell: &str| match comma && cell.contains(['.', ',']) {
            true => cell.replace('.', "?").replace(',', ".").trim_ascii().parse(),
            false => cell.trim_ascii().parse(),
        };
        PyArray1::from_iter(
            py,
            self.texts(columns).into_iter().map(|cell| number(cell).unwrap_or(f64::NAN)),
        )
    }
}
