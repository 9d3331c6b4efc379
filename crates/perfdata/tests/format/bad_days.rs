//! Files that are unfinished, damaged, or no recordings at all.

use std::io::{self, Read};

use linesight_perfdata::{Compression, Error, Recording, Warning};

use crate::built::*;
use crate::fixtures::{self, at, ips, read, upto};

const DATA_SIZE_FIELD: usize = 48;

fn offset_of(sample: usize) -> usize {
    DATA_OFFSET + sample * SAMPLE_SIZE
}

fn patched(mut file: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

fn twenty_samples() -> Vec<u8> {
    LITTLE.samples(0..20).plain_file()
}

#[test]
fn what_is_no_recording_is_named() {
    let cases: [(&[u8], &str); 7] = [
        (b"", "empty"),
        (b"app 123 cycles:\n", "text"),
        (b"\x1f\x8b\x08\0", "gunzip"),
        (b"\x7fELF\x02\x01", "program"),
        (&[0; 200], "PERFILE2"),
        (b"PERF", "cut short"),
        (&twenty_samples()[..150], "cut short"),
    ];
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("perf.data");
    for (bytes, expected) in cases {
        std::fs::write(&path, bytes).unwrap();
        for result in [Recording::open(&path), Recording::from_reader(bytes)] {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
    assert!(Recording::open(directory.path()).unwrap_err().to_string().contains("directory"));
    assert!(matches!(Recording::from_reader(io::repeat(b'y')), Err(Error::NotARecording(_))));
}

#[test]
fn a_data_size_that_is_zero_or_stale_loses_nothing() {
    for size in [0, 5 * SAMPLE_SIZE as u64, 100] {
        let file = patched(twenty_samples(), DATA_SIZE_FIELD, &size.to_le_bytes());
        for torn_bytes in [0, 3, 12] {
            let recording = read(&file[..offset_of(19) + torn_bytes]);
            assert_eq!(ips(&recording), upto(19));
            assert_eq!(recording.warnings(), [Warning::Unfinished { end: at(offset_of(19)) }]);
        }
    }
}

#[test]
fn a_finished_file_can_have_no_records() {
    let recording = read(&LITTLE.plain_file());
    assert_eq!((recording.sample_count(), recording.warnings()), (0, &[][..]));
    assert_eq!(recording.features().hostname.as_deref(), Some("box"));
}

#[test]
fn a_cut_gives_every_whole_record() {
    let file = twenty_samples();
    for len in DATA_OFFSET..file.len() {
        let (recording, whole) = (read(&file[..len]), 20.min((len - DATA_OFFSET) / SAMPLE_SIZE));
        assert_eq!(ips(&recording), upto(whole as u64));
        match whole {
            20 => assert!(matches!(recording.warnings(), [Warning::Features { count: 1, .. }])),
            _ => assert_eq!(recording.warnings(), [Warning::Cut { at: at(offset_of(whole)) }]),
        }
    }
}

#[test]
fn a_damaged_size_costs_one_record() {
    for size in [0_u16, 7, 16, 32, 48, 240, 0xfff8] {
        let recording = read(&patched(twenty_samples(), offset_of(5) + 6, &size.to_le_bytes()));
        assert_eq!(ips(&recording), [upto(5), (6..20).collect()].concat(), "size {size}");
        assert_eq!(recording.warnings(), [Warning::Damaged { at: at(offset_of(5)), bytes: 24 }]);
    }
    let file = LITTLE.record(68, 0, |body| body).samples(0..20).plain_file();
    let recording = read(&patched(file, DATA_OFFSET + 6, &[8 + 2 * SAMPLE_SIZE as u8]));
    assert_eq!(ips(&recording), upto(20));
    assert_eq!(recording.warnings(), [Warning::Damaged { at: at(DATA_OFFSET), bytes: 8 }]);
}

#[test]
fn overwritten_bytes_give_no_wild_sample() {
    for byte in [0, 0xff] {
        let recording = read(&patched(twenty_samples(), offset_of(5) + 10, &[byte; 50]));
        assert_eq!(ips(&recording), [upto(5), (8..20).collect()].concat());
        assert_eq!(recording.warnings(), [Warning::Damaged { at: at(offset_of(5)), bytes: 72 }]);
    }
}

#[test]
fn much_damage_gives_few_warnings() {
    let damage = |bytes: Bytes, n: u64| bytes.samples(n * 10..n * 10 + 10).words(&[9]);
    let recording = read(&(0..100).fold(LITTLE, damage).plain_file());
    assert_eq!(ips(&recording), upto(1000));
    assert_eq!(recording.warnings()[5..], [Warning::MoreDamage { places: 95, bytes: 95 * 8 }]);
}

#[test]
fn unknown_records_are_counted() {
    let unknown = |bytes: Bytes, kind| bytes.record(kind, 0, |body| body.words(&[1, 2]));
    let recording = read(&unknown(unknown(LITTLE.samples([0]), 40), 200).samples([1]).plain_file());
    assert_eq!(ips(&recording), upto(2));
    let expected = Warning::UnknownRecords { count: 2, kind: 40, first: at(offset_of(1)) };
    assert_eq!(recording.warnings(), [expected]);
}

#[test]
fn claims_of_gigabytes_are_only_damage() {
    for claim in [1 << 31, 1 << 40, u64::MAX] {
        let trace = LITTLE.record(71, 0, |body| body.words(&[claim, 0, 0, 0, 0])).samples(0..9);
        let features = [
            LITTLE.hostname(),
            (11, LITTLE.halves(&[u32::MAX.into(), claim])),
            (22, LITTLE.words(&[1, 4096, claim, 0, claim, claim])),
        ];
        let recording = read(&trace.file(&[Event::with(IP_TID)], &features, 8));
        assert_eq!(ips(&recording), upto(9));
        assert_eq!(recording.features().hostname.as_deref(), Some("box"));
        let warnings = recording.warnings();
        assert!(matches!(warnings, [Warning::Damaged { .. }, Warning::Features { count: 2, .. }]));

        let (attrs_size, ids_size) = (32, DATA_OFFSET - 8);
        for field in [attrs_size, ids_size] {
            let file = patched(twenty_samples(), field, &claim.to_le_bytes());
            assert!(matches!(Recording::from_reader(&file[..]), Err(Error::Header(_))));
        }
        assert_eq!(
            ips(&read(&patched(twenty_samples(), DATA_SIZE_FIELD, &claim.to_le_bytes()))),
            upto(20)
        );
    }
}

#[test]
fn a_zstd_bomb_is_refused() {
    let frame_header = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x58];
    let run_of_128_kib = [2, 0, 0x10, 0];
    let bomb =
        LITTLE.record(81, 0, |body| body.raw(&frame_header).raw(&run_of_128_kib.repeat(16_000)));
    assert!(matches!(Recording::from_reader(&bomb.plain_file()[..]), Err(Error::Expansion { .. })));
}

#[test]
fn a_failing_stream_is_an_error_not_a_short_recording() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    assert!(matches!(Recording::from_reader(twenty_samples().chain(Failing)), Err(Error::Io(_))));
}

#[test]
fn a_file_can_grow_while_it_is_open() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = fixtures::writer(file.reopen().unwrap(), Compression::None, 100);
    writer.flush().unwrap();
    let early = Recording::open(file.path()).unwrap();
    fixtures::add_samples(&mut writer, 100..200);
    writer.finish().unwrap();
    assert_eq!(ips(&early), upto(100));
    assert!(matches!(early.warnings(), [Warning::Unfinished { .. }]));
    assert_eq!(ips(&Recording::open(file.path()).unwrap()), upto(200));
}
