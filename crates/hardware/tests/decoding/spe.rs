use std::fs;
use std::path::PathBuf;

use linesight_hardware::spe::{self, Info, Record};
use linesight_hardware::{Family, Op};
use proptest::prelude::*;

use crate::{seeded, summary};

fn packet(header: u8, value: u64) -> Vec<u8> {
    [&[header], &value.to_le_bytes()[..1 << (header >> 4 & 3)]].concat()
}

/// A user-level load with a tagged address, and no terminator.
fn load(address: u64) -> Vec<u8> {
    let packets = [(0xb0, 1 << 63 | 0x40_1000), (0x49, 0), (0x52, 0x16), (0x98, 300)];
    let mut bytes = packets.map(|(header, value)| packet(header, value)).concat();
    bytes.extend(packet(0xb2, 0x5a << 56 | address));
    bytes
}

const END: &[u8] = &[1];

fn addresses(buffer: &[u8]) -> (Vec<u64>, u64) {
    let mut records = spe::records(buffer);
    let whole = records.by_ref().filter(|record| record.ip == 0x40_1000);
    (whole.filter_map(|record| record.address).collect(), records.damaged())
}

#[test]
fn a_record_keeps_every_packet() {
    let buffer = [
        packet(0xb0, 0xa0ff_8000_0000_1000),
        packet(0x64, 4321),
        vec![0; 3],
        packet(0x49, 0b0111),
        packet(0x62, 0x3e),
        packet(0x99, 20),
        // The same counter under an extended header.
        [vec![0x20], packet(0x98, 300)].concat(),
        packet(0xb2, 0x00ff_0000_0000_2000),
        packet(0x9a, 7),
        packet(0xb3, 1 << 63 | 0x8_0000_2000),
        packet(0x53, 0xe),
        packet(0x71, 99),
    ];
    let expected = Record {
        ip: 0xffff_8000_0000_1000,
        kernel: true,
        op: Some(Op::Store),
        atomic: true,
        address: Some(0xffff_0000_0000_2000),
        physical_address: Some(0x8_0000_2000),
        total_latency: Some(300),
        issue_latency: Some(20),
        translation_latency: Some(7),
        events: Some(0x3e),
        source: Some(0xe),
        context_id: Some(4321),
        timestamp: Some(99),
    };
    assert_eq!(Vec::from_iter(spe::records(&buffer.concat())), [expected]);
}

#[test]
fn unknown_indexes_and_alignment_are_skipped() {
    let unknown = [packet(0xb4, 1), packet(0x9e, 2), vec![0x21], packet(0xb2, 3)].concat();
    let mut buffer = [&load(0x1000)[..], &unknown, END, &[0x23, 0]].concat();
    buffer.resize(buffer.len().next_multiple_of(16), 0xff);
    buffer.extend([&load(0x2000)[..], END].concat());
    assert_eq!(addresses(&buffer), (vec![0x1000, 0x2000], 0));
}

#[test]
fn a_missing_source_packet_is_not_an_l1_hit() {
    let record = Record { op: Some(Op::Load), events: Some(0x1e), ..Record::default() };
    let access = record.access(Family::named("neoverse").ok());
    assert_eq!(summary(access), "load, L1 miss, TLB hit, unlocked");
}

#[test]
fn damage_costs_only_its_own_record() {
    let around = |middle: &[u8]| addresses(&[&load(1)[..], END, middle, &load(3), END].concat());
    assert_eq!(around(&[&load(2)[..], &[0xff, 0xfe, 0xb0, 0xff], END].concat()), (vec![1, 3], 1));
    assert_eq!(around(&load(2)), (vec![1, 3], 1), "no terminator");
    assert_eq!(around(&[&load(2)[..], &[0xff], END].concat()), (vec![1, 2, 3], 1), "one stray");
}

#[test]
fn a_buffer_may_start_and_stop_inside_a_record() {
    let whole = [&load(1)[..], END, &load(2), END, &load(3)].concat();
    assert_eq!(addresses(&whole[9..]).0, [2, 3]);
    assert_eq!(addresses(&whole[..whole.len() - 2]).0, [1, 2]);
}

#[test]
fn info_of_both_versions() {
    assert_eq!(Info::parse(&[9, 1]).unwrap().pmu_type, 9);
    assert_eq!(Info::parse(&[9]), None);
    let magic = 0x1010_1010_1010_1010;
    let cpus =
        [&[magic, 0, 3, 0x410f_d800, u64::MAX, 0][..], &[magic, 4, 4, 0x410f_d810, 9, 512, 6]];
    let words = [&[2, 4, 9, 2], cpus[0], cpus[1]].concat();
    let info = Info::parse(&words).unwrap();
    assert_eq!((info.pmu_type, info.min_interval()), (9, Some(512)));
    assert_eq!(Vec::from_iter(info.midrs()), [(0, 0x410f_d800), (4, 0x410f_d810)]);
    assert_eq!(Info::parse(&words[..words.len() - 1]).unwrap().midrs().count(), 1);
}

#[test]
#[ignore = "needs the real recordings in LINESIGHT_SHARED"]
fn buffers_from_real_hardware() {
    let folder = PathBuf::from(std::env::var_os("LINESIGHT_SHARED").unwrap()).join("recordings");
    let index = fs::read(folder.join("index.json")).unwrap();
    let index: serde_json::Value = serde_json::from_slice(&index).unwrap();
    let read = |name: &str| Vec::from_iter(spe::records(&fs::read(folder.join(name)).unwrap()));
    for (name, loads, stores) in [
        ("spe-raw-hiperf-192.bin", 1, 1),
        ("spe-raw-hiperf-1624.bin", 9, 6),
        ("spe-raw-arm-load.bin", 1, 0),
        ("spe-raw-arm-branch-end.bin", 0, 0),
        ("spe-raw-arm-branch-ts.bin", 0, 0),
    ] {
        let records = read(name);
        let count = |op| records.iter().filter(|record| record.op == Some(op)).count();
        assert_eq!(index[name]["records"], records.len(), "{name}");
        assert_eq!((count(Op::Load), count(Op::Store)), (loads, stores), "{name}");
    }
    let load = read("spe-raw-arm-load.bin")[0];
    assert_eq!((load.ip, load.address), (0xaaaa_e4a9_b600, Some(0xaaaa_e65d_da43)));
    assert_eq!((load.physical_address, load.total_latency), (Some(0x803_2c95_5a43), Some(8)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn decoding_recovers_from_any_bytes(junk in prop::collection::vec(any::<u8>(), 0..64)) {
        let buffer = [&junk[..], &[0; 16], &load(1), END, &load(2), END].concat();
        prop_assert_eq!(addresses(&buffer).0.pop(), Some(2));
    }
}
