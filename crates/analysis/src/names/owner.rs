//! Whose code an instruction is: the user's, a library's that the user called, or an interpreter's.

use std::sync::Arc;

use linesight_binary::{Frame, Language, Origin, Symbol, demangle};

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
const NAMESPACES: [&str; 4] = ["std::", "__gnu_cxx::", "__rust", "__rdl_"];
/// C++ programs are free to have these of their own.
const RUST_NAMESPACES: [&str; 3] = ["alloc::", "core::", "hashbrown::"];

/// The library function that a Rust thread's closure is inlined into.
const THREAD_START: &str = "__rust_begin_short_backtrace";
/// How many places in such a function are searched for the closure.
const PROBES: u64 = 16;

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
            None => self.function().is_some_and(|name| is_standard(&name, Language::Other)),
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
            "node" | "v8" if name.starts_with("lib") => Some(Engine::JavaScript),
            // Many a program is called `node`, and V8 is linked into others.
            _ => self.function()?.starts_with("v8::").then_some(Engine::JavaScript),
        }
    }
}

/// The symbol's name, or that of the user's closure if the symbol only starts a thread with it.
pub(super) fn function_name(symbol: Symbol, frames: impl Fn(u64) -> Arc<[Frame]>) -> String {
    let closure = |probe: u64| {
        let frames = frames(symbol.start.wrapping_add(symbol.size.wrapping_mul(probe) / PROBES));
        let mut located = frames.iter().filter(|frame| frame.file.is_some());
        located.rfind(|frame| !frame.is_library())?.function.clone()
    };
    let starts_thread = symbol.name.contains(THREAD_START);
    let closure = starts_thread.then(|| (0..PROBES).find_map(closure)).flatten();
    closure.unwrap_or_else(|| demangle(symbol.name))
}

/// Judges by the function's name as well as by its file.
pub(super) fn origin(frame: &Frame) -> Origin {
    match frame.function.as_deref().is_some_and(|name| is_standard(name, frame.language)) {
        true => Origin::Library,
        false => frame.origin(),
    }
}

fn is_standard(function: &str, language: Language) -> bool {
    let name = function.trim_start_matches('<');
    let is_in = |namespaces: &[&str]| namespaces.iter().any(|start| name.starts_with(start));
    is_in(&NAMESPACES) || language != Language::Cpp && is_in(&RUST_NAMESPACES) || name == "_start"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn core_is_a_standard_library_only_in_rust() {
        let function = Some("core::Book::open".to_owned());
        let of =
            |language| origin(&Frame { function: function.clone(), language, ..Frame::default() });
        assert_eq!([Language::Cpp, Language::Rust].map(of), [Origin::User, Origin::Library]);
    }
}
