//! Files, pipes, directories and compression, in both byte orders.

use std::fs;
use std::io::Write;

use linesight_perfdata::{AttrFlags, Error, Record, Recording, SampleType as S, TimeConv, Warning};

use crate::built::*;
use crate::fixtures::{ips, read, samples, upto};

#[test]
fn files_of_either_byte_order_and_word_size() {
    for (bytes, long) in BOTH_ORDERS.into_iter().flat_map(|bytes| [(bytes.clone(), 4), (bytes, 8)])
    {
        // The first of precise_ip's two bits is the low one only on a little-endian writer.
        let precise_2 = if bytes.big { 15 } else { 16 };
        let event = Event { flags: vec![1, precise_2, 18, 34], ..Event::with(IP_TID) };
        let unknown = (29, bytes.empty().words(&[1, 2]));
        let features = [bytes.hostname(), (7, bytes.empty().halves(&[8, 6])), unknown];
        let recording = read(&bytes.samples(0..3).file(&[event], &features, long));
        assert_eq!((ips(&recording), recording.warnings()), (upto(3), &[][..]));
        assert_eq!(recording.features().hostname.as_deref(), Some("box"));
        assert_eq!(
            recording.features().cpus.map(|cpus| (cpus.available, cpus.online)),
            Some((8, 6))
        );
        let attr = recording.events()[0].attr;
        assert_eq!(attr.flags, AttrFlags::INHERIT | AttrFlags::SAMPLE_ID_ALL | AttrFlags::BUILD_ID);
        assert_eq!((attr.precise_ip, attr.config, attr.config1), (2, 0x1cd, 30));
    }
}

#[test]
fn a_pipe_has_features_as_records_and_payloads_outside_their_size() {
    for bytes in BOTH_ORDERS {
        let decoy = bytes.empty().samples([99]).all;
        let (_, hostname) = bytes.hostname();
        let pipe = (bytes.record(80, 0, |body| body.words(&[3]).raw(&hostname.all).raw(b"odd")))
            .record(78, 0, |body| body.words(&[2, 5]).raw(b"loads\0\0\0"))
            .record(66, 0, |body| body.halves(&[24, 0]))
            .raw(&decoy)
            .samples([0])
            .record(71, 0, |body| body.words(&[24, 0, 0]).halves(&[1, 2, 3, 0]))
            .raw(&decoy)
            .samples([1])
            .pipe(&[Event { ids: vec![5], ..Event::with(IP_TID) }]);
        let recording = read(&pipe);
        assert_eq!((ips(&recording), recording.warnings()), (upto(2), &[][..]));
        assert_eq!(recording.features().hostname.as_deref(), Some("box"));
        assert_eq!(recording.events()[0].name.as_deref(), Some("loads"));
        let Record::Auxtrace(trace) = recording.side_band().next().unwrap().record else {
            panic!()
        };
        assert_eq!((trace.index, trace.tid, trace.cpu, trace.data), (1, 2, 3, &decoy[..]));
    }
}

#[test]
fn samples_find_their_event_by_id_even_if_it_is_announced_late() {
    let first = Event { ids: vec![5, 1 << 60], ..Event::with(S::IDENTIFIER | S::IP) };
    let second = Event { ids: vec![7], ..Event::with(S::IDENTIFIER | S::IP | S::ADDR) };
    let sample = |bytes: Bytes, words: &[u64]| bytes.record(9, 2, |body| body.words(words));
    let mut bytes = sample(LITTLE, &[5, 0]).announce(&second);
    for words in [&[7, 1, 0xa][..], &[6, 99], &[1 << 60, 2]] {
        bytes = sample(bytes, words);
    }
    let recording = read(&bytes.pipe(&[first]));
    let found: Vec<_> = samples(&recording).map(|s| (s.event(), s.address())).collect();
    assert_eq!(found, [(0, None), (1, Some(0xa)), (0, None)]);
    assert!(matches!(recording.warnings(), [Warning::UnreadableSamples { count: 1, .. }]));
}

#[test]
fn trailers_follow_the_layout_of_their_own_event() {
    for bytes in BOTH_ORDERS {
        let event = |id, fields| Event {
            flags: vec![18],
            ids: vec![id],
            ..Event::with(S::IDENTIFIER | fields)
        };
        let events = [event(1, S::TIME), event(2, S::TID | S::TIME | S::STREAM_ID | S::CPU)];
        let comm = |body: Bytes| body.halves(&[7, 8]).raw(b"name\0\0\0\0");
        let recording = bytes
            .record(3, 0, |body| {
                comm(body).halves(&[7, 8]).words(&[500, 9]).halves(&[3, 0]).words(&[2])
            })
            .record(3, 0, |body| comm(body).words(&[400, 1]))
            .record(3, 0, |body| comm(body).words(&[0, 0]))
            .read(&events);
        let found: Vec<_> =
            recording.side_band().map(|r| (r.time, r.event, r.tid, r.cpu)).collect();
        assert_eq!(found, [(0, 0, None, None), (400, 0, None, None), (500, 1, Some(8), Some(3))]);
    }
}

