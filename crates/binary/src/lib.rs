//! Symbols, lines, types, unwinding and instructions of one ELF file.

pub mod instructions;
