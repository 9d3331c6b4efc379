//! Recordings from real machines give the figures listed beside them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use linesight_perfdata::{Record, Recording};
use serde_json::{Value, json};

use crate::fixtures::samples;

fn path(name: &str) -> PathBuf {
    let shared = std::env::var_os("LINESIGHT_SHARED").expect("LINESIGHT_SHARED is not set");
    PathBuf::from(shared).join("recordings").join(name)
}

#[test]
#[ignore = "needs real recordings in LINESIGHT_SHARED"]
fn every_recording_gives_its_figures() {
    let index = std::fs::read(path("index.json")).unwrap();
    let mut index: BTreeMap<String, Value> = serde_json::from_slice(&index).unwrap();
    index.retain(|name, _| name.ends_with(".data"));
    assert!(index.len() > 20);
    for (name, expected) in index {
        let recording = Recording::open(&path(&name)).unwrap();
        assert_eq!(recording.sample_count(), expected["samples"], "{name}");
        assert_eq!(samples(&recording).count(), expected["samples"], "{name}");
        // perf's closing message was captured along with this one.
        let has_trailing_text = name == "fmt-zstd2-pipe.data";
        assert_eq!(recording.warnings().len(), usize::from(has_trailing_text), "{name}");
        if let Some(cpu) = &recording.features().cpu_description {
            assert!(
                expected["cpu"] == **cpu || expected["cpu"] == json!(recording.features().arch),
                "{name}"
            );
        }
        if expected["data_src"].is_null() {
            continue;
        }
        let (mut words, mut address_sum, mut load_latency) = (BTreeMap::new(), 0_u64, 0);
        for sample in samples(&recording) {
            let (word, is_load) = (sample.data_src().unwrap(), 1 << 1);
            *words.entry(format!("{word:#x}")).or_insert(0) += 1;
            address_sum = address_sum.wrapping_add(sample.address().unwrap());
            load_latency += if word & is_load != 0 { sample.weight().unwrap().latency } else { 0 };
        }
        assert_eq!(json!(words), expected["data_src"], "{name}");
        assert_eq!(format!("{address_sum:#x}"), expected["address_sum"], "{name}");
        assert_eq!(load_latency, expected["load_latency"], "{name}");
    }
}

#[test]
#[ignore = "needs real recordings in LINESIGHT_SHARED"]
fn features_and_traces_of_real_machines() {
    let open = |name| Recording::open(&path(name)).unwrap();
    let skylake = open("mem-pebs-skylake-sp-2node-weight-struct.data");
    assert_eq!(
        (skylake.features().numa_nodes.len(), skylake.features().cpus.unwrap().online),
        (2, 112)
    );
    assert!(skylake.features().build_ids.iter().any(|entry| entry.id.len() == 16));

    let zen = open("mem-ibs-zen4-epyc9254-c2c-ring.data");
    assert_eq!(zen.events()[0].pmu.as_deref(), Some("ibs_op"));
    assert_eq!(zen.features().caches[0].line_size, 64);

    let hybrid = open("fmt-hybrid-raptorlake.data");
    assert!(hybrid.features().hybrid.iter().map(|kind| &kind.pmu).eq(["cpu_core", "cpu_atom"]));
    assert!(hybrid.events()[..2].iter().flat_map(|event| &event.pmu).eq(["cpu_core", "cpu_atom"]));

    for name in ["fmt-intel-pt-aux.data", "fmt-intel-pt-aux-pipe.data"] {
        assert!(open(name).side_band().any(|timed| matches!(timed.record, Record::Auxtrace(_))));
    }
    assert_eq!(open("fmt-pipe-lost-samples.data").lost(), 2);
}
