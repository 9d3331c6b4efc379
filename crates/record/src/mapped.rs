//! Opens the file behind another process's mapping.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use linesight_binary::{Binary, BuildId};
use linesight_perfdata::{Inode, Mmap};

/// A mapped file, as the kernel described it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MappedFile {
    pub path: Box<[u8]>,
    inode: Option<Inode>,
    build_id: Option<BuildId>,
}

impl MappedFile {
    pub fn of(map: &Mmap) -> Self {
        Self {
            path: map.path.into(),
            inode: map.inode,
            build_id: map.build_id.and_then(BuildId::new),
        }
    }

    /// Opens the file that process `pid` has mapped, and never one that has taken its place.
    pub fn open(&self, pid: u32) -> Option<Binary> {
        if *self.path == *b"[vdso]" {
            return Binary::vdso().ok();
        }
        let path = Path::new(OsStr::from_bytes(&self.path));
        let process = PathBuf::from(format!("/proc/{pid}"));
        // The process may be in another mount namespace, or gone, or its program deleted.
        let inside = process.join("root").join(path.strip_prefix("/").ok()?);
        let identified = self.inode.is_some() || self.build_id.is_some();
        let program = identified.then(|| process.join("exe"));
        [inside, path.into()].into_iter().chain(program).find_map(|path| self.open_if_same(&path))
    }

    fn open_if_same(&self, path: &Path) -> Option<Binary> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        let binary = Binary::open(path).ok()?;
        let same = match self.build_id {
            Some(expected) => binary.build_id().is_some_and(|id| id.matches(&expected)),
            None => self.inode.is_none_or(|inode| inode.number == file.ino()),
        };
        same.then_some(binary)
    }
}
