//! Objects, types and fields of live programs whose right answers are known.

mod building;
mod parts;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::built::{Built, RAM_LOAD, access};
use crate::harness::{Finish, Printed, Sandbox, best_of, columns, fixture, live};

fn source(name: &str) -> PathBuf {
    fixture("objects").join(name)
}

fn record(sandbox: &Sandbox, rest: &str) -> Printed {
    let _alone = live();
    sandbox.linesight(&format!("record --source timer {rest}")).succeed()
}

fn rows(sandbox: &Sandbox, query: &str) -> Vec<Value> {
    let report = sandbox.linesight(&format!("report --format json {query}")).json();
    report["rows"].as_array().unwrap().clone()
}

/// Whether `text` is `pattern`, in which `*` is any text.
fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text.strip_prefix(start).is_some_and(|text| {
            (0..=text.len()).any(|skipped| text.get(skipped..).is_some_and(|end| fits(rest, end)))
        }),
    }
}

/// Records the fixture, which has been compiled, and holds each marked line to its mark.
#[track_caller]
fn check_marks(sandbox: &Sandbox, name: &str) {
    best_of(3, || {
        record(sandbox, &format!("-- ./{}", name.split('.').next().unwrap()));
        check_recorded_marks(sandbox, name);
    });
}

#[track_caller]
fn check_recorded_marks(sandbox: &Sandbox, name: &str) {
    let rows = rows(sandbox, "--sort source,object,field");
    let text = fs::read_to_string(source(name)).unwrap();
    let marks = text.lines().zip(1..).filter_map(|(line, number)| {
        Some((format!("{name}:{number}"), line.split_once("// = ")?.1.split_once(" | ")?))
    });
    let (mut all, mut wrong) = (0, 0);
    for (line, (object, field)) in marks {
        let rows: Vec<_> = rows.iter().filter(|row| row["source"] == line).collect();
        let count = |wanted: &dyn Fn(&Value) -> bool| -> u64 {
            rows.iter().filter(|row| wanted(row)).map(|row| row["samples"].as_u64().unwrap()).sum()
        };
        let is = |value: &Value, pattern| value.as_str().map(|text| fits(pattern, text));
        let samples = count(&|_| true);
        let right_object = count(&|row| is(&row["object"], object) == Some(true));
        let right_field = count(&|row| is(&row["field"], field) == Some(true));
        // A cheap line has so few samples that one stray would decide.
        let is_most = |right, percent| right > 0 && (right + 1) * 100 >= samples * percent;
        assert!(is_most(right_object, 95), "{line} is not {object}: {rows:#?}");
        assert!(is_most(right_field, 90), "{line} is not {field}: {rows:#?}");
        all += samples;
        wrong += count(&|row| {
            [is(&row["object"], object), is(&row["field"], field)].contains(&Some(false))
        });
    }
    assert!(wrong * 100 < all, "{wrong} of {all} samples are named wrongly");
}

fn compiled(name: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(&source(name), flags);
    sandbox
}

#[test]
fn c_gets_its_objects_and_fields() {
    check_marks(&compiled("shop.c", ""), "shop.c");
}

#[test]
fn a_scalar_has_no_field_and_a_librarys_variable_has_its_library() {
    let sandbox = Sandbox::new();
    let library = "long turns; void turn(void) { __atomic_add_fetch(&turns, 1, 0); }";
    let program = "void turn(void); int main(void) { for (int i = 0; i < 1 << 24; i++) turn(); }";
    fs::write(sandbox.path("libturn.c"), library).unwrap();
    fs::write(sandbox.path("main.c"), program).unwrap();
    sandbox.command("cc").args("-O2 -g -shared -fPIC libturn.c -o libturn.so".split(' ')).succeed();
    sandbox.compile(&sandbox.path("main.c"), "-L. -lturn -Wl,-rpath,$ORIGIN");
    record(&sandbox, "-- ./main");
    let rows = rows(&sandbox, "--sort object,field --where object=turns");
    assert_eq!(columns(&rows.into(), "object field"), json!([["turns (libturn.so)", null]]));
}

