//! Reads the same bytes as each kind of payload that linesight adds to a recording.
#![no_main]

use std::hint::black_box;
use std::io::Cursor;

use linesight_perfdata::additions::{Kind, heap, machine, timer, watch};
use linesight_perfdata::{Compression, Event, Features, Recording, Writer};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let (file, events) = (Cursor::new(Vec::new()), [Event::default()]);
    let mut writer = Writer::new(file, &events, Features::default(), Compression::None).unwrap();
    for kind in [Kind::Features, Kind::Machine, Kind::Heap, Kind::Watch] {
        writer.addition(kind, kind.version(), payload);
    }
    let recording = Recording::from_reader(&writer.finish().unwrap().into_inner()[..]).unwrap();
    let heap = heap::Heap::read(&recording);
    assert_eq!(heap::Heap::decode([heap.encode()]).sites, heap.sites);
    black_box((machine::Machine::read(&recording), watch::Probe::read(&recording)));
    black_box(timer::Detail::parse(payload).map(|detail| detail.neighbours().count()));
});
