//! `list`, tracepoints and the vendors' lists.

use super::{add_pmu, members, write};
use crate::harness::{Finish, Sandbox, fixture};

/// The attrs of `events`, with the lists in `folder`, on the CPU `cpuid`.
fn attrs(sandbox: &Sandbox, folder: &str, cpuid: &str, events: &str) -> Vec<String> {
    let mut stat = sandbox.linesight(&format!("stat --dry-run -j -e {events} true"));
    stat.env("LINESIGHT_EVENT_LISTS", fixture("stat/lists").join(folder));
    members(
        &stat.env("SYSFS_PATH", "sys").env("PERF_CPUID", cpuid).json(),
        &["type", "config", "config1"],
    )
}

#[test]
fn intels_lists_work_with_and_without_the_mapfile() {
    let sandbox = Sandbox::new();
    add_pmu(&sandbox, "cpu", "4", &[]);
    add_pmu(&sandbox, "uncore_imc_0", "20", &[("cpumask", "0")]);
    let events = "mem_load_retired.l3_miss,INST_RETIRED.ANY,uops_issued.stall_cycles,\
                  cpu/ocr.reads,cmask=2/,unc_m_cas_count.wr";
    let expected =
        ["4 0x20d1 0x0", "4 0xc0 0x0", "4 0x180010e 0x0", "4 0x20001b7 0x10001", "20 0xc04 0x0"];
    for folder in ["intel", "intel/SKX", "intel/SKX/events"] {
        assert_eq!(attrs(&sandbox, folder, "GenuineIntel,6,85,4", events), expected, "{folder}");
    }
}

#[test]
fn each_core_of_a_hybrid_takes_its_own_code() {
    let sandbox = Sandbox::new();
    add_pmu(&sandbox, "cpu_core", "4", &[("cpus", "0-1")]);
    add_pmu(&sandbox, "cpu_atom", "10", &[("cpus", "2-3")]);
    let folders =
        if cfg!(target_arch = "x86_64") { &["intel", "intel/ADL"][..] } else { &["intel"] };
    for folder in folders {
        let found =
            attrs(&sandbox, folder, "GenuineIntel-6-97-2", "dtlb_load_misses.walk_completed");
        assert_eq!(found, ["10 0xe08 0x0", "4 0xe12 0x0"], "{folder}");
    }
}

#[test]
fn lists_in_perfs_layout_work_for_amd_and_arm() {
    let sandbox = Sandbox::new();
    add_pmu(&sandbox, "cpu", "4", &[]);
    add_pmu(&sandbox, "amd_l3", "12", &[("cpumask", "0")]);
    for folder in ["perf", "perf/x86/amdzen4"] {
        let events = "op_cache_hit_miss.op_cache_miss,l3_lookup_state.l3_miss";
        let found = attrs(&sandbox, folder, "AuthenticAMD,25,17,1", events);
        assert_eq!(found, ["4 0x20000048f 0x0", "12 0x104 0x0"]);
    }
    for folder in ["perf", "perf/arm64/arm/n1"] {
        assert_eq!(attrs(&sandbox, folder, "0x413fd0c1", "l2d_cache_refill"), ["4 0x17 0x0"]);
    }
}

#[test]
fn a_bad_list_is_named() {
    let sandbox = Sandbox::new();
    write(&sandbox, "lists/a.json", "\u{feff}[{\"EventName\": \"a.b\", \"EventCode\": \"one\"}]");
    let error = sandbox.linesight("stat --event-lists lists -e a.b true").exit_with(2).stderr;
    assert!(error.contains("a.json: a.b: its eventcode is \"one\""), "{error}");
}

#[test]
fn tracepoints_are_found_by_name_and_pattern() {
    let sandbox = Sandbox::new();
    write(&sandbox, "sys/kernel/tracing/events/sched/sched_switch/id", "300\n");
    write(&sandbox, "sys/kernel/tracing/events/sched/sched_wakeup/id", "301\n");
    let stat = |events: &str| {
        let mut stat = sandbox.linesight(&format!("stat --dry-run -j -e {events} true"));
        stat.env("SYSFS_PATH", "sys");
        stat
    };
    let found = members(&stat("sched:*:k").json(), &["name", "type", "config"]);
    assert_eq!(found, ["sched:sched_switch:k 2 0x12c", "sched:sched_wakeup:k 2 0x12d"]);
    assert!(stat("sched:sched_swich").exit_with(2).stderr.contains("mean `sched:sched_switch`?"));
}

#[test]
fn a_family_lists_every_cell() {
    let list = |args: &str| Sandbox::new().linesight(&format!("list --format json {args}")).json();
    let k8 = members(&list("--cpu 0x0f"), &["name", "config", "fit"]);
    assert_eq!(k8.len(), 52);
    for cell in [
        "LLC-loads 0x37d approximate",
        "L1-dcache-stores null unsupported",
        "iTLB-stores null meaningless",
    ] {
        assert!(k8.contains(&cell.to_owned()), "{cell}");
    }
    assert_eq!(members(&list("--cpu arc stalled"), &["native"]), ["bflush", "bstall"]);
}

#[test]
fn the_machine_lists_its_software_events_and_each_uncore_alias_once() {
    let sandbox = Sandbox::new();
    for name in ["uncore_imc_0", "uncore_imc_1"] {
        add_pmu(&sandbox, name, "20", &[("cpumask", "0"), ("events/clockticks", "event=0")]);
    }
    let list = sandbox.linesight("list -j pmu faults").env("SYSFS_PATH", "sys").json();
    let names = members(&list, &["name"]);
    assert_eq!((&*names[0], &*names[5], names.len()), ("page-faults", "uncore_imc/clockticks/", 6));
}
