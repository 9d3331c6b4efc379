//! Each sample gets the right block, or none.

use linesight_perfdata::additions::heap::{BlockKind, SiteTotals};
use linesight_perfdata::additions::machine::Untracked;

use crate::harness::{Tracked, build};

#[test]
fn every_allocating_function_is_followed() {
    let run = build("blocks.c", &[]).track();
    for (name, size) in [
        ("calloc", 150),
        ("realloc", 100_000),
        ("reallocarray", 210),
        ("aligned_alloc", 192),
        ("memalign", 4096),
        ("valloc", 10),
        ("posix_memalign", 300),
        ("strdup", 12),
        ("shared", 500),
        ("shmat", 700),
    ] {
        assert_eq!((name, run.size(name), run.callers(name)[0]), (name, Some(size), "main"));
    }
    assert_eq!(run.block("past_the_end"), None);
    assert!(run.warnings.is_empty(), "{:?}", run.warnings);
    assert_eq!(run.heap.tracked, [run.samples["calloc"].pid]);
    assert!(run.heap.blocks.len() < run.samples.len(), "only sampled blocks are kept");
}

#[test]
fn sites_reach_past_wrappers_however_they_were_compiled() {
    for flags in ["-O2", "-O0", "-fno-omit-frame-pointer"] {
        let run = build("blocks.c", &[flags]).track();
        assert_eq!(run.callers("wrapped")[..4], ["inner", "middle", "outer", "main"]);
    }
}

#[test]
fn stacks_that_differ_only_further_up_are_told_apart() {
    let run = build("blocks.c", &[]).track();
    for (name, blocks) in [("left", 6), ("right", 3)] {
        assert_eq!(run.callers(name)[..3], ["inner", name, "main"]);
        assert_eq!(run.site(name).totals.blocks, blocks);
    }
}

#[test]
fn a_site_goes_on_beyond_a_recursion() {
    for flags in ["-O2", "-O0", "-fno-omit-frame-pointer"] {
        let run = build("recursion.c", &[flags]).track();
        for name in ["first", "second"] {
            assert_eq!(run.callers(name)[..4], ["build", "build", name, "main"], "{flags}");
            // All the leaves that are the second child of their parent.
            assert_eq!(run.site(name).totals.blocks, 1 << 15, "{flags}");
        }
        assert_eq!(run.callers("tail_call")[..2], ["make", "descend"], "{flags}");
        assert_eq!(run.callers("large_frames")[..3], ["walk", "walk", "main"], "{flags}");
    }
}

#[test]
fn return_addresses_that_a_recursion_left_behind_are_not_believed() {
    let program = build("leftovers.c", &[]);
    for depth in ["12", "100"] {
        let run = program.track_with(&[depth], None);
        assert_eq!(run.callers("shallow")[..4], ["descend", "descend", "shallow", "main"]);
    }
}

#[test]
fn a_frame_that_has_grown_hides_no_caller_and_leads_off_no_stack() {
    for flags in ["-O2", "-O0"] {
        let program = build("sized.c", &[flags]);
        for arguments in [&[][..], &["shorter"]] {
            let run = program.track_with(arguments, None);
            assert_eq!(run.callers("shallow")[..2], ["sized", "shallow"], "{flags} {arguments:?}");
        }
    }
}

#[test]
fn a_reused_address_is_attributed_by_time() {
    let run = build("blocks.c", &[]).track();
    assert_eq!(run.samples["first_use"].address, run.samples["second_use"].address);
    assert_eq!(run.callers("first_use")[0], "first_user");
    assert_eq!(run.block("freed"), None);
    assert_eq!(run.callers("second_use")[0], "second_user");
    let totals = SiteTotals { blocks: 12, bytes: 1200, peak_blocks: 3, peak_bytes: 300 };
    assert_eq!(run.site("counted").totals, totals);
}

#[test]
fn mappings_stacks_and_thread_locals_are_blocks() {
    let run = build("blocks.c", &[]).track();
    let page = run.size("rest").unwrap();
    assert_eq!((run.size("mmap"), run.size("mremap")), (Some(3 * page), Some(64 * page)));
    assert_eq!(run.site("rest"), run.site("mmap"));
    assert_eq!((run.block("hole"), run.block("detached")), (None, None));
    let kind = |name| run.block(name).unwrap().kind;
    assert!(matches!(kind("shared"), BlockKind::SharedMapping { .. }));

    let pid = run.samples["main_stack"].pid;
    assert_eq!(kind("main_stack"), BlockKind::Stack { tid: pid });
    let BlockKind::Stack { tid } = kind("thread_stack") else { panic!() };
    assert_ne!(tid, pid);
    for (name, tid) in [("main_local", pid), ("thread_local", tid)] {
        assert_eq!(kind(name), BlockKind::ThreadLocal { tid, module: 0x40_0000 });
        assert_eq!(run.samples[name].address - run.block(name).unwrap().address, 8);
    }
}