#[test]
fn an_extensions_block_is_not_named_for_the_interpreter_that_calls_it() {
    let sandbox = Sandbox::new();
    let extension = "#include <stdlib.h>
        void count(void) {
            long *bins = calloc(4096, sizeof *bins);
            for (int i = 0; i < 1 << 24; i++) __atomic_add_fetch(&bins[i % 4096], 1, 0);
        }";
    fs::write(sandbox.path("libcount.c"), extension).unwrap();
    fs::write(sandbox.path("lua.c"), "void count(void); int main(void) { count(); }").unwrap();
    sandbox.command("cc").args("-O2 -shared -fPIC libcount.c -o libcount.so".split(' ')).succeed();
    sandbox.compile(&sandbox.path("lua.c"), "-L. -lcount -Wl,-rpath,$ORIGIN");
    record(&sandbox, "-- ./lua");
    let rows = rows(&sandbox, "--sort object --top 1");
    assert!(fits("heap (count+0x*)", rows[0]["object"].as_str().unwrap()), "{rows:#?}");
}

#[test]
fn time_in_the_c_library_goes_to_the_callers_line_and_field() {
    best_of(3, || {
        for flags in ["timer", "timer -g", "signal"] {
            let sandbox = compiled("bank.c", "");
            let _alone = live();
            sandbox.linesight(&format!("record --source {flags} -- ./bank")).succeed();
            fs::remove_file(sandbox.path("bank")).unwrap();
            let query =
                "--sort caller,type,field --where dso=libc.so.6 --where object=account --top 2";
            let mut rows = rows(&sandbox, query);
            rows.sort_by_key(|row| row["caller"].to_string());
            let expected =
                json!([["bank.c:14", "account", "lock"], ["bank.c:16", "account", "lock"]]);
            assert_eq!(columns(&rows.into(), "caller type field"), expected, "{flags}");
        }
    });
}

#[test]
fn a_burst_of_allocations_costs_no_block_its_name() {
    let sandbox = Sandbox::new();
    sandbox.compile(&fixture("outrun.c"), "");
    let stderr = record(&sandbox, "-- ./outrun").stderr;
    assert!(!stderr.contains("held up"), "{stderr}");
    let rows = rows(&sandbox, "--sort object --where function=main --top 1");
    assert!(fits("kept: * (outrun.c:5)", rows[0]["object"].as_str().unwrap()), "{rows:#?}");
}

#[test]
fn cpp_gets_its_objects_and_fields() {
    check_marks(&compiled("book.cpp", ""), "book.cpp");
}

#[test]
fn each_instance_of_a_container_class_is_named_for_its_variable() {
    let sandbox = compiled("own_container.cpp", "");
    check_marks(&sandbox, "own_container.cpp");
    let text = fs::read_to_string(source("own_container.cpp")).unwrap();
    let line = 1 + text.lines().position(|line| line.contains("Buffer<int> parent")).unwrap();
    let rows = rows(&sandbox, "--sort object,allocation_stack --where object=parent");
    assert_eq!(rows[0]["object"], format!("parent: Buffer<int> (own_container.cpp:{line})"));
    let calls =
        format!("*main (own_container.cpp:{line})*Buffer<int>::Buffer (own_container.cpp:6)*");
    assert!(fits(&calls, rows[0]["allocation_stack"].as_str().unwrap()), "{rows:#?}");

    best_of(3, || {
        record(&sandbox, "--no-heap -- ./own_container");
        check_recorded_marks(&sandbox, "own_container.cpp");
    });
}

