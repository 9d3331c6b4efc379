//! Opens a recording and reads all that it holds.
#![no_main]

use std::hint::black_box;

use linesight_perfdata::Recording;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(recording) = Recording::from_reader(bytes) else { return };
    let mut samples = 0;
    for chunk in recording.chunks() {
        let callchains = recording.callchains(chunk);
        for it in recording.samples(chunk) {
            samples += 1;
            assert!(it.event() < recording.events().len());
            black_box((
                it.ip(),
                it.pid(),
                it.tid(),
                it.time(),
                it.address(),
                it.cpu(),
                it.period(),
            ));
            black_box((it.weight(), it.data_src(), it.physical_address(), it.data_page_size()));
            black_box((it.raw(), it.user_registers(), it.interrupt_registers(), it.user_stack()));
            black_box(it.callchain().chain(callchains.deferred_part(&it)).max());
        }
    }
    assert_eq!(samples, recording.sample_count());
    assert!(recording.side_band().map(|timed| timed.time).is_sorted());
    black_box((recording.additions().count(), recording.lost()));
    black_box(recording.warnings().iter().map(ToString::to_string).max());
});
