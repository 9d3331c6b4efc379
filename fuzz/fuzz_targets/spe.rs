//! Decodes an SPE trace as each CPU family would have meant it.
#![no_main]

use std::hint::black_box;

use linesight_hardware::{Family, spe};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&family, trace)) = bytes.split_first() else { return };
    let family = Family::all().get(usize::from(family));
    for (count, record) in spe::records(trace).enumerate() {
        assert!(count < trace.len());
        black_box(record.access(family).to_data_src());
    }
    let words: Vec<_> = trace.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    black_box(spe::Info::parse(&words).map(|info| (info.midrs().count(), info.min_interval())));
});
