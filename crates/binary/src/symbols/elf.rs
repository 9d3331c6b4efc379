//! The symbol tables of an ELF file.

use std::borrow::Cow;
use std::io::Read;

use object::{Object, ObjectSymbol, SymbolKind};

use super::aliases::{Listed, choose};
use super::{SymbolTable, plt};
use crate::Bytes;
use crate::elf::Elf;

/// MiniDebugInfo holds only function names: a few megabytes for the largest programs.
const MAX_MINI_DEBUG_INFO: u64 = 256 << 20;

pub(crate) struct Symbols {
    pub(crate) functions: SymbolTable,
    pub(crate) variables: SymbolTable,
    pub(crate) thread_locals: SymbolTable,
}

impl Symbols {
    /// Reads the exported symbols and the fullest table there is: the debug file's, the file's
    /// own, which `strip` may have thinned, or MiniDebugInfo's.
    pub(crate) fn read(elf: &Elf, debug_file: Option<&Elf>) -> Self {
        let full = debug_file.into_iter().chain([elf]).find(|elf| elf.header(".symtab").is_some());
        let mini = full.is_none().then(|| mini_debug_info(elf)).flatten();
        let full = full.or(mini.as_ref());

        let mut lists = Lists::default();
        if let Some(elf) = full
            && let Some(file) = elf.object()
        {
            file.symbols().for_each(|symbol| lists.add(elf, &file, &symbol, true));
        }
        if let Some(file) = elf.object() {
            file.dynamic_symbols()
                .for_each(|symbol| lists.add(elf, &file, &symbol, full.is_some()));
            let stubs = plt::stubs(elf, &file, &lists.functions);
            lists.functions.extend(stubs);
        }
        Self {
            functions: choose(lists.functions),
            variables: choose(lists.variables),
            thread_locals: choose(lists.thread_locals),
        }
    }
}

#[derive(Default)]
struct Lists<'a> {
    functions: Vec<Listed<'a>>,
    variables: Vec<Listed<'a>>,
    thread_locals: Vec<Listed<'a>>,
}

impl<'a> Lists<'a> {
    /// `complete` says that every function is listed. Only then does the next symbol show where
    /// one without a size ends.
    fn add(
        &mut self,
        elf: &Elf,
        file: &object::File<'_>,
        symbol: &object::Symbol<'a, '_>,
        complete: bool,
    ) {
        let section = symbol.section_index().and_then(|at| elf.sections.get(at.0.checked_sub(1)?));
        let (Some(section), Ok(name)) = (section, symbol.name_bytes()) else { return };
        // `$x` and `$d` mark code and data on Arm and RISC-V, and `.L` an assembler's own labels.
        if matches!(name, [] | [b'$', ..] | [b'.', b'L', ..]) {
            return;
        }
        let (mut start, size) = (symbol.address(), symbol.size());
        let list = match symbol.kind() {
            SymbolKind::Tls if size > 0 => &mut self.thread_locals,
            _ if !section.addresses.contains(&start) => return,
            SymbolKind::Text | SymbolKind::Unknown if section.executable => {
                if file.architecture() == object::Architecture::Arm {
                    start &= !1; // The low bit only says that it is Thumb code.
                }
                &mut self.functions
            }
            // Data without a size is a linker's marker, such as `_edata`.
            SymbolKind::Data | SymbolKind::Unknown if size > 0 => &mut self.variables,
            _ => return,
        };
        let limit = if complete { section.addresses.end } else { start };
        list.push(Listed { start, size, limit, name: unversioned(name), local: symbol.is_local() });
    }
}

/// `memcpy` for `memcpy@@GLIBC_2.14`.
fn unversioned(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.split(|&byte| byte == b'@').next().unwrap_or(name))
}

/// The xz-compressed ELF file that Fedora and its relatives leave in stripped binaries.
fn mini_debug_info(elf: &Elf) -> Option<Elf> {
    let packed = elf.section(".gnu_debugdata")?.bytes;
    let mut unpacked = Vec::new();
    let reader = lzma_rust2::XzReader::new(&*packed, false);
    reader.take(MAX_MINI_DEBUG_INFO).read_to_end(&mut unpacked).ok()?;
    Elf::new(&elf.path, Bytes::new(unpacked)).ok()
}
