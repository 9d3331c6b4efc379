//! The timer's addresses and call stacks, checked against single-stepping real programs.

#![cfg(target_arch = "x86_64")]

mod addresses;
mod stacks;
mod tracee;
