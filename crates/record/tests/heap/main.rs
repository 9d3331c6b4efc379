//! Heap tracking, from the shim in a real process to the bytes for the file.
#![cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod attribution;
mod harness;
mod hurry;
#[allow(dead_code)]
#[path = "../../shim/protocol.rs"]
mod protocol;
#[allow(dead_code)]
#[path = "../../shim/reuse.rs"]
mod reuse;
mod transparency;
