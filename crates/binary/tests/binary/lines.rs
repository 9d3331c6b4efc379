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

fn check_c(command: &str) {
    let fixture = Fixture::new();
    fixture.write("a.c", C);
    fixture.run(&format!("{command} -O2 a.c -o a"));
    assert_sees_inlining(&fixture.open("a"));
}

#[test]
fn c_in_each_form_of_dwarf() {
    for flags in ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-g -gz", "-g -no-pie"] {
        check_c(&format!("cc {flags}"));
    }
}
