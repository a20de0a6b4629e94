//! The Rust core of Thalweg.

mod backend;
mod bindings;
mod cores;
mod float_mode;
mod graph;
mod learner;
mod least_squares;
mod moments;
mod once;
mod program;
mod recurrence;
mod run;
mod status;
mod vector;
