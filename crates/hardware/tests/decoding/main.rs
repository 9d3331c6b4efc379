//! Words, raw statuses and SPE packets, against what the kernel and the manuals say they mean.

mod data_src;
mod families;
mod repair;
mod spe;
mod status;

use linesight_hardware::Access;

/// The fields that are known, in a line that reads as the test's expectation.
fn summary(access: Access) -> String {
    let parts = [
        access.op.map(|op| op.to_string()),
        access.level.map(|level| level.to_string()),
        access.snoop.map(|snoop| format!("snoop {snoop}")),
        access.tlb.map(|tlb| match access.tlb_level {
            Some(level) => format!("{level} TLB {tlb}"),
            None => format!("TLB {tlb}"),
        }),
        access.locked.map(|locked| if locked { "locked" } else { "unlocked" }.to_owned()),
        access.blocked.map(|blocked| format!("blocked on {blocked}")),
        access.region.map(|region| region.to_string()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A fixed seed, so that a failure repeats.
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
