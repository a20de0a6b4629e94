//! One lane's part of a recurrence's frame.

/// The size of a block. Hot code is compiled for some as constants.
#[derive(Clone, Copy)]
pub struct Shape {
    pub lanes: usize,
    pub variables: usize,
    pub rounds: usize,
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
        let Shape { lanes, variables, .. } = self.shape;
        (0..variables).map(move |j| self.rows.1[(round * variables + j) * lanes + self.index])
    }

    /// The parameters and the step size.
    #[inline(always)]
    pub fn fixed(self) -> impl Iterator<Item = f64> + use<'f> {
        self.rows.0.chunks_exact(self.shape.lanes).map(move |row| row[self.index])
    }
}
