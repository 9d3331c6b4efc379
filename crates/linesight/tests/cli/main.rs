//! Runs the binary as a user would. Each topic has a module.

mod decode;
mod harness;
