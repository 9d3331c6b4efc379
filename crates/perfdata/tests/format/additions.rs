//! linesight's own payloads.

use std::fs;

use linesight_perfdata::additions::Kind;
use linesight_perfdata::{Compression, Error, Recording, Warning, append};

use crate::built::{BOTH_ORDERS, Bytes, Event, IP_TID, LITTLE};
use crate::fixtures::*;

fn payloads(recording: &Recording) -> Vec<(Kind, Vec<u8>)> {
    recording.additions().map(|addition| (addition.kind, addition.payload.into_owned())).collect()
}

fn payload(len: usize) -> Vec<u8> {
    (0..len).map(|n| (n % 251) as u8).collect()
}

/// One piece, as `docs/format.md` specifies it.
fn piece(bytes: Bytes, kind: u64, version: u64, total: u64, offset: u64) -> Bytes {
    let envelope =
        LITTLE.raw(b"LNSIGHT\0").int(kind, 2).int(version, 2).int(3, 4).words(&[total, offset]);
    bytes.record(82, 0, |body| body.raw(&envelope.all).raw(b"abc\0\0\0\0\0"))
}

#[test]
fn payloads_of_any_size_read_back() {
    for compression in [Compression::None, Compression::Zstd] {
        let expected =
            [0, 0, 1, 65_488, 65_488, 65_489, 200_000].map(|len| (Kind::Heap, payload(len)));
        let mut writer = in_memory(compression, 1);
        expected.iter().for_each(|(kind, payload)| writer.addition(*kind, payload));
        let recording = read(&finish(writer));
        assert!(payloads(&recording) == expected);
        assert_eq!(recording.warnings(), []);
    }
}

#[test]
fn newer_and_incomplete_additions_are_skipped() {
    for bytes in BOTH_ORDERS {
        let pieces = [
            (99, 1, 3, 0),
            (3, 2, 3, 0),
            (3, 1, 1 << 50, 0),
            (5, 1, 6, 0),
            (5, 1, 6, 3),
            (5, 1, 6, 3),
        ];
        let bytes = pieces.into_iter().fold(bytes, |bytes, p| piece(bytes, p.0, p.1, p.2, p.3));
        let recording = read(&bytes.record(82, 0, |body| body).plain_file());
        assert_eq!(payloads(&recording), [(Kind::Names, b"abcabc".to_vec())]);
        assert!(matches!(
            recording.warnings(),
            [
                Warning::NewerAdditions { count: 2, .. },
                Warning::IncompleteAdditions { count: 2, .. }
            ]
        ));
    }
}

#[test]
fn appending_keeps_samples_and_features() {
    let ours = [Compression::None, Compression::Zstd].map(|c| finish(in_memory(c, 50)));
    let foreign = BOTH_ORDERS.map(|bytes| bytes.samples(0..50).plain_file());
    for bytes in ours.into_iter().chain(foreign) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let before = Recording::open(file.path()).unwrap();
        let expected = [(Kind::Names, payload(100_000)), (Kind::Watch, payload(3))];
        expected.iter().for_each(|(kind, payload)| append(file.path(), *kind, payload).unwrap());
        let after = Recording::open(file.path()).unwrap();
        assert_eq!((ips(&before), ips(&after), after.warnings()), (upto(50), upto(50), &[][..]));
        assert_eq!((after.events(), after.features()), (before.events(), before.features()));
        assert!(payloads(&after) == expected);
    }
}

#[test]
fn appending_leaves_other_files_alone() {
    let whole = LITTLE.samples(0..5).plain_file();
    let pipe = LITTLE.samples(0..5).pipe(&[Event::with(IP_TID)]);
    for bytes in [&pipe[..], &whole[..300], &whole[..whole.len() - 1]] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        assert!(matches!(append(file.path(), Kind::Names, b"x"), Err(Error::NotAppendable)));
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
}
