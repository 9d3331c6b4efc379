//! Each way of finding a binary and its debug information, and of refusing the wrong ones.

use std::fs;

use linesight_binary::{Binary, BuildId, Finder, Search, Unavailable};

use crate::fixture::{Fixture, addresses, function};
use crate::lines::{C, assert_sees_inlining, build_c};

/// Builds the stripped program `a` and its debug file `a.debug`.
pub fn stripped(flags: &str) -> Fixture {
    let fixture = build_c(&format!("cc -g {flags}"));
    fixture.run("objcopy --only-keep-debug a a.debug");
    fixture.run("strip a");
    fixture
}

pub fn id_of(fixture: &Fixture, name: &str) -> BuildId {
    *fixture.open(name).build_id().unwrap()
}

pub fn move_file(fixture: &Fixture, from: &str, to: &str) {
    fixture.write(to, "");
    fs::rename(fixture.path(from), fixture.path(to)).unwrap();
}

/// `.build-id/ab/cdef...`
pub fn id_path(id: BuildId) -> String {
    let hex = id.to_string();
    format!(".build-id/{}/{}", &hex[..2], &hex[2..])
}

/// Builds a program whose lines are one off, so that using its files would show.
pub fn build_other(fixture: &Fixture, flags: &str) {
    fixture.write("a.c", format!("\nint other;{C}"));
    fixture.run(&format!("cc -g -O2 {flags} a.c -o other"));
}

pub fn is_nameless(binary: &Binary) -> bool {
    binary.functions().iter().all(|symbol| symbol.name != "serve")
}

fn open_in_symfs(fixture: &Fixture, path: &str) -> Binary {
    let search = Search { symfs: Some(fixture.path("root")), ..Search::default() };
    Finder::new(search).open(path.as_ref(), None).unwrap()
}

#[test]
fn by_build_id_under_a_symfs() {
    let fixture = stripped("-Wl,--build-id");
    let filed = format!("root/usr/lib/debug/{}.debug", id_path(id_of(&fixture, "a")));
    move_file(&fixture, "a", "root/srv/a");
    move_file(&fixture, "a.debug", &filed);
    assert_sees_inlining(&open_in_symfs(&fixture, "/srv/a"));

    build_other(&fixture, "-Wl,--build-id");
    move_file(&fixture, "other", &filed);
    assert!(is_nameless(&open_in_symfs(&fixture, "/srv/a")));
}

#[test]
fn by_debug_link_with_a_build_id_or_a_checksum() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let fixture = stripped(flags);
        fixture.run("objcopy --add-gnu-debuglink=a.debug a");
        move_file(&fixture, "a", "root/srv/a");
        let mut place = "a.debug";
        for next in
            ["root/srv/a.debug", "root/srv/.debug/a.debug", "root/usr/lib/debug/srv/a.debug"]
        {
            move_file(&fixture, place, next);
            assert_sees_inlining(&open_in_symfs(&fixture, "/srv/a"));
            place = next;
        }
        build_other(&fixture, flags);
        move_file(&fixture, "other", place);
        assert!(is_nameless(&open_in_symfs(&fixture, "/srv/a")));
    }
}

#[test]
fn a_rebuilt_binary_comes_from_perfs_cache_or_not_at_all() {
    let fixture = stripped("-Wl,--build-id=md5");
    let id = id_of(&fixture, "a");
    let padded = BuildId::new(&[id.as_bytes(), &[0; 4]].concat()).unwrap();
    let cache = Some(fixture.path("cache"));
    let finder = Finder::new(Search { build_id_cache: cache, ..Search::default() });
    let open = || finder.open(&fixture.path("a"), Some(&padded));
    assert_eq!(open().unwrap().build_id(), Some(&id));

    build_other(&fixture, "-Wl,--build-id=md5");
    move_file(&fixture, "a", "recorded");
    move_file(&fixture, "other", "a");
    assert!(matches!(open(), Err(Unavailable::Mismatch { .. })));

    move_file(&fixture, "recorded", &format!("cache/{}/elf", id_path(id)));
    move_file(&fixture, "a.debug", &format!("cache/{}/debug", id_path(id)));
    assert_sees_inlining(&open().unwrap());
}

