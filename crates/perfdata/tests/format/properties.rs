//! Seeded random recordings, whole and mangled.

use std::io::Cursor;

use linesight_perfdata::{SampleType as S, *};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::fixtures::*;

/// Reads all there is to read, and checks what must hold for any bytes.
fn exhaust(bytes: &[u8]) -> Option<Recording> {
    let recording = Recording::from_reader(bytes).ok()?;
    for chunk in recording.chunks() {
        let callchains = recording.callchains(chunk);
        assert_eq!(recording.samples(chunk).count() as u64, chunk.sample_count());
        for s in recording.samples(chunk) {
            assert!(s.event() < recording.events().len());
            _ = (s.ip(), s.weight(), s.raw(), s.user_stack());
            _ = (s.user_registers(), callchains.deferred_part(&s).count());
        }
    }
    assert!(recording.side_band().is_sorted_by_key(|timed| timed.time));
    _ = (recording.lost(), recording.additions().count());
    Some(recording)
}

fn compression() -> impl Strategy<Value = Compression> {
    prop_oneof![Just(Compression::None), Just(Compression::Zstd)]
}

fn attr() -> impl Strategy<Value = Attr> {
    (0..1_u64 << 25, 0..32_u64, any::<[u64; 2]>()).prop_map(|(fields, read, [branches, mask])| {
        let fields = S::from_bits_retain(fields) | S::IDENTIFIER;
        Attr {
            // The kernel allows only one form of weight.
            sample_type: if fields.contains(S::WEIGHT) {
                fields - S::WEIGHT_STRUCT
            } else {
                fields
            },
            read_format: ReadFormat::from_bits_retain(read),
            branch_sample_type: branches,
            sample_regs_user: mask,
            ..Attr::default()
        }
    })
}

fn two_events(attrs: [Attr; 2], compression: Compression) -> Writer<Cursor<Vec<u8>>> {
    let events =
        [0, 1].map(|n| Event { attr: attrs[n], ids: vec![n as u64 + 1], ..Event::default() });
    Writer::new(Cursor::default(), &events, Features::default(), compression).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn any_layout_reads_back(
        attrs in [attr(), attr()],
        compression in compression(),
        values in prop::collection::vec((0..2_usize, any::<[u64; 6]>(), 0..6_usize), 0..8),
    ) {
        let mut writer = two_events(attrs, compression);
        for (event, words, depth) in &values {
            let [ip, time, address, data_src, physical_address, data_page_size] = *words;
            let weight = Weight { latency: ip >> 32, ..Weight::default() };
            writer.sample(*event, &SampleFields {
                ip, time, address, data_src, physical_address, data_page_size, weight,
                tid: time as u32,
                callchain: &words[..*depth],
                raw: &[7; 6][..*depth],
                ..SampleFields::default()
            });
        }
        let recording = exhaust(&finish(writer)).unwrap();
        prop_assert_eq!((recording.warnings(), recording.sample_count()), (&[][..], values.len() as u64));
        for (s, (event, words, depth)) in samples(&recording).zip(values) {
            let has = |field| attrs[event].sample_type.intersects(field);
            let fields = [S::IP, S::TIME, S::ADDR, S::DATA_SRC, S::PHYS_ADDR, S::DATA_PAGE_SIZE];
            let found = [s.ip(), s.time(), s.address(), s.data_src(), s.physical_address(), s.data_page_size()];
            prop_assert_eq!(s.event(), event);
            prop_assert_eq!(found, std::array::from_fn(|n| has(fields[n]).then_some(words[n])));
            prop_assert_eq!(s.tid(), has(S::TID).then_some(words[1] as u32));
            let latency = has(S::WEIGHT | S::WEIGHT_STRUCT).then_some(words[0] >> 32);
            prop_assert_eq!(s.weight().map(|weight| weight.latency), latency);
            let depth_stored = if has(S::CALLCHAIN) { depth } else { 0 };
            prop_assert!(s.callchain().eq(words[..depth_stored].iter().copied()));
            prop_assert_eq!(s.raw().map(|raw| &raw[..depth]), has(S::RAW).then_some(&[7; 6][..depth]));
        }
    }

    #[test]
    fn a_cut_file_gives_a_prefix_and_says_so(compression in compression(), cut in any::<Index>()) {
        let file = finish(in_memory(compression, 40));
        if let Some(recording) = exhaust(&file[..cut.index(file.len())]) {
            prop_assert_eq!(ips(&recording), upto(recording.sample_count()));
            prop_assert!(!recording.warnings().is_empty());
        }
    }

    #[test]
    fn a_corrupted_file_stays_consistent(
        attrs in [attr(), attr()],
        compression in compression(),
        changes in prop::collection::vec((any::<Index>(), prop_oneof![0..90_u8, Just(0xff)], 1..9_usize), 1..12),
    ) {
        let mut any_layout = two_events(attrs, compression);
        add_samples(&mut any_layout, 0..20);
        for mut file in [finish(any_layout), finish(in_memory(compression, 10))] {
            for (place, byte, len) in &changes {
                let start = place.index(file.len() - len);
                file[start..start + len].fill(*byte);
            }
            exhaust(&file);
        }
    }
}
