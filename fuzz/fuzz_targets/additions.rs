//! Reads the same bytes as each kind of payload that linesight adds to a recording. Whatever is
//! understood must survive being written again.
#![no_main]

use std::io::Cursor;

use linesight_perfdata::additions::heap::Heap;
use linesight_perfdata::additions::machine::Machine;
use linesight_perfdata::additions::timer::Detail;
use linesight_perfdata::additions::{Kind, watch::Probe};
use linesight_perfdata::{Compression, Event, Features, Recording, Writer};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let heap = Heap::decode([payload]);
    assert_eq!(Heap::decode([heap.encode()]), heap);
    let recording = holding(payload);
    if let Some(machine) = Machine::read(&recording) {
        assert_eq!(Machine::read(&holding(&machine.to_payload())), Some(machine));
    }
    for probe in Probe::read(&recording) {
        assert_eq!(Probe::read(&holding(&probe.to_payload())), [probe]);
    }
    if let Some(detail) = Detail::parse(payload) {
        let (callers, mut raw) = (Vec::from_iter(detail.callers()), Vec::new());
        Detail::encode(detail.blamed, detail.neighbours(), &callers, &mut raw);
        let again = Detail::parse(&raw).unwrap();
        assert_eq!(again.blamed, detail.blamed);
        assert!(again.neighbours().eq(detail.neighbours().take(Detail::MAX_NEIGHBOURS)));
        assert!(again.callers().eq(detail.callers().take(Detail::MAX_CALLERS)));
    }
});

fn holding(payload: &[u8]) -> Recording {
    let (file, events) = (Cursor::new(Vec::new()), [Event::default()]);
    let mut writer = Writer::new(file, &events, Features::default(), Compression::None).unwrap();
    for kind in [Kind::Machine, Kind::Watch] {
        writer.addition(kind, payload);
    }
    let recording = Recording::from_reader(&writer.finish().unwrap().into_inner()[..]).unwrap();
    // A payload may look like records, and must never be taken for them.
    assert_eq!((recording.additions().count(), recording.warnings()), (2, &[][..]));
    recording
}
