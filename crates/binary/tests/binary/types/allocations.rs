use std::collections::BTreeSet;

use linesight_binary::ElfAddress;
use linesight_binary::instructions::{Flow, Instruction};

use super::{C_PROGRAM, CPP_PROGRAM, Program, RUST_PROGRAM, instructions};

/// Every answer for stacks of these calls, innermost first. A call is any on the line with that
/// mark, or else any in the functions with that text in their symbol.
fn answers(program: &Program, calls: &[&str]) -> Vec<String> {
    let mut stacks = vec![Vec::new()];
    for call in calls {
        let marked = program.code.iter().filter(|(_, line)| line.ends_with(&format!("//+ {call}")));
        let mut code: Vec<Instruction> = marked.map(|(it, _)| it.clone()).collect();
        if code.is_empty() {
            code = instructions(&program.binary, |symbol| symbol.contains(call));
        }
        code.retain(|it| matches!(it.flow, Flow::Call(_)));
        assert!(!code.is_empty(), "no call for {call}");
        let extend = |stack: Vec<_>| {
            code.iter().map(move |it| [&stack[..], &[ElfAddress(it.end())]].concat())
        };
        stacks = stacks.into_iter().flat_map(extend).collect();
    }
    let found = stacks.iter().filter_map(|stack| program.binary.allocation(stack)).map(|it| {
        let (container, variable) =
            (it.container.unwrap_or_default(), it.variable.unwrap_or_default());
        format!("{variable}: {container} of {} at {}", it.element.name, it.first_element)
    });
    BTreeSet::from_iter(found).into_iter().collect()
}

fn check_c(program: &Program) {
    assert_eq!(answers(program, &["direct"]), ["root:  of tree at 0"]);
    assert_eq!(answers(program, &["member"]), ["orders:  of order at 0"]);
    assert_eq!(answers(program, &["xmalloc", "wrapped"]), ["slots:  of slot at 0"]);
    assert_eq!(answers(program, &["counted", "headed"]), ["totals:  of stats at 16"]);
    assert_eq!(answers(program, &["bucket"]), ["entry:  of book at 0"]);
    assert_eq!(answers(program, &["link"]), ["volume:  of book at 0"]);
    assert_eq!(answers(program, &["joined"]), ["son:  of uint32_t at 0"]);
    assert_eq!(answers(program, &["untyped"]), [""; 0]);
}

fn check_cpp(program: &Program) {
    assert_eq!(answers(program, &["sized"]), ["slots: std::vector<Slot> of Slot at 0"]);
    assert_eq!(
        answers(program, &["shared"]),
        ["counters: std::shared_ptr<Counters> of Counters at 16"]
    );
    assert_eq!(answers(program, &["plain"]), ["slot:  of Slot at 0"]);
    assert_eq!(answers(program, &["constructed"]), [":  of Widget at 0"]);
    assert_eq!(answers(program, &["unique"]), ["owner:  of Player at 0"]);
}

#[test]
fn c_blocks_take_the_type_of_their_pointer() {
    check_c(&C_PROGRAM);
}

#[test]
fn cpp_blocks() {
    check_cpp(&CPP_PROGRAM);
    let grown = answers(&CPP_PROGRAM, &["_M_realloc_", "grown"]);
    assert_eq!(grown, ["orders: std::vector<shop::Order> of shop::Order at 0"]);
}

#[test]
#[ignore = "needs clang"]
fn clang_blocks() {
    check_c(&Program::c("clang -O2 -g"));
    check_cpp(&Program::cpp("clang++ -O2 -g"));
}

#[test]
fn rust_blocks() {
    // A line also calls its error handlers, whose result no variable takes.
    let named = |mark| answers(&RUST_PROGRAM, &[mark]).pop().unwrap();
    assert_eq!(named("sized"), "history: Vec<Stats> of Stats at 0");
    assert_eq!(named("grown"), "orders: Vec<Order> of Order at 0");
    assert_eq!(named("shared"), "counters: Arc<Counters> of Counters at 16");
    assert_eq!(named("boxed"), "node: Box<Node> of Node at 0");
}
