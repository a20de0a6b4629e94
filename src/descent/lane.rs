//! One lane's part of a recurrence's frame.

use crate::program::Frame;

/// The lanes of a frame and the variables of a run. Hot code is compiled for some as constants.
#[derive(Clone, Copy)]
pub struct Shape {
    pub lanes: usize,
    pub variables: usize,
}

#[derive(Clone, Copy)]
pub struct Lane<'f> {
    /// The rows of the parameters and the step size, and those of the trail.
    rows: (&'f [f64], &'f [f64]),
    pub index: usize,
    pub shape: Shape,
}

impl<'f> Lane<'f> {
    #[inline(always)]
    pub fn of(rows: (&'f [f64], &'f [f64]), index: usize, shape: Shape) -> Self {
        Self { rows, index, shape }
    }

    #[inline(always)]
    pub fn state(self, round: usize) -> impl Iterator<Item = f64> + Clone + use<'f> {
        let Shape { lanes, variables } = self.shape;
        (0..variables).map(move |j| self.rows.1[(round * variables + j) * lanes + self.index])
    }

    #[inline(always)]
    pub fn fixed(self, input: usize) -> f64 {
        self.rows.0[input * self.shape.lanes + self.index]
    }

    /// Gives its parameters and step size to a frame of one lane.
    pub fn copy_fixed(self, to: &mut Frame) {
        to.fixed().iter_mut().enumerate().for_each(|(input, value)| *value = self.fixed(input));
    }
}
