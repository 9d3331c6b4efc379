//! Source lines through inlining.

use linesight_binary::{Binary, Frame, Language};

use crate::fixture::{Fixture, addresses, function};

pub const C: &str = "\
struct counter { long hits; };
static inline void bump(volatile struct counter *c) {
    c->hits += 3;
}
__attribute__((noinline)) void serve(struct counter *c) {
    bump(c);
}
int main(void) { static struct counter c; serve(&c); return 0; }
";

/// `function file:line` for each frame.
fn describe(frames: &[Frame]) -> Vec<String> {
    let describe = |frame: &Frame| {
        let file = frame.file.as_deref().and_then(|path| path.rsplit('/').next());
        let function = frame.function.as_deref().unwrap_or("?");
        format!("{function} {}:{}", file.unwrap_or("?"), frame.line.unwrap_or(0))
    };
    frames.iter().map(describe).collect()
}

/// Asserts that `binary`, built from [`C`] as `a.c`, shows `bump` inlined into `serve`.
#[track_caller]
pub fn assert_sees_inlining(binary: &Binary) {
    let all: Vec<_> = addresses(function(binary, "serve")).map(|at| binary.frames(at)).collect();
    let inlined = all.iter().find(|frames| frames.len() == 2).expect("no inlined frame");
    assert_eq!(describe(inlined), ["bump a.c:3", "serve a.c:6"]);
    assert!(inlined.iter().all(|frame| frame.language == Language::C));
}

pub fn build_c(command: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.write("a.c", C);
    fixture.run(&format!("{command} -O2 a.c -o a"));
    fixture
}

fn check_c(commands: &[&str]) {
    for command in commands {
        println!("{command}");
        assert_sees_inlining(&build_c(command).open("a"));
    }
}

#[test]
fn c_in_each_form_of_dwarf() {
    check_c(&[
        "cc -gdwarf-3",
        "cc -gdwarf-4",
        "cc -gdwarf-5",
        "cc -g -no-pie",
        "cc -g -gz",
        "cc -g -Wl,--compress-debug-sections=zlib-gnu",
        "cc -gdwarf-4 -gsplit-dwarf",
        "cc -gdwarf-5 -gsplit-dwarf",
    ]);
}

