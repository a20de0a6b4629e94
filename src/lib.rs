//! The Rust core of Thalweg.

mod backend;
mod bindings;
mod program;
mod status;
mod sweep;
mod vector;
