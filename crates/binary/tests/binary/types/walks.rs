//! How instructions move through memory, against a source that marks the right answers.

use std::collections::BTreeSet;

use linesight_binary::ElfAddress;
use linesight_binary::types::Walk;

use super::Program;
use crate::fixture::Fixture;

const SOURCE: (&str, &str) = ("walks.c", include_str!("walks.c"));

/// The walk of each access on a marked line, with that line.
fn walks(compiler: &str) -> Vec<(Walk, &'static str)> {
    let flags = "-O2 -g -fno-tree-vectorize -fno-unroll-loops walks.c other.c -o program";
    let Program { binary, code } =
        Program::build(&Fixture::new(), SOURCE, &[&format!("{compiler} {flags}")]);
    let marked = code
        .iter()
        .filter(|(it, line)| line.contains("// ") && it.accesses.iter().any(|it| !it.implicit));
    marked.map(|(it, line)| (binary.walk(ElfAddress(it.address)).unwrap(), *line)).collect()
}

fn check(compiler: &str) {
    let walks = walks(compiler);
    for (walk, line) in &walks {
        let found = format!("// {:?}{}", walk.step, if walk.escapes { ", escapes" } else { "" });
        assert!(line.ends_with(&found), "{line}: {walk:?}");
    }
    let lines: BTreeSet<_> = walks.iter().map(|(_, line)| line).collect();
    assert_eq!(lines.len(), SOURCE.1.matches("// ").count());

    let (sweep, _) = walks.iter().find(|(_, line)| line.contains("items[i].value")).unwrap();
    assert_eq!(sweep.touched.iter().map(|(_, width)| width).sum::<u16>(), 16);
}

#[test]
fn loops_show_their_steps_and_what_they_touch() {
    check("cc");
}

#[test]
#[ignore = "needs clang and gcc-aarch64-linux-gnu"]
fn so_do_those_of_clang_and_of_aarch64() {
    check("clang");
    check("aarch64-linux-gnu-gcc");
}