#[test]
#[ignore = "needs clang, and binutils 2.40 for zstd"]
fn c_from_other_tools() {
    check_c(&[
        "clang -gdwarf-4",
        "clang -gdwarf-5 -ffunction-sections",
        "clang -gdwarf-4 -gsplit-dwarf",
        "clang -gdwarf-5 -gsplit-dwarf",
        "gcc -g -gdwarf64",
        "gcc -g -flto -shared -fPIC",
        "gcc -g -Wl,--compress-debug-sections=zstd",
    ]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn c_in_32_bit_elf() {
    check_c(&["cc -g -m32 -nostdlib -shared -fPIC"]);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn c_in_big_endian_elf() {
    check_c(&["aarch64-linux-gnu-gcc -g -gz -mbig-endian -nostdlib -shared -fPIC"]);
}

#[test]
fn no_frames_without_debug_information() {
    let binary = build_c("cc").open("a");
    assert!(addresses(function(&binary, "serve")).all(|at| binary.frames(at).is_empty()));
}

/// Asserts that library code is inlined into `name`, always at the user's frame `expected`.
#[track_caller]
fn assert_skips_library(binary: &Binary, name: &str, expected: &str, language: Language) {
    let all = addresses(function(binary, name)).map(|at| binary.frames(at));
    let inlined: Vec<_> = all.filter(|it| it.first().is_some_and(Frame::is_library)).collect();
    assert!(!inlined.is_empty(), "no library code in {name}");
    for frames in inlined {
        let own = Frame::own(&frames).unwrap();
        assert_eq!(describe(std::slice::from_ref(own)), [expected], "{frames:#?}");
        assert_eq!(own.language, language);
    }
}

const CPP: &str = "\
#include <atomic>
#include <vector>
namespace shop { struct Till {
    std::vector<std::atomic<long>> sums;
    void add(int i) { sums[i].fetch_add(5, std::memory_order_relaxed); }
}; }
__attribute__((noinline)) void sell(shop::Till &till, int i) { till.add(i); }
int main(int n, char **) { shop::Till t{std::vector<std::atomic<long>>(9)}; sell(t, n); }
";

fn check_cpp(commands: &[&str]) {
    let fixture = Fixture::new();
    fixture.write("a.cpp", CPP);
    for command in commands {
        fixture.run(&format!("{command} -O2 a.cpp -o a"));
        assert_skips_library(&fixture.open("a"), "sell", "shop::Till::add a.cpp:5", Language::Cpp);
    }
}

#[test]
fn cpp_shows_the_users_line() {
    check_cpp(&["c++ -g", "c++ -gdwarf-5 -gsplit-dwarf -fdebug-types-section"]);
}

#[test]
#[ignore = "needs clang"]
fn cpp_from_clang_shows_the_users_line() {
    check_cpp(&["clang++ -g", "clang++ -g -gsplit-dwarf"]);
}

const RUST: &str = "\
use std::sync::atomic::{AtomicU64, Ordering};
fn bump(hits: &AtomicU64) {
    hits.fetch_add(3, Ordering::Relaxed);
}
#[inline(never)]
fn serve(hits: &AtomicU64) { bump(hits) }
fn main() { serve(std::hint::black_box(&AtomicU64::new(0))) }
";

fn build_rust(flags: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.write("a.rs", RUST);
    fixture.run(&format!("rustc -O -g {flags} a.rs"));
    fixture
}

#[test]
fn rust_shows_the_users_line() {
    for flags in ["", "-Csymbol-mangling-version=v0 -Csplit-debuginfo=packed"] {
        let fixture = build_rust(flags);
        assert_skips_library(&fixture.open("a"), "a::serve", "a::bump a.rs:3", Language::Rust);
    }
}

#[test]
fn discarded_functions_cover_no_code() {
    let fixture = Fixture::new();
    let unused = format!("void unused(volatile int *p) {{ {} }}", "*p += 1;".repeat(2000));
    fixture.write("unused.c", unused);
    fixture.write("a.c", C);
    fixture.run("cc -g -O2 -fPIE -pie -ffunction-sections -Wl,--gc-sections unused.c a.c -o a");
    let binary = fixture.open("a");
    assert_sees_inlining(&binary);
    let mut everywhere = binary.functions().iter().flat_map(addresses);
    assert!(everywhere.all(|at| !describe(&binary.frames(at)).concat().contains("unused")));
}

#[test]
fn threads_share_one_binary() {
    let binary = build_c("cc -g -gz").open("a");
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_sees_inlining(&binary));
        }
    });
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn lines_agree_with_llvm_symbolizer() {
    let fixture = build_rust("");
    let binary = fixture.open("a");
    let code: Vec<_> = binary.functions().iter().flat_map(addresses).step_by(53).collect();
    let list: String = code.iter().map(|at| format!("{:#x} ", at.0)).collect();
    let output = fixture.run(&format!("llvm-symbolizer -e a --functions=none --basenames {list}"));
    let answers: Vec<_> = output.split_terminator("\n\n").collect();
    assert_eq!(answers.len(), code.len());

    let mut inlined = 0;
    for (&at, answer) in code.iter().zip(answers) {
        let theirs = answer.lines().map(|line| line.rsplit_once(':').unwrap().0);
        let theirs: Vec<_> = theirs.filter(|place| !place.ends_with(":0")).collect();
        let frames = describe(&binary.frames(at));
        let ours = frames.iter().map(|frame| frame.rsplit_once(' ').unwrap().1);
        let ours: Vec<_> = ours.filter(|place| !place.ends_with(":0")).collect();
        assert_eq!(ours, theirs, "at {:#x}", at.0);
        inlined += usize::from(ours.len() > 1);
    }
    assert!(inlined > 1000, "only {inlined} inlined addresses");
}
