//! Turns a recording of memory accesses into tables and findings.
