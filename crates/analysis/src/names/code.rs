//! An instruction, wherever its binary was loaded.

use std::fmt;
use std::sync::Arc;

use linesight_binary::{Frame, Symbol, demangle};

use super::{Identity, Module, identity};

/// An instruction in a module. It is the same in every process that maps the module.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub module: &'a Module,
    /// The address that the module's symbols use, or the file offset if the binary is missing.
    pub address: u64,
}

impl<'a> Code<'a> {
    #[inline]
    pub fn identity(self) -> Identity {
        identity(self.module.id.0.into(), self.address)
    }

    #[inline]
    fn symbol(self) -> Option<Symbol<'a>> {
        self.module.function(self.address)
    }

    /// Equal for the instructions of one function, and for those of a module that have none.
    #[inline]
    pub fn function_identity(self) -> Identity {
        identity(self.module.id.0.into(), self.symbol().map_or(u64::MAX, |symbol| symbol.start))
    }

    pub fn function(self) -> Option<String> {
        self.symbol().map(|symbol| demangle(symbol.name))
    }

    /// The user's own line, past any library code that was inlined there.
    pub fn source(self) -> Option<SourceLine> {
        SourceLine::of(Frame::own(&self.module.frames(self.address))?)
    }

    /// `function+0x1c`, or `library.so+0x4a21c` where no symbol covers it.
    pub fn label(self) -> String {
        match self.symbol() {
            Some(symbol) => format!("{}+{:#x}", demangle(symbol.name), self.address - symbol.start),
            None => format!("{}+{:#x}", self.module.name(), self.address),
        }
    }
}

/// A line of a source file. It displays as `conn.rs:118`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// The file, as the compiler named it.
    pub path: Arc<str>,
    /// From 1. The compiler gives none for code that it merged from several lines.
    pub line: Option<u32>,
}

impl SourceLine {
    pub(crate) fn of(frame: &Frame) -> Option<Self> {
        Some(Self { path: frame.file.as_deref()?.into(), line: frame.line })
    }

    /// The file's name, with its folder where the name alone says nothing.
    pub fn file(&self) -> &str {
        let folders = match self.path.rsplit('/').next() {
            Some("mod.rs") => 1,
            Some("lib.rs") => 2,
            _ => 0,
        };
        let slash = self.path.rmatch_indices('/').nth(folders);
        &self.path[slash.map_or(0, |(at, _)| at + 1)..]
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.file())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