#[test]
fn maps_and_their_keys_are_named_for_their_variables_with_and_without_tracking() {
    best_of(3, || {
        let sandbox = compiled("maps.rs", "");
        for flags in ["", "--no-heap"] {
            record(&sandbox, &format!("{flags} -- ./maps"));
            let objects = rows(&sandbox, "--sort object --top 12");
            for wanted in [
                "prices: BTreeMap<u64, u32> (*)",
                "sessions: HashMap<String, u64> (*)",
                "*String (*)",
            ] {
                let is_it = |row: &Value| row["object"].as_str().is_some_and(|it| fits(wanted, it));
                assert!(objects.iter().any(is_it), "{flags} {wanted}: {objects:#?}");
            }
            if flags.is_empty() {
                assert!(
                    !rows(&sandbox, "--sort object --where object=keys?of?sessions").is_empty()
                );
            }
        }
        let inlined = rows(&sandbox, "--sort outer_function --where function=price_of");
        assert_eq!(columns(&inlined.into(), "outer_function"), json!([["maps::look_up"]]));
    });
}

#[test]
fn the_allocators_links_in_a_free_block_are_no_fields_of_its_neighbour() {
    best_of(3, || {
        let sandbox = compiled("foreign_field.c", "");
        record(&sandbox, "-- ./foreign_field");
        let links = rows(&sandbox, "--sort field --where dso=libc.so.6 --where region=heap");
        assert!(links.iter().all(|row| row["field"].is_null()), "{links:#?}");
        assert!(!links.is_empty());
    });
}

#[test]
fn a_rust_thread_is_named_for_its_closure() {
    let sandbox = Sandbox::new();
    let program = "use std::sync::atomic::*; static N: AtomicU64 = AtomicU64::new(0);
        fn main() {
            let count = || (0..1 << 24).for_each(|_| _ = N.fetch_add(1, Ordering::Relaxed));
            std::thread::spawn(count).join().unwrap();
        }";
    fs::write(sandbox.path("count.rs"), program).unwrap();
    sandbox.compile(&sandbox.path("count.rs"), "");
    record(&sandbox, "-- ./count");
    let rows = rows(&sandbox, "--sort function --top 1");
    assert!(fits("count::main::{*closure*}", rows[0]["function"].as_str().unwrap()), "{rows:#?}");
}

#[test]
fn rust_gets_its_objects_and_fields() {
    let sandbox = compiled("market.rs", "");
    check_marks(&sandbox, "market.rs");
    // A search reads control bytes and keys, and never the values.
    let table = rows(&sandbox, "--sort field --where object=HashMap<u64,?u64> --where op=load");
    let mut fields = Vec::from_iter(table.iter().take(2).map(|row| row["field"].as_str().unwrap()));
    fields.sort_unstable();
    assert_eq!(fields, ["[control bytes]", "key"], "{table:#?}");
}

/// lld puts constants below the code, and lets segments share pages of the file.
#[test]
#[ignore = "needs clang and lld"]
fn clang_and_lld_give_the_same_names() {
    for (compiler, name, program) in [("clang", "shop.c", "shop"), ("clang++", "book.cpp", "book")]
    {
        let sandbox = Sandbox::new();
        let flags = ["-O2", "-g", "-pthread", "-fuse-ld=lld", "-o", program];
        sandbox.command(compiler).arg(source(name)).args(flags).succeed();
        check_marks(&sandbox, name);
    }
}

