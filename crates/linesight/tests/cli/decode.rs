//! `linesight decode`.

use serde_json::{Value, json};

use crate::harness::{Finish, Sandbox};

fn decode(args: &str) -> Value {
    Sandbox::new().linesight(&format!("decode --format json {args}")).json()
}

fn refusal(args: &str) -> String {
    Sandbox::new().linesight(&format!("decode {args}")).exit_with(2).stderr
}

#[test]
fn a_word_gives_every_field() {
    let expected = json!({
        "schema": 1, "warnings": [], "op": "load", "level": "L3", "snoop": "none", "tlb": "miss",
        "tlb_level": "L2", "lock": false, "blocked": null, "region": null,
        "data_src": "0x10650100842",
    });
    assert_eq!(decode("0x10650100842"), expected);
}

#[test]
fn a_word_may_be_typed_as_people_find_it() {
    let expected = decode("0x10268100142");
    let decimal = 0x102_6810_0142_u64.to_string();
    let pasted = "10268100142 |OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A";
    for typed in ["10268100142", "0X102_6810_0142", "0000010268100142", &decimal, pasted] {
        assert_eq!(decode(typed), expected, "{typed}");
    }
    assert_eq!(decode("1E05080021")["op"], Value::Null);
}

#[test]
fn an_ambiguous_word_is_refused_with_both_readings() {
    let message = refusal("1234");
    assert!(message.contains("0x1234") && message.contains("0x4d2"), "{message}");
}

#[test]
fn an_impossible_word_decodes_with_a_warning() {
    assert_eq!(decode("0xffffffffffffffff")["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_status_decodes_to_a_word_that_says_the_same() {
    for (args, level) in [
        ("--cpu Sandy-Bridge --load 0x37", "L3"),
        ("--cpu sandybridge --store 48", "L1 miss"),
        ("--cpu ZEN_4 --load 0x2,0x120081", "same-node cache"),
        ("--cpu zen4 --load 0000000000000013 0000000000120081", "remote RAM (1 hop)"),
        ("--cpu power7 --load 0xd8000000000000", "remote cache (3 hops)"),
        ("--cpu neoverse-n1 --load 0xe", "RAM"),
    ] {
        let decoded = decode(args);
        assert_eq!(decoded["level"], level, "{args}");
        assert_eq!(decode(decoded["data_src"].as_str().unwrap()), decoded, "{args}");
    }
}

#[test]
fn text_explains_and_csv_leaves_the_unknown_empty() {
    let print = |format| {
        let args = format!("decode --cpu nehalem --load 6 --format {format}");
        Sandbox::new().linesight(&args).succeed().stdout
    };
    let text = print("text");
    assert!(text.contains("another core had modified the line"), "{text}");
    assert!(text.lines().any(|line| line.starts_with("tlb ") && line.ends_with("not reported")));
    assert_eq!(
        print("csv"),
        "op,level,snoop,tlb,tlb_level,lock,blocked,region,data_src\nload,L3,hitm,,,,,,0x605800842\n"
    );
}

#[test]
fn mistakes_name_their_remedy() {
    for (args, remedy) in [
        ("--cpu sandybrige --load 1", "did you mean `sandybridge`?"),
        ("--cpu nehalem --store 1", "nehalem samples loads only"),
        ("--cpu arc --load 1", "arc does not report"),
        ("--cpu zen4 --load 1", "IBS_OP_DATA2,IBS_OP_DATA3"),
        ("--cpu zen4 --load 0,2", "was not a load"),
        ("--cpu skylake --load 1,2", "one number"),
        ("--cpu skylake 1", "--load or --store"),
        ("--load 1", "--cpu"),
        ("0x1ffffffffffffffff", "not a 64-bit number"),
        ("L1", "not a 64-bit number"),
    ] {
        let message = refusal(args);
        assert!(message.contains(remedy), "{args}: {message}");
    }
}
