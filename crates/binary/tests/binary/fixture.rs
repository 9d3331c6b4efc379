//! Programs compiled from source in a temporary folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use linesight_binary::{Binary, ElfAddress, Symbol, demangle};
use tempfile::TempDir;

pub struct Fixture(TempDir);

impl Fixture {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes the folders that it needs.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Runs a command, split at spaces, in the folder. It must succeed. Returns what it printed.
    pub fn run(&self, command: &str) -> String {
        let mut words = command.split_whitespace();
        let output =
            (Command::new(words.next().unwrap()).args(words).current_dir(&self.0).output())
                .unwrap_or_else(|error| panic!("{command}: {error}"));
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn open(&self, name: &str) -> Binary {
        Binary::open(self.path(name)).unwrap()
    }
}

/// The function with this demangled name: the largest part, if the compiler split it.
pub fn function<'a>(binary: &'a Binary, name: &str) -> Symbol<'a> {
    let parts = binary.functions().iter().filter(|symbol| demangle(symbol.name) == name);
    parts.max_by_key(|symbol| symbol.size).unwrap_or_else(|| panic!("no function {name}"))
}

/// The address of each byte of a symbol.
pub fn addresses(symbol: Symbol<'_>) -> impl Iterator<Item = ElfAddress> + use<> {
    (symbol.start..symbol.start + symbol.size).map(ElfAddress)
}
