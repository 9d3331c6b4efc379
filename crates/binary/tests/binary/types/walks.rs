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

/// `hashed` is what the random walk is taken for.
fn check(compiler: &str, hashed: &str) {
    let walks = walks(compiler);
    for (line, marks) in SOURCE.1.lines().filter_map(|line| Some((line, line.split_once("// ")?.1)))
    {
        let found = walks.iter().filter(|(_, other)| *other == line).map(|(walk, _)| {
            format!("{:?}{}", walk.step, if walk.escapes { " escapes" } else { "" })
        });
        let expected = marks.split(", ").map(|mark| mark.replace("Hashed", hashed));
        assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(expected), "{compiler}: {line}");
    }
    let (sweep, _) = walks.iter().find(|(_, line)| line.contains("items[i].value")).unwrap();
    assert_eq!(sweep.touched.iter().map(|(_, width)| width).sum::<u16>(), 16);
}

#[test]
fn loops_show_their_steps_and_what_they_touch() {
    check("cc", if cfg!(target_arch = "x86_64") { "Hashed" } else { "Unknown" });
}

#[test]
#[ignore = "needs clang and gcc-aarch64-linux-gnu"]
fn so_do_those_of_clang_and_of_aarch64() {
    check("clang", "Hashed");
    // The model has no shifted operands, so this loop is left to the sampled addresses.
    check("aarch64-linux-gnu-gcc", "Unknown");
}
