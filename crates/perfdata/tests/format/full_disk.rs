//! Writes that fail, brought about by a limit on the size of files.

use std::fs;
use std::process::Command;

use linesight_perfdata::additions::Kind;
use linesight_perfdata::{Compression, Error, Recording, append};

use crate::fixtures::{finish, in_memory};

const MARKER: &str = "LINESIGHT_TEST_SMALL_FILES";

/// Runs a test again in a process whose files cannot pass 128 KiB. Gives `true` in that process.
fn has_small_files(test: &str) -> bool {
    if std::env::var_os(MARKER).is_some() {
        return true;
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 256; exec "$0" "$1""#]).env(MARKER, "1");
    let output = shell.arg(std::env::current_exe().unwrap()).arg(test).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
    false
}

#[test]
fn a_failed_append_changes_nothing() {
    if has_small_files("a_failed_append_changes_nothing") {
        let bytes = finish(in_memory(Compression::None, 100));
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &bytes).unwrap();
        assert!(matches!(append(file.path(), Kind::Names, &[7; 400_000]), Err(Error::Io(_))));
        assert!(fs::read(&file).unwrap() == bytes);
    }
}

#[test]
fn a_failed_spool_names_tmpdir() {
    if has_small_files("a_failed_spool_names_tmpdir") {
        for compression in [Compression::None, Compression::Zstd] {
            let bytes = finish(in_memory(compression, 20_000));
            let message = Recording::from_reader(&bytes[..]).unwrap_err().to_string();
            assert!(message.contains("TMPDIR"), "{message}");
        }
    }
}