#[test]
fn a_struct_is_drawn_with_its_holes_and_untouched_fields() {
    best_of(3, || {
        let sandbox = compiled("shop.c", "");
        record(&sandbox, "-- ./shop");
        let query = "report --where type=order --where function=on_orders --sort field";
        let layout = &sandbox.linesight(&format!("{query} --format json")).json()["layout"];
        assert_eq!(
            columns(&json!([layout]), "type size line_offset"),
            json!([["order", 120, null]])
        );
        let expected = json!([
            [0, 8, "id"],
            [8, 1, "side"],
            [9, 7, null],
            [16, 8, "price.bid"],
            [24, 8, "price.ask"],
            [32, 4, "quantity"],
            [36, 84, "note[]"],
        ]);
        assert_eq!(columns(&layout["fields"], "offset size field"), expected);
        let is_touched = |kind: &str| -> Vec<_> {
            let fields = layout["fields"].as_array().unwrap().iter();
            fields.filter(|field| field[kind] != 0).map(|field| field["offset"].clone()).collect()
        };
        assert_eq!(is_touched("samples"), [24, 32]);
        assert_eq!(is_touched("writes"), [32]);
        let text = sandbox.linesight(query).succeed().stdout;
        assert!(
            ["cache line 0", "(hole)", "7 B in holes"].iter().all(|it| text.contains(it)),
            "{text}"
        );

        let sizes = |object| {
            columns(
                &rows(&sandbox, &format!("--sort object --where object={object}")).into(),
                "size blocks",
            )
        };
        assert_eq!(sizes("orders"), json!([[(120 << 17) + 16, 1]]));
        assert_eq!(sizes("customer"), json!([[(56 + 16) << 17, 1 << 17]]));
        assert_eq!(sizes("counters"), json!([[32 << 17, 1]]));
        assert!(rows(&sandbox, "--sort element --where object=counters").len() > 10);
    });
}

#[test]
fn an_outvoted_type_is_charged_to_no_field_of_the_winner() {
    let sandbox = compiled("two_types.c", "-DSTAMPS=600");
    best_of(3, || {
        record(&sandbox, "-- ./two_types");
        let stamps = rows(&sandbox, "--sort type,field --where function=stamp --top 1");
        assert_eq!(columns(&stamps.into(), "type field"), json!([[null, "+8"]]));
        let query = "report --sort field --where object=*two_types.c* --format json";
        let fields = &sandbox.linesight(query).json()["layout"]["fields"];
        assert_eq!(columns(fields, "field share"), json!([["readers", 1.0], ["length", 0.0]]));
    });
}

#[test]
fn without_heap_tracking_the_instruction_still_names_the_field() {
    let sandbox = compiled("book.cpp", "");
    record(&sandbox, "--no-heap -- ./book");
    let fills = rows(&sandbox, "--sort type,field --where function=on_fills --top 1");
    assert_eq!(columns(&fills.into(), "type field"), json!([["Fill", "amount"]]));
    let stderr = sandbox.linesight("report").succeed().stderr;
    assert_eq!(stderr.matches("no allocation site").count(), 1, "{stderr}");
}

#[test]
fn an_untracked_heap_is_explained_once() {
    let sandbox = compiled("book.cpp", "-static");
    let _alone = live();
    for command in ["run --source timer -- ./book", "report"] {
        let stderr = sandbox.linesight(command).succeed().stderr;
        assert_eq!(
            stderr.matches("site, because it is statically linked").count(),
            1,
            "{command}: {stderr}"
        );
    }

    let mut built = Built::pebs(&sandbox.path("perf.data"));
    built.map(7, 0x1000, 0x1000, "[heap]").sample(access(7, 0x1040, RAM_LOAD, 200));
    built.finish();
    let stderr = sandbox.linesight("report").succeed().stderr;
    assert_eq!(stderr.matches("no allocation site").count(), 1, "{stderr}");
}

#[test]
fn names_outlive_the_binary() {
    // Without a build id, nothing but the saved names can tell the two builds apart.
    for flags in ["", "-Wl,--build-id=none"] {
        let sandbox = compiled("book.cpp", flags);
        record(&sandbox, "-g -- ./book");
        let reports = || {
            let keys = "function,source,caller,instruction,dso,stack,region,object,block,type,field,element";
            let queries = [
                "report".into(),
                "report --where type=Order --sort field".into(),
                format!("report --top 0 --sort {keys}"),
            ];
            queries.map(|query| {
                let Printed { stdout, stderr } = sandbox.linesight(&query).succeed();
                stdout + &stderr
            })
        };
        let before = reports();
        assert!(before[2].contains("orders: std::vector<Order>"), "{}", before[2]);
        fs::rename(sandbox.compile(&source("shop.c"), flags), sandbox.path("book")).unwrap();
        assert_eq!(reports(), before);
        fs::remove_file(sandbox.path("book")).unwrap();
        assert_eq!(reports(), before);
    }
}