#[test]
fn older_forms_of_records() {
    for bytes in BOTH_ORDERS {
        let recording = bytes
            .record(1, 2 | 1 << 13, |body| {
                body.halves(&[7, 8]).words(&[16, 32, 0]).raw(b"//anon\0\0")
            })
            .record(79, 0, |body| body.words(&[1, 3, 100]))
            .read(&[Event::with(IP_TID)]);
        let records: Vec<_> = recording.side_band().map(|timed| timed.record).collect();
        let [Record::Mmap(map), Record::TimeConv(time)] = records[..] else {
            panic!("{records:?}")
        };
        assert_eq!((map.start, map.len, map.path, map.executable), (16, 32, &b"//anon"[..], false));
        assert_eq!(time.to_perf_time(1 << 63), 100 + (3 << 62));
        let short = TimeConv { cycles: 0x1f0, mask: 0xff, short: true, ..time };
        assert_eq!(short.to_perf_time(0x10), 100 + 0x210 * 3 / 2);
    }
}

/// One unfinished stream, cut so that the records inside straddle the records outside.
fn compressed(inner: &Bytes, kind: u64) -> Bytes {
    let mut stream = zstd::Encoder::new(Vec::new(), 1).unwrap();
    inner.all.chunks(1001).fold(inner.empty(), |outer, piece| {
        stream.write_all(piece).and_then(|()| stream.flush()).unwrap();
        let packed = std::mem::take(stream.get_mut());
        let padding = vec![0xff; packed.len().next_multiple_of(8) - packed.len()];
        let outer = outer.record(kind, 0, |body| match kind {
            81 => body.raw(&packed),
            _ => body.words(&[packed.len() as u64]).raw(&packed).raw(&padding),
        });
        outer.record(68, 0, |body| body)
    })
}

#[test]
fn both_kinds_of_compression() {
    for (bytes, kind) in
        BOTH_ORDERS.into_iter().flat_map(|bytes| [(bytes.clone(), 81), (bytes, 83)])
    {
        let outer = compressed(&bytes.samples(0..500), kind);
        for file in [outer.plain_file(), outer.pipe(&[Event::with(IP_TID)])] {
            let recording = read(&file);
            assert_eq!((ips(&recording), recording.warnings()), (upto(500), &[][..]));
        }
    }
}

#[test]
fn a_broken_stream_gives_what_comes_before() {
    let mut outer = compressed(&LITTLE.samples(0..500), 81);
    let second = usize::from(u16::from_le_bytes([outer.all[6], outer.all[7]])) + 8;
    outer.all[second + 8..second + 11].fill(0xff);
    let recording = read(&outer.plain_file());
    assert_eq!(ips(&recording), upto(1001 / SAMPLE_SIZE as u64));
    let at = crate::fixtures::at(DATA_OFFSET + second);
    assert!(recording.warnings().contains(&Warning::Compression { at }));
}

#[test]
fn a_directory_has_a_stream_for_each_file() {
    let directory = tempfile::tempdir().unwrap();
    let features = [(24, LITTLE.words(&[1]))];
    let main = LITTLE.samples([0]).file(&[Event::with(IP_TID)], &features, 8);
    let files = [
        ("data", main.clone()),
        ("data.0", Vec::new()),
        ("data.2", compressed(&LITTLE.samples(1..100), 81).all),
        ("data.10", compressed(&LITTLE.samples(100..200), 81).all),
        ("data.old", LITTLE.samples([999]).all),
    ];
    for (name, bytes) in files {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    for path in [directory.path(), &directory.path().join("data")] {
        let recording = Recording::open(path).unwrap();
        assert_eq!((ips(&recording), recording.warnings()), (upto(200), &[][..]));
    }
    assert!(matches!(Recording::from_reader(&main[..]), Err(Error::PartOfDirectory)));

    fs::write(directory.path().join("data.0"), &LITTLE.samples([5, 6]).all[..30]).unwrap();
    let warning = Recording::open(directory.path()).unwrap().warnings()[0].to_string();
    assert!(warning.contains("cut short at offset 24 (0x18) in data.0"), "{warning}");
}

#[test]
fn wrong_guesses_and_thread_counts_change_nothing() {
    // Traces full of what look like samples lie across the places where slices begin.
    let decoy = LITTLE.samples(std::iter::repeat_n(u64::MAX, 110_000)).all;
    let mut bytes = LITTLE;
    for round in 0..3 {
        let trace = |body: Bytes| body.words(&[decoy.len() as u64, 0, 0, 0, 0]);
        bytes =
            bytes.samples(round * 40_000..(round + 1) * 40_000).record(71, 0, trace).raw(&decoy);
    }
    let file = bytes.plain_file();
    let [one, many] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| read(&file))
    });
    assert_eq!((ips(&many), many.warnings()), (upto(120_000), &[][..]));
    assert!(one.chunks().len() > 2);
    assert_eq!(one.chunks(), many.chunks());
}

#[test]
fn losses_are_counted_once() {
    let event = [Event { flags: vec![18], ..Event::with(S::TIME) }];
    let lost_samples =
        |bytes: Bytes, misc, count, time| bytes.record(13, misc, |b| b.words(&[count, time]));
    let ring = LITTLE.record(2, 0, |body| body.words(&[1, 10, 50]));
    let with_total = lost_samples(ring.clone(), 0, 12, 0);
    let with_hardware = lost_samples(with_total.clone(), 0, 3, 60);
    let with_filter = lost_samples(with_hardware.clone(), 1 << 15, 1000, 0);
    let lost =
        [ring, with_total, with_hardware, with_filter].map(|bytes| bytes.read(&event).lost());
    assert_eq!(lost, [10, 12, 15, 15]);
}