#[test]
fn a_deleted_files_successor_must_prove_itself() {
    let fixture = build_c("cc -g -Wl,--build-id");
    let finder = Finder::new(Search::default());
    let path = fixture.path("a (deleted)");
    assert!(matches!(finder.open(&path, None), Err(Unavailable::Unidentified { .. })));
    assert_sees_inlining(&finder.open(&path, Some(&id_of(&fixture, "a"))).unwrap());
}

#[test]
fn paths_that_are_no_longer_binaries_give_errors() {
    let fixture = Fixture::new();
    fixture.run("mkfifo fifo");
    fixture.write("folder/empty", "");
    fixture.write("script", "#!/bin/sh\necho this is no ELF file\n");
    for (name, cause) in [
        ("fifo", "not a regular file"),
        ("folder", "not a regular file"),
        ("/dev/null", "not a regular file"),
        ("missing", "No such file"),
        ("folder/empty", "not a readable ELF file"),
        ("script", "not a readable ELF file"),
    ] {
        let message = Binary::open(fixture.path(name)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn split(compiler: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.write("a.c", C);
    fixture.run(&format!("{compiler} -O2 -gsplit-dwarf -c a.c"));
    fixture.run("cc a.o -o a");
    fixture
}

#[test]
fn split_dwarf_moves_with_the_binary_and_a_stale_one_is_ignored() {
    let fixture = split("cc -g");
    move_file(&fixture, "a", "moved/a");
    move_file(&fixture, "a.dwo", "moved/a.dwo");
    assert_sees_inlining(&fixture.open("moved/a"));

    fixture.write("a.c", C.replace("bump", "stale").replace("serve", "other"));
    fixture.run("cc -g -O2 -gsplit-dwarf -c a.c");
    move_file(&fixture, "a.dwo", "moved/a.dwo");
    let binary = fixture.open("moved/a");
    for at in addresses(function(&binary, "serve")) {
        let frames = binary.frames(at);
        assert!(frames.iter().all(|frame| frame.line.is_some()));
        assert_eq!(
            frames.iter().map(|it| it.function.as_deref()).collect::<Vec<_>>(),
            [Some("serve")]
        );
    }
}

#[test]
#[ignore = "needs clang, dwp and llvm-dwp"]
fn split_dwarf_in_a_package() {
    for (compiler, packager) in [("gcc -gdwarf-4", "dwp"), ("clang -gdwarf-5", "llvm-dwp")] {
        let fixture = split(compiler);
        fixture.run(&format!("{packager} -e a -o a.dwp"));
        fs::remove_file(fixture.path("a.dwo")).unwrap();
        assert_sees_inlining(&fixture.open("a"));
    }
}

#[test]
#[ignore = "needs dwz"]
fn entries_that_dwz_moved_to_a_supplement() {
    for flags in ["", "--dwarf-5"] {
        let fixture = build_c("gcc -g -Wl,--build-id");
        fixture.run("cp a b");
        fixture.run(&format!("dwz {flags} -m shared.debug a b"));
        assert_sees_inlining(&fixture.open("a"));

        // Another program's supplement has other strings at the same offsets.
        fixture.write("a.c", C.replace("bump", "misleading"));
        fixture.run("gcc -g -O2 a.c -o b");
        fixture.run("cp b c");
        fixture.run(&format!("dwz {flags} -m shared.debug b c"));
        let binary = fixture.open("a");
        let frames = addresses(function(&binary, "serve")).map(|at| binary.frames(at));
        let inlined: Vec<_> = frames.filter(|frames| frames.len() == 2).collect();
        assert!(!inlined.is_empty() && inlined.iter().all(|frames| frames[0].function.is_none()));
    }
}
