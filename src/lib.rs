//! The Rust core of Thalweg.

mod bindings;
