//! Plans what `stat -e` would count, against `SYSFS_PATH` or `/sys`. It opens no event.
#![no_main]

use std::hint::black_box;

use linesight_record::count::{Aggregation, Catalog, Plan, Request};
use linesight_record::sysfs::Sysfs;
use linesight_record::target::{Target, Tasks};

thread_local!(static CATALOG: Catalog = Catalog::new(Sysfs::from_env(), None));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let request = Request {
        events: vec![text.into()],
        detail: 0,
        target: Target { command: Vec::new(), tasks: Tasks::Command, cpus: None },
        aggregation: Aggregation::Total,
        inherit: true,
    };
    let plan = CATALOG.with(|catalog| Plan::new(catalog, request));
    black_box(plan.err().map(|error| error.to_string()));
});
