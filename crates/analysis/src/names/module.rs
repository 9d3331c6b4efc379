//! One mapped file and the names in it. Only this file asks a [`Binary`] anything.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use linesight_binary::{
    Binary, ElfAddress, FileOffset, Finder, Frame, Segment, Symbol, SymbolTable, Unavailable,
};

use super::kernel::Kernel;
use crate::timeline::{File, FileId, FileKind, KERNEL_IMAGE, Mapping};

/// Opens its file only when a sample needs it.
pub struct Module {
    pub id: FileId,
    /// The path as recorded.
    pub path: Arc<str>,
    file: File,
    finder: Finder,
    kernel: Arc<Kernel>,
    binary: OnceLock<Result<Box<Binary>, Unavailable>>,
    generated: OnceLock<Option<SymbolTable>>,
}

/// Where one process loaded a binary.
#[derive(Clone, Debug)]
pub struct Image {
    /// A runtime address less its address in the binary.
    pub bias: u64,
    /// The runtime addresses of all its segments.
    pub extent: Range<u64>,
}

impl Module {
    pub fn new(id: FileId, file: &File, finder: &Finder, kernel: &Arc<Kernel>) -> Self {
        Self {
            id,
            path: String::from_utf8_lossy(&file.path).into(),
            file: file.clone(),
            finder: finder.clone(),
            kernel: kernel.clone(),
            binary: OnceLock::new(),
            generated: OnceLock::new(),
        }
    }

    /// The name that reports show.
    pub fn name(&self) -> &str {
        match self.file.kind {
            FileKind::Generated { .. } => "[generated code]",
            FileKind::Kernel if self.path.starts_with(KERNEL_IMAGE) => KERNEL_IMAGE,
            _ => self.path.rsplit('/').next().unwrap_or_default(),
        }
    }

    /// Whether its symbols hold runtime addresses rather than a binary's own.
    #[inline]
    pub fn is_absolute(&self) -> bool {
        self.file.kind != FileKind::User
    }

    /// Where the binary lies, given one mapping of its code.
    pub fn image(&self, code: &Mapping) -> Option<Image> {
        let segments = self.segments();
        // Segments can share a page of the file, so take the one that fills most of the mapping.
        let overlap = |segment: &&Segment| {
            let end =
                segment.offset.0.saturating_add(segment.file_size).min(code.offset_of(code.end));
            end.saturating_sub(segment.offset.0.max(code.offset))
        };
        let text = segments.iter().filter(|segment| segment.executable).max_by_key(overlap)?;
        let bias = code.start.wrapping_sub(code.offset);
        let bias = bias.wrapping_add(text.offset.0).wrapping_sub(text.address.0);
        let start = segments.iter().map(|segment| segment.address.0).min()?;
        let end = segments.iter().map(|s| s.address.0.saturating_add(s.memory_size)).max()?;
        Some(Image { bias, extent: start.wrapping_add(bias)..end.wrapping_add(bias) })
    }

    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        self.segments().iter().find_map(|segment| segment.address_of(offset))
    }

    #[inline]
    pub fn function(&self, address: u64) -> Option<Symbol<'_>> {
        match self.file.kind {
            FileKind::User => self.binary()?.functions().find(address),
            FileKind::Kernel => self.kernel.symbols(&self.finder)?.functions.find(address),
            FileKind::Generated { pid } => {
                self.generated.get_or_init(|| self.finder.perf_map(pid)).as_ref()?.find(address)
            }
        }
    }

    #[inline]
    pub fn variable(&self, address: u64) -> Option<Symbol<'_>> {
        match self.file.kind {
            FileKind::Kernel => self.kernel.symbols(&self.finder)?.variables.find(address),
            _ => self.binary()?.variables().find(address),
        }
    }

    /// The inlined calls at `address`, innermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        self.binary().map(|binary| binary.frames(ElfAddress(address))).unwrap_or_default()
    }

    /// Why the file gave no names, if it was asked for any.
    pub fn failure(&self) -> Option<&Unavailable> {
        self.binary.get()?.as_ref().err()
    }

    fn segments(&self) -> &[Segment] {
        self.binary().map_or(&[], Binary::segments)
    }

    #[inline]
    fn binary(&self) -> Option<&Binary> {
        if self.is_absolute() {
            return None;
        }
        let path = Path::new(OsStr::from_bytes(&self.file.path));
        let open = || self.finder.open(path, self.file.build_id.as_ref()).map(Box::new);
        self.binary.get_or_init(open).as_deref().ok()
    }
}
