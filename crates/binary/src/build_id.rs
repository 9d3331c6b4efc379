//! The hash by which a linker identifies one build of a file.

use std::fmt;

const CAPACITY: usize = 32;
/// perf.data has room for this many bytes. Longer ids are cut, and perf before 5.11 pads shorter
/// ones with zeros without saying so.
const RECORDED: usize = 20;

/// A GNU build id. It displays as hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl BuildId {
    /// `None` if `id` is empty or all zeros, which is how recordings say "unknown".
    pub fn new(id: &[u8]) -> Option<Self> {
        let len = id.len().min(CAPACITY);
        let mut bytes = [0; CAPACITY];
        bytes[..len].copy_from_slice(&id[..len]);
        (bytes != [0; CAPACITY]).then_some(Self { bytes, len })
    }

    /// The id's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Whether both name the same build, even if a recording padded or cut one of them.
    pub fn matches(&self, other: &Self) -> bool {
        self.bytes[..RECORDED] == other.bytes[..RECORDED]
    }

    /// The names that this id may be filed under: as it is, and without padding if it may be an
    /// MD5 or xxHash id.
    pub(crate) fn spellings(self) -> impl Iterator<Item = String> {
        let unpadded = [16, 8].into_iter().filter(move |&len| {
            self.len == RECORDED && self.bytes[len..].iter().all(|&byte| byte == 0)
        });
        [self.len]
            .into_iter()
            .chain(unpadded)
            .map(move |len| self.to_string()[..2 * len].to_owned())
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
