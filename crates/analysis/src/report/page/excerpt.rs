//! The text around hot source lines.
//!
//! A page is passed around, and a recording can name any path. So text comes only from a regular
//! file that is named like source code once links are followed, a few short lines at a time.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use linesight_binary::open_regular;
use rustc_hash::FxHashMap;

use super::Position;
use super::list::List;
use crate::query::Groups;
use crate::{SourceLine, Table, Value};

/// The lines shown on each side, and the characters of each.
const CONTEXT: u32 = 3;
const LINE_LENGTH: usize = 160;
const FILE_SIZE: u64 = 16 << 20;
const EXTENSIONS: &str = "c h cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc tpp cppm ixx cu \
    cuh m mm s asm rs go zig d swift f for f77 f90 f95 f03 f08 adb ads pas ml hs nim odin pyx";

/// A row of the table by source line.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// The line, or `None` for the code that has no debug information.
    pub source: Option<SourceLine>,
    /// That line and its neighbours, with their numbers.
    pub text: Result<Vec<(u32, String)>, NoText>,
}

/// Why a line's text is not shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoText {
    /// There is no line to show.
    #[error("The compiler gave this code no line.")]
    NoLine,
    /// The file could not be read.
    #[error("The source file cannot be read at the path where it was compiled.")]
    Missing,
    /// The path leads to something else.
    #[error("The file is not source code of up to 16 MiB.")]
    NotSource,
    /// Its lines may no longer be those that ran.
    #[error("The source file is newer than the program or its recording.")]
    Changed,
}

impl From<io::Error> for NoText {
    fn from(_: io::Error) -> Self {
        Self::Missing
    }
}

/// For each line, when its binary or its recording was written, whichever was first.
pub fn build_times<'g, 'a: 'g>(
    groups: impl Iterator<Item = &'g Groups<'a>>,
    lines: &List,
) -> FxHashMap<Position, SystemTime> {
    let mut times = FxHashMap::<Position, SystemTime>::default();
    for (recording, groups) in groups.enumerate() {
        let mut binaries = FxHashMap::default();
        for (at, _) in groups.located() {
            let Some(module) = at.code().map(|code| code.module) else { continue };
            let linked = binaries
                .entry(module.id.0)
                .or_insert_with(|| fs::metadata(&*module.path).and_then(|it| it.modified()).ok());
            for time in linked.iter().chain(&at.profile.written) {
                let earliest = times.entry(lines.position(recording, &at)).or_insert(*time);
                *earliest = *time.min(earliest);
            }
        }
    }
    times
}

pub fn all(lines: &Table, built: &FxHashMap<Position, SystemTime>) -> Vec<Excerpt> {
    let mut excerpts = vec![Excerpt { source: None, text: Err(NoText::NoLine) }; lines.rows.len()];
    let mut by_file = FxHashMap::<_, Vec<_>>::default();
    for (position, row) in (0..).zip(&lines.rows) {
        if let Value::Source(source) = &row.values[0] {
            by_file.entry(&source.path).or_default().push((position, source));
        }
    }
    for (path, sources) in by_file {
        let file = SourceFile::read(Path::new(&**path));
        for (position, source) in sources {
            let text = source.line.ok_or(NoText::NoLine).and_then(|line| {
                file.as_ref().map_err(|why| *why)?.around(line, built.get(&position).copied())
            });
            excerpts[usize::from(position)] = Excerpt { source: Some(source.clone()), text };
        }
    }
    excerpts
}

struct SourceFile {
    modified: SystemTime,
    text: String,
}

impl SourceFile {
    fn read(path: &Path) -> Result<Self, NoText> {
        // A relative path is relative to a folder that the binary does not name.
        let path =
            path.canonicalize().ok().filter(|_| path.is_absolute()).ok_or(NoText::Missing)?;
        let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
        if !EXTENSIONS.split_whitespace().any(|known| known.eq_ignore_ascii_case(extension)) {
            return Err(NoText::NotSource);
        }
        let (file, mut bytes) = (open_regular(&path)?, Vec::new());
        let modified = file.metadata()?.modified()?;
        if file.take(FILE_SIZE + 1).read_to_end(&mut bytes)? as u64 > FILE_SIZE {
            return Err(NoText::NotSource);
        }
        Ok(Self { modified, text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    fn around(&self, line: u32, built: Option<SystemTime>) -> Result<Vec<(u32, String)>, NoText> {
        let near = (1..=line.saturating_add(CONTEXT)).zip(self.text.lines());
        let near: Vec<_> = near
            .skip(line.saturating_sub(CONTEXT + 1) as usize)
            .map(|(number, text)| (number, text.chars().take(LINE_LENGTH).collect()))
            .collect();
        let is_current = built.is_some_and(|built| self.modified <= built)
            && near.iter().any(|(number, _)| *number == line);
        is_current.then_some(near).ok_or(NoText::Changed)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::Duration;

    use super::*;

    #[test]
    fn text_comes_only_from_unchanged_source_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let text: String = (1..=9).map(|number| format!("line {number}\r\n")).collect();
        for name in ["main.c", "notes.txt"] {
            fs::write(path(name), &text).unwrap();
        }
        symlink(path("notes.txt"), path("link.c")).unwrap();
        fs::create_dir(path("folder.c")).unwrap();
        fs::File::create(path("huge.c")).unwrap().set_len(FILE_SIZE + 1).unwrap();
        let later = SystemTime::now() + Duration::from_secs(60);
        let read = |name, line, built| SourceFile::read(&path(name))?.around(line, Some(built));

        let expected = (1..=5).map(|number| (number, format!("line {number}"))).collect();
        assert_eq!(read("main.c", 2, later), Ok(expected));
        assert_eq!(read("main.c", 2, SystemTime::UNIX_EPOCH), Err(NoText::Changed));
        assert_eq!(read("main.c", 10, later), Err(NoText::Changed));
        for name in ["notes.txt", "link.c", "huge.c"] {
            assert_eq!(read(name, 2, later), Err(NoText::NotSource), "{name}");
        }
        for name in ["absent.c", "folder.c"] {
            assert_eq!(read(name, 2, later), Err(NoText::Missing), "{name}");
        }
    }
}
