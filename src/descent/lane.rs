//! One lane's part of a recurrence's frame.

use crate::program::Frame;

#[derive(Clone, Copy)]
pub struct Lane<'f> {
    /// The parameters and the step size, then the trail, each value `stride` after the last.
    fixed: &'f [f64],
    trail: &'f [f64],
    pub stride: usize,
    variables: usize,
}

impl<'f> Lane<'f> {
    #[inline(always)]
    pub fn of(frame: &'f Frame, lane: usize, variables: usize) -> Self {
        let (fixed, trail) = frame.rows();
        Self { fixed: &fixed[lane..], trail: &trail[lane..], stride: frame.lanes(), variables }
    }

    #[inline(always)]
    pub fn state(self, round: usize) -> impl Iterator<Item = f64> + Clone + use<'f> {
        (0..self.variables).map(move |j| self.trail[(round * self.variables + j) * self.stride])
    }

    #[inline(always)]
    pub fn fixed(self, input: usize) -> f64 {
        self.fixed[input * self.stride]
    }

    /// Gives its parameters and step size to a frame of one lane.
    pub fn copy_fixed(self, to: &mut Frame) {
        to.fixed().iter_mut().enumerate().for_each(|(input, value)| *value = self.fixed(input));
    }
}
