//! Damaged files give fewer names, never a panic or a hang.

use std::fs;

use linesight_binary::{Binary, ElfAddress, demangle};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{Fixture, addresses, function};
use crate::lines::build_c;

#[test]
fn corrupt_bytes_anywhere() {
    let cases = std::env::var("PROPTEST_CASES").map_or(500, |cases| cases.parse().unwrap());
    for flags in ["-gdwarf-4", "-gdwarf-5", "-g -gz"] {
        // Without padding between segments, most of the file is worth damaging.
        let fixture = build_c(&format!("cc {flags} -nostdlib -shared -fPIC -Wl,-N"));
        let whole = fs::read(fixture.path("a")).unwrap();
        let code: Vec<_> = fixture.open("a").functions().iter().flat_map(addresses).collect();
        let value = prop_oneof![Just(0), Just(0xff), any::<u8>()];
        let edits = prop::collection::vec((any::<Index>(), 1..9usize, value), 1..6);
        let config = Config {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let survives = |edits: Vec<(Index, usize, u8)>| {
            let mut bytes = whole.clone();
            for (at, length, value) in edits {
                bytes
                    .iter_mut()
                    .skip(at.index(whole.len()))
                    .take(length)
                    .for_each(|it| *it = value);
            }
            fixture.write("damaged", bytes);
            let Ok(binary) = Binary::open(fixture.path("damaged")) else { return Ok(()) };
            for &at in code.iter().step_by(3) {
                if let Some(symbol) = binary.functions().find(at.0) {
                    prop_assert!(at.0 - symbol.start < symbol.size);
                }
                prop_assert!(binary.frames(at).iter().all(|frame| frame.line != Some(0)));
                prop_assert!(binary.bytes_at(at).is_none_or(|bytes| !bytes.is_empty()));
            }
            Ok(())
        };
        TestRunner::new(config).run(&edits, survives).unwrap();
    }
}

/// A function that is its own abstract origin, and holds 100,000 nested blocks.
const CYCLE: &str = "
.text
.type spin, %function
spin: .fill 16
.size spin, 16
.section .debug_abbrev
.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
.byte 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x0b, 0x31, 0x13, 0, 0
.byte 3, 0x0b, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0, 0
.section .debug_info
0: .4byte 2f - 0b - 4
.2byte 4
.4byte 0
.byte 8
.byte 1; .8byte spin; .byte 16
1: .byte 2; .8byte spin; .byte 16; .4byte 1b - 0b
.rept 100000
.byte 3; .8byte spin; .byte 16
.endr
2:
";

#[test]
fn cyclic_and_deep_dwarf() {
    let fixture = Fixture::new();
    fixture.write("a.s", CYCLE);
    fixture.run("cc -nostdlib -shared a.s -o a");
    let binary = fixture.open("a");
    let frames = binary.frames(ElfAddress(function(&binary, "spin").start));
    assert_eq!(frames.iter().map(|it| it.function.as_deref()).collect::<Vec<_>>(), [Some("spin")]);
}

#[test]
fn a_name_that_doubles_itself_is_left_mangled() {
    // Each parameter is a pair of the one before it.
    let pairs =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().skip(1).map(|n| format!("S0_IS{n}_S{n}_E"));
    let name = format!("_Z1fI1PIiiE{}Evv", pairs.collect::<String>());
    assert_eq!(demangle(&name), name);
}