fn check_operators(run: &Tracked) {
    for (name, size) in [("new", 8), ("array", 200), ("aligned", 256), ("strdup", 5)] {
        assert_eq!((name, run.size(name), run.callers(name)[0]), (name, Some(size), "user"));
        assert_eq!(run.site(name).totals.blocks, 1);
    }
    assert_eq!(run.block("deleted"), None);
    assert!(
        run.callers("make_shared").contains(&"user") && run.callers("vector").contains(&"user")
    );
}

#[test]
fn cpp_operators_are_followed() {
    for level in ["-O2", "-O0"] {
        check_operators(&build("operators.cpp", &["-std=c++17", level]).track());
    }
}

#[test]
#[ignore = "needs libjemalloc2 and libmimalloc2.0"]
fn other_allocators_are_followed() {
    let program = build("operators.cpp", &["-std=c++17"]);
    check_operators(&program.track_with(&[], Some("libjemalloc.so.2")));
    // mimalloc aborts where others throw, so this run does not run out of memory.
    check_operators(&program.track_with(&["modest"], Some("libmimalloc.so.2")));
}

#[test]
fn blocks_are_inherited_by_fork_and_dropped_by_exec() {
    let run = build("family.c", &[]).track();
    assert_eq!(run.site("inherited"), run.site("before_fork"));
    assert_eq!((run.size("freed_in_child"), run.size("live_in_parent")), (None, Some(60)));
    assert_eq!(run.size("own"), Some(70));
    assert_eq!((run.size("after_exec"), run.size("grandchild")), (None, Some(77)));
}

#[test]
fn threads_signals_and_forks_lose_nothing() {
    let run = build("storm.c", &[]).track();
    for slot in 0..64 {
        assert_eq!(run.size(&format!("slot{slot}")), Some(16 + slot));
    }
    let totals = run.site("slot0").totals;
    assert_eq!(totals.blocks, 8 * 20_000);
    // A block that threads pass back and forth may count until its address is used again.
    assert!((64..4 * 64).contains(&totals.peak_blocks), "{totals:?}");
    assert_eq!(run.callers("coroutine")[0], "coroutine");
}

#[test]
fn overflow_gives_unknown_and_never_a_stale_block() {
    let program = build("flood.c", &[]);
    for (flooding_size, large) in [("200", Some(50_000)), ("5000", None)] {
        let run = program.track_with(&[flooding_size], None);
        assert_eq!(run.size("before"), Some(40));
        assert_eq!(run.streamed.blocks[0].size, 40);
        for name in ["small_freed", "large_freed", "still_freed"] {
            assert_eq!((name, run.block(name)), (name, None));
        }
        assert_eq!((run.size("large"), run.size("after")), (large, Some(90)));
        assert!(matches!(run.warnings[..], [Untracked::Lost { .. }]), "{:?}", run.warnings);
        assert!(!run.heap.lost.is_empty());
    }
}

#[test]
fn a_built_in_allocator_is_named_as_the_cause() {
    let run = build("own_malloc.c", &[]).track();
    assert!(matches!(run.warnings[..], [Untracked::BuiltIn { .. }]), "{:?}", run.warnings);
    assert!(matches!(run.block("stack").unwrap().kind, BlockKind::Stack { .. }));
    assert!(run.heap.tracked.is_empty());
}

#[test]
fn sites_get_shorter_when_there_are_too_many() {
    let run = build("paths.c", &[]).track_with(&["160000", "pausing"], None);
    assert_eq!(run.warnings, [Untracked::ManyStacks { frames: 6 }]);
    assert_eq!(run.callers("last")[0], "main");
}

#[test]
fn blocks_that_a_hurried_thread_does_not_send_are_still_named_and_counted() {
    let run = build("hurry.c", &[]).track();
    assert_eq!(run.samples["often"].address, run.samples["seldom"].address);
    assert_eq!([run.callers("often")[0], run.callers("seldom")[0]], ["often", "seldom"]);
    let SiteTotals { blocks, bytes, peak_blocks, .. } = run.site("often").totals;
    assert_eq!((blocks, bytes), (200_002, 200_002 * 40 - 100_002));
    assert!(peak_blocks <= 2, "{peak_blocks}");
}
