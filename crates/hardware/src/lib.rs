//! One model of memory accesses, and what each CPU family reports.
