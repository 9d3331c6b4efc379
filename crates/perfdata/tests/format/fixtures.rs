//! Recordings made with the crate's writer, and ways to look at any recording.

use std::io::{Cursor, Seek, Write};

use linesight_perfdata::{SampleType as S, *};

pub fn read(bytes: &[u8]) -> Recording {
    Recording::from_reader(bytes).unwrap()
}

pub fn samples(recording: &Recording) -> impl Iterator<Item = Sample<'_>> {
    recording.chunks().iter().flat_map(|chunk| recording.samples(chunk))
}

pub fn ips(recording: &Recording) -> Vec<u64> {
    let ips: Vec<_> = samples(recording).map(|sample| sample.ip().unwrap()).collect();
    assert_eq!(ips.len() as u64, recording.sample_count());
    ips
}

pub fn upto(count: u64) -> Vec<u64> {
    (0..count).collect()
}

pub fn at(offset: usize) -> Position {
    Position { offset: offset as u64, ..Position::default() }
}

pub fn event(name: &str, id: u64, fields: S) -> Event {
    let sample_type = fields | S::IDENTIFIER | S::IP | S::TID | S::TIME | S::CPU;
    let flags = AttrFlags::SAMPLE_ID_ALL | AttrFlags::MMAP2;
    let attr = Attr { kind: 1, sample_period: 1000, sample_type, flags, ..Attr::default() };
    Event { attr, name: Some(name.into()), pmu: Some("software".into()), ids: vec![id] }
}

pub fn events() -> [Event; 2] {
    let memory = S::ADDR | S::PERIOD | S::DATA_SRC | S::PHYS_ADDR | S::DATA_PAGE_SIZE;
    [
        event("loads", 11, memory | S::WEIGHT_STRUCT),
        event("stores", 12, memory | S::CALLCHAIN | S::RAW),
    ]
}

/// Every feature that can be written.
pub fn features() -> Features {
    let text = |text: &str| Some(text.to_string());
    let caps =
        |pmu: &str| PmuCaps { pmu: pmu.into(), caps: vec![("max_precise".into(), "3".into())] };
    let node = |id: u32| NumaNode {
        id,
        total_memory: 1 << 30,
        free_memory: 1 << 20,
        cpus: id.to_string(),
    };
    Features {
        hostname: text("box"),
        os_release: text("6.12.0"),
        perf_version: text("6.1"),
        arch: text("x86_64"),
        cpu_description: text("A test CPU"),
        cpuid: text("GenuineIntel,6,85,4"),
        command_line: vec!["linesight".into(), "record".into()],
        cpus: Some(Cpus { available: 2, online: 2 }),
        total_memory: Some(2 << 30),
        numa_nodes: vec![node(0), node(1)],
        memory_topology: Some(MemoryTopology {
            block_size: 1 << 27,
            nodes: vec![
                MemoryNode { id: 0, blocks: vec![0..3, 60..70] },
                MemoryNode { id: 1, blocks: vec![4..5, 128..129] },
            ],
        }),
        caches: vec![Cache {
            level: 1,
            line_size: 64,
            sets: 64,
            ways: 8,
            kind: "Data".into(),
            size: "32K".into(),
            cpus: "0".into(),
        }],
        line_size: Some(64),
        build_ids: vec![BuildIdEntry {
            path: b"/bin/app".into(),
            id: vec![0xab; 16],
            mode: CpuMode::User,
        }],
        pmu_types: vec![("software".into(), 1), ("cpu".into(), 4)],
        pmu_caps: vec![caps("cpu"), caps("cpu_atom")],
        hybrid: vec![HybridPmu { pmu: "cpu_atom".into(), cpus: "1".into() }],
    }
}

pub fn address_of(n: u64) -> u64 {
    0x7f00_0000_0000 + 72 * n
}

/// An unfinished recording of one process. Sample `n` has ip `n`.
pub fn writer<W: Write + Seek>(file: W, compression: Compression, count: u64) -> Writer<W> {
    let mut writer = Writer::new(file, &events(), features(), compression).unwrap();
    let (pid, tid) = (70, 70);
    writer.record(&Timed::at(0, Record::Comm(Comm { pid, tid, name: b"app", exec: true })));
    let (path, build_id) = (&b"/bin/app"[..], Some(&[0xab; 16][..]));
    let map = Mmap { pid, tid, len: 1 << 30, path, build_id, executable: true, ..Mmap::default() };
    writer.record(&Timed::at(0, Record::Mmap(map)));
    add_samples(&mut writer, 0..count);
    writer
}

pub fn add_samples<W: Write + Seek>(writer: &mut Writer<W>, ips: std::ops::Range<u64>) {
    for ip in ips {
        let fields = SampleFields {
            ip,
            pid: 70,
            tid: 70,
            time: 1000 + ip,
            address: address_of(ip),
            period: 1000,
            callchain: &[ip, 0x99],
            raw: &[1, 2, 3, 4],
            weight: Weight { latency: 100, ..Weight::default() },
            data_src: 0x102_6810_0142,
            ..SampleFields::default()
        };
        writer.sample(ip as usize % 2, &fields);
        if ip % 1000 == 999 {
            writer.finish_round();
        }
    }
}

pub fn in_memory(compression: Compression, count: u64) -> Writer<Cursor<Vec<u8>>> {
    writer(Cursor::new(Vec::new()), compression, count)
}

pub fn finish(writer: Writer<Cursor<Vec<u8>>>) -> Vec<u8> {
    writer.finish().unwrap().into_inner()
}
