//! Whose code an instruction is: the user's, a library's that the user called, or an interpreter's.

use linesight_binary::{Frame, Origin};

use super::Code;

/// How the file names of the C and C++ runtimes, Rust's, and shared allocators start.
const RUNTIMES: [&str; 12] = [
    "libc.so",
    "libc-2.",
    "ld-",
    "ld64.so",
    "libpthread",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libstd-",
    "libjemalloc",
    "libmimalloc",
    "libtcmalloc",
];
/// How the standard libraries' function names start, for code without debug information.
const NAMESPACES: [&str; 7] =
    ["std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "__rust", "__rdl_"];

/// A virtual machine. Its user cannot change how it lays out its heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    Python,
    Java,
    JavaScript,
}

impl Code<'_> {
    /// Whether it is in the shared library of a language or an allocator.
    pub fn is_runtime(self) -> bool {
        RUNTIMES.iter().any(|start| self.module.name().starts_with(start))
    }

    /// Whether it has no line of the user's or of a dependency's, even by inlining.
    pub fn is_library(self) -> bool {
        let has_only_library_lines = || match Frame::own(&self.frames()) {
            Some(frame) => frame.is_library(),
            None => self.function().is_some_and(|name| is_standard(&name)),
        };
        self.is_runtime() || self.is_profiler() || has_only_library_lines()
    }

    /// The virtual machine that it is a part of.
    pub fn engine(self) -> Option<Engine> {
        let name = self.module.name();
        let mut stems = name.strip_prefix("lib").unwrap_or(name).split(['.', '2', '3']);
        match stems.next()? {
            "python" => Some(Engine::Python),
            "jvm" => Some(Engine::Java),
            "node" | "nodejs" | "v8" => Some(Engine::JavaScript),
            _ => None,
        }
    }
}

/// Judges by the function's name as well as by its file.
pub(super) fn origin(frame: &Frame) -> Origin {
    match frame.function.as_deref().is_some_and(is_standard) {
        true => Origin::Library,
        false => frame.origin(),
    }
}

fn is_standard(function: &str) -> bool {
    let name = function.trim_start_matches('<');
    NAMESPACES.iter().any(|start| name.starts_with(start)) || name == "_start"
}
