//! The two ways to name a byte of an ELF file, and the segments that relate them.

use serde::{Deserialize, Serialize};

/// An address as the file's own symbols and DWARF give it, before the loader moves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ElfAddress(pub u64);

/// A position in the file, which is what a mapping records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileOffset(pub u64);

/// A part of the file that the loader maps (`PT_LOAD`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// Where it starts in the file.
    pub offset: FileOffset,
    /// Where it starts in memory.
    pub address: ElfAddress,
    /// How many bytes come from the file.
    pub file_size: u64,
    /// How many bytes it takes in memory. Those past `file_size` are `.bss`.
    pub memory_size: u64,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether the program, or its loader, writes to it.
    pub writable: bool,
}

impl Segment {
    /// The address of `offset`, if this segment holds it.
    #[inline]
    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        let within = offset.0.checked_sub(self.offset.0).filter(|&at| at < self.file_size)?;
        self.address.0.checked_add(within).map(ElfAddress)
    }
}

/// The block of thread-locals that each thread gets a copy of (`PT_TLS`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TlsSegment {
    /// Its size in memory.
    pub size: u64,
    /// The alignment of each copy.
    pub align: u64,
}