#[test]
fn allocations_through_one_wrapper_and_on_one_line_are_different_objects() {
    best_of(3, || {
        let programs = [
            ("aos", "8 400000000", "sweep", 2),
            ("hash", "8192 8192 8192 3000000", "probe", 3),
            ("gather", "8192 8192 20000000", "gather", 2),
        ];
        for (name, args, function, objects) in programs {
            let sandbox = Sandbox::new();
            sandbox.workload(name);
            record(&sandbox, &format!("-- ./{name} {args}"));
            let rows = rows(
                &sandbox,
                &format!("--sort object --where function={function} --where region=heap"),
            );
            assert_eq!(
                columns(&rows.clone().into(), "blocks"),
                json!(vec![[1]; objects]),
                "{rows:#?}"
            );
            assert!(
                rows.iter()
                    .all(|row| row["object"].as_str().unwrap().contains(&format!("({name}.c:")))
            );
        }
    });
}

/// The words after `tag` on a workload's lines, by the name that comes first.
fn announced<'a>(stdout: &'a str, tag: &str) -> BTreeMap<&'a str, Vec<&'a str>> {
    let lines = stdout.lines().filter_map(|line| line.strip_prefix(tag)?.trim().split_once(' '));
    lines.map(|(name, rest)| (name, rest.split(' ').collect())).collect()
}

/// The share of the blocks that start at `address`, in a table by block.
fn share_at(rows: &[Value], address: &str) -> f64 {
    let is_there = |row: &&Value| {
        row["block"].as_str().is_some_and(|it| it.contains(&format!("at {address} ")))
    };
    rows.iter().filter(is_there).map(|row| row["share"].as_f64().unwrap()).sum()
}

#[test]
fn each_ring_gets_its_share_of_the_chasing() {
    best_of(3, || {
        let sandbox = Sandbox::new();
        // The rings are timed by the CPU's clock, which other programs cannot stretch.
        let chase = crate::harness::repository().join("workloads/chase.c");
        fs::write(sandbox.path("clock.h"), "#define _GNU_SOURCE\n#include <time.h>\n#undef CLOCK_MONOTONIC\n#define CLOCK_MONOTONIC CLOCK_THREAD_CPUTIME_ID\n").unwrap();
        sandbox.compile(&chase, "-include clock.h");
        let stdout = record(&sandbox, "-- ./chase 65536 4000000 4096 15000000 16 150000000").stdout;
        let seconds =
            |times: &Vec<&str>| times[1].parse::<f64>().unwrap() - times[0].parse::<f64>().unwrap();
        let (rings, times) = (announced(&stdout, "OBJ"), announced(&stdout, "TIME"));
        let total: f64 = times.values().map(seconds).sum();
        let rows = rows(&sandbox, "--sort block --where function=chase");
        assert_eq!(times.len(), 3);
        for (ring, times) in &times {
            let (share, truth) = (share_at(&rows, rings[ring][0]), seconds(times) / total);
            assert!((share - truth).abs() < 0.04, "{ring} has {share}, not {truth}: {rows:#?}");
        }
    });
}

#[test]
fn a_chain_between_two_objects_does_not_blame_the_cheap_one() {
    best_of(3, || {
        let sandbox = Sandbox::new();
        sandbox.workload("zigzag");
        let stdout = record(&sandbox, "-- ./zigzag 65536 4000000").stdout;
        let rows = rows(&sandbox, "--sort block --where function=chase");
        assert!(!rows.is_empty());
        assert!(share_at(&rows, announced(&stdout, "OBJ")["dense"][0]) < 0.05, "{rows:#?}");
    });
}
