use std::sync::Arc;

use linesight_binary::ElfAddress;
use linesight_binary::types::Type;

use super::{C_PROGRAM, CPP_PROGRAM, Program, RUST_PROGRAM};

fn touched(program: &Program, name: &str) -> Arc<Type> {
    let accesses = program
        .code
        .iter()
        .filter_map(|(it, _)| program.binary.typed_access(ElfAddress(it.address)));
    accesses.map(|access| access.ty).find(|ty| ty.name == name).unwrap()
}

fn drawing(ty: &Type) -> Vec<String> {
    let draw = |leaf: linesight_binary::types::Leaf| {
        let (field, type_name) =
            (leaf.field.as_deref().unwrap_or("-"), leaf.type_name.unwrap_or_default());
        format!("{}+{} {field} {type_name}", leaf.offset, leaf.size).trim_end().to_owned()
    };
    ty.leaves().into_iter().map(draw).collect()
}

#[test]
fn a_c_struct_is_drawn_with_its_holes() {
    let cache = touched(&C_PROGRAM, "Cache");
    let expected = [
        "0+4 id int",
        "4+4 -",
        "8+8 stats.hits uint64_t",
        "16+8 stats.misses uint64_t",
        "24+128 slots[]",
        "152+30 grid[][] short int[3][5]",
        "182+2 -",
        "184+8 number",
        "192+1 dirty|pinned",
        "193+1 age unsigned int:8",
        "194+6 -",
        "200+8 users long int",
    ];
    assert_eq!(drawing(&cache)[..12], expected);
    assert_eq!(cache.alignment, 8);
    assert_eq!(cache.field_at(24 + 7 * 16 + 8).unwrap(), "slots[].value");
    assert_eq!(cache.field_at(24 + 7 * 16 + 4), None);
    assert_eq!(cache.field_at(212).unwrap(), "lock");
    assert_eq!(cache.field_at(cache.size), None);
}

#[test]
fn a_flexible_array_goes_on() {
    let text = touched(&C_PROGRAM, "text");
    assert_eq!((text.size, text.field_at(4000).unwrap().as_str()), (8, "letters[]"));
}

#[test]
fn library_members_are_one_field() {
    let expected = [
        "0+8 version long int",
        "8+24 orders std::vector<shop::Order>",
        "32+8 owner std::unique_ptr<Player>",
        "40+16 counters std::shared_ptr<Counters>",
    ];
    assert_eq!(drawing(&touched(&CPP_PROGRAM, "Book")), expected);
    assert_eq!(touched(&CPP_PROGRAM, "Player").field_at(0).unwrap(), "<vptr>");
}

#[test]
fn overlapping_variants_name_only_their_enum() {
    let book = touched(&RUST_PROGRAM, "Book");
    let field = |path: &str| book.fields.iter().find(|field| field.path == path).unwrap();
    assert_eq!(field("orders").type_name, "Vec<Order>");
    assert_eq!(field("state.Running.since").offset, field("state.Failed").offset);
    assert_eq!(book.field_at(field("state.Failed").offset).unwrap(), "state");
}

#[test]
fn statics_give_their_element_type() {
    let of = |program: &Program, name: &str| {
        let symbol = program.binary.variables().iter().find(|it| it.name.contains(name)).unwrap();
        let ty = program.binary.variable_type(ElfAddress(symbol.start)).unwrap();
        (ty.name.clone(), symbol.size / ty.size)
    };
    assert_eq!(of(&C_PROGRAM, "table"), ("slot".to_owned(), 64));
    assert_eq!(of(&C_PROGRAM, "last_hidden"), ("hidden*".to_owned(), 1));
    assert_eq!(of(&RUST_PROGRAM, "TOTALS"), ("Counters".to_owned(), 4));

    let local = C_PROGRAM.binary.thread_locals().iter().find(|it| it.name == "per_thread").unwrap();
    assert_eq!(
        C_PROGRAM.binary.thread_local_type(local.start).unwrap().field_at(8).unwrap(),
        "misses"
    );
}
