//! The Rust core of Thalweg.

mod backend;
mod bindings;
mod descent;
mod learner;
mod least_squares;
mod program;
mod status;
mod sweep;
mod vector;
