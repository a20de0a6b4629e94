//! The fields that a call asked for, by name.

use super::Column;

#[derive(Clone, Copy)]
pub enum AnyColumn<'a> {
    Floats(Column<'a, f64>),
    Counts(Column<'a, i64>),
    Codes(Column<'a, i8>),
}

pub struct Results<'a>(pub Vec<(&'a str, AnyColumn<'a>)>);

macro_rules! by_name {
    ($($method:ident: $variant:ident of $type:ty),*) => {$(
        /// The column of this name, which is empty if nobody asked for it.
        pub fn $method(&self, name: &str) -> Column<'a, $type> {
            match self.0.iter().find(|field| field.0 == name) {
                Some(&(_, AnyColumn::$variant(column))) => column,
                _ => Column::new(&mut []),
            }
        }
    )*};
}

impl<'a> Results<'a> {
    pub fn extents(&self) -> impl Iterator<Item = (*const u8, usize)> {
        self.0.iter().map(|field| match field.1 {
            AnyColumn::Floats(column) => column.extent(),
            AnyColumn::Counts(column) => column.extent(),
            AnyColumn::Codes(column) => column.extent(),
        })
    }

    by_name!(floats: Floats of f64, counts: Counts of i64, codes: Codes of i8);
}
