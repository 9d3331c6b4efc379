//! Recipes for short runs of code. `^` marks the tick in each listing.

use linesight_binary::instructions::Architecture::{self, Aarch64, X86_64};
use linesight_perfdata::Mmap;

use super::chain::{Chain, Objects};
use super::formula::{Registers, Surroundings};
use super::outline::{Function, Outline};
use super::recipe::{Address, Recipe};
use super::space::Space;

const RAX: usize = 0;
const RCX: usize = 2;
const RSI: usize = 4;
const RDI: usize = 5;

/// Words by address. Each 4 KiB page above the first is an object.
struct Words(&'static [(u64, u64)]);

impl Surroundings for Words {
    fn thread_pointer(&mut self) -> Option<u64> {
        Some(0x7000)
    }

    fn load(&mut self, address: u64, _: u8) -> Option<u64> {
        self.0.iter().find(|word| word.0 == address).map(|word| word.1)
    }
}

impl Objects for Words {
    type Object = u64;

    fn object(&mut self, address: u64) -> Option<u64> {
        Some(address >> 12).filter(|&page| page > 0)
    }
}

fn recipe(architecture: Architecture, code: &[u8], tick: usize) -> Recipe {
    let (outline, _) = Outline::new(architecture, code, 0);
    let ip = architecture.decode(code, 0).nth(tick).unwrap().address;
    Recipe::new(&Function { architecture, code, address: 0, outline: &outline }, ip)
}

fn registers(values: &[(usize, u64)]) -> Registers {
    let mut registers = Registers::default();
    values.iter().for_each(|&(number, value)| registers[number] = value);
    registers
}

/// The blamed address, and whether it is certain.
fn computed(recipe: &Recipe, values: &[(usize, u64)]) -> Option<(u64, bool)> {
    let culprit = recipe.culprit.as_ref()?;
    let Address::Computed(formula) = &culprit.address else { panic!("{culprit:?}") };
    Some((formula.evaluate(&registers(values), &mut Words(&[]))?, culprit.certain))
}

fn neighbours(recipe: &Recipe, values: &[(usize, u64)]) -> Vec<u64> {
    let formulas = recipe.neighbours.iter().map(|(_, formula)| formula);
    formulas.filter_map(|formula| formula.evaluate(&registers(values), &mut Words(&[]))).collect()
}

fn chain(recipe: &Recipe) -> Option<&Chain> {
    let Address::Overwritten { chain, .. } = &recipe.culprit.as_ref()?.address else { return None };
    chain.as_ref()
}

#[test]
fn a_plain_increment_shows_its_store() {
    // mov rax, [rdi+8]; ^add rax, 1; mov [rdi+8], rax; mov [rsp], rax; ret
    let recipe = self::recipe(
        X86_64,
        b"\x48\x8b\x47\x08\x48\x83\xc0\x01\x48\x89\x47\x08\x48\x89\x04\x24\xc3",
        1,
    );
    assert_eq!(computed(&recipe, &[(RDI, 0x1000)]), Some((0x1008, true)));
    assert_eq!(neighbours(&recipe, &[(RDI, 0x1000)]), [0x1008]);
    assert_eq!(recipe.neighbours[0].0.access.operation, super::instructions::Operation::Store);
}

#[test]
fn an_overwritten_register_is_replayed() {
    // mov eax, ecx; shl rax, 7; add rax, rdi; mov rax, [rax+16]; ^ret
    let recipe =
        self::recipe(X86_64, b"\x89\xc8\x48\xc1\xe0\x07\x48\x01\xf8\x48\x8b\x40\x10\xc3", 4);
    let values = [(RAX, 77), (RCX, 0xffff_0000_0002), (RDI, 0x1000)];
    assert_eq!(computed(&recipe, &values), Some((0x1110, true)));
}

#[test]
fn additions_are_undone() {
    // mov [rdi], eax; sub rdi, rcx; add rdi, 4; ^ret
    let recipe = self::recipe(X86_64, b"\x89\x07\x48\x29\xcf\x48\x83\xc7\x04\xc3", 3);
    assert_eq!(computed(&recipe, &[]), None);
    assert_eq!(neighbours(&recipe, &[(RDI, 0x1004), (RCX, 0x20)]), [0x1020]);
}

#[test]
fn a_branch_target_is_uncertain_and_keeps_only_what_follows() {
    // je 1f; mov [rsi], ecx; mov eax, [rdi]; ^1: mov [rdi+4], eax; ret
    let recipe = self::recipe(X86_64, b"\x74\x04\x89\x0e\x8b\x07\x89\x47\x04\xc3", 3);
    let values = [(RDI, 0x1000), (RSI, 0x2000)];
    assert_eq!(computed(&recipe, &values), Some((0x1000, false)));
    assert_eq!(neighbours(&recipe, &values), [0x1004]);
}

#[test]
fn nothing_is_blamed_after_a_call() {
    // call [rdi]; ^ret
    let recipe = self::recipe(X86_64, b"\xff\x17\xc3", 1);
    assert!(recipe.culprit.is_none());
}

#[test]
fn a_fused_comparison_is_blamed_on_both_sides_of_its_branch() {
    // cmp [rdi], eax; je 1f; ^ret; 1: ret
    let recipe = self::recipe(X86_64, b"\x39\x07\x74\x01\xc3\xc3", 2);
    assert_eq!(computed(&recipe, &[(RDI, 0x1000)]), Some((0x1000, true)));
    // cmp [rdi], eax; je 1f; ret; ^1: ret
    let recipe = self::recipe(X86_64, b"\x39\x07\x74\x01\xc3\xc3", 3);
    assert_eq!(computed(&recipe, &[(RDI, 0x1000)]), Some((0x1000, true)));
}

#[test]
fn a_repeated_move_is_blamed_while_it_runs() {
    // mov rcx, [rax]; ^rep movsb; ret
    let recipe = self::recipe(X86_64, b"\x48\x8b\x08\xf3\xa4\xc3", 1);
    let values = [(RDI, 0x1000), (RSI, 0x2000), (RAX, 0x3000)];
    assert_eq!(computed(&recipe, &values), Some((0x1000, true)));
    assert_eq!(neighbours(&recipe, &values), [0x2000]);
}

#[test]
fn thread_locals_start_at_the_thread_pointer() {
    // add qword ptr fs:[-16], 1; ^ret
    let recipe = self::recipe(X86_64, b"\x64\x48\x83\x04\x25\xf0\xff\xff\xff\x01\xc3", 1);
    assert_eq!(computed(&recipe, &[]), Some((0x6ff0, true)));
}

#[test]
fn an_overwritten_index_is_loaded_again() {
    // mov eax, [rsi]; mov rax, [rdi+rax*8]; ^ret
    let recipe = self::recipe(X86_64, b"\x8b\x06\x48\x8b\x04\xc7\xc3", 2);
    let Address::Overwritten { reload: Some((formula, _)), chain: None } =
        &recipe.culprit.as_ref().unwrap().address
    else {
        panic!("{recipe:?}")
    };
    let registers = registers(&[(RDI, 0x1000), (RSI, 0x2000)]);
    assert_eq!(formula.evaluate(&registers, &mut Words(&[(0x2000, 3)])), Some(0x1018));
}

#[test]
fn a_chain_stands_in_only_within_one_object() {
    // 1: mov rax, [rax+8]; ^dec rcx; jne 1b; ret
    let recipe = self::recipe(X86_64, b"\x48\x8b\x40\x08\x48\xff\xc9\x75\xf7\xc3", 1);
    let infer = |words| chain(&recipe)?.infer(&registers(&[(RAX, 0x1000)]), &mut Words(words));
    assert_eq!(infer(&[]), None, "with no memory and no record");
    assert_eq!(infer(&[(0x1008, 0x1100), (0x1108, 0x1200)]), Some(0x1008));
    assert_eq!(infer(&[(0x1008, 0)]), Some(0x1008), "at the end of a list");
    assert_eq!(infer(&[]), Some(0x1008), "with no memory but a good record");
    assert_eq!(infer(&[(0x1008, 0x2000), (0x2008, 0x1100)]), None);
    assert_eq!(infer(&[(0x1008, 0x1100), (0x1108, 0x2000)]), None);
    assert_eq!(infer(&[]), None, "with no memory and a bad record");
}

#[test]
fn a_pointer_followed_once_is_no_chain() {
    // 1: mov rax, [rdi]; mov rax, [rax+8]; ^dec rcx; jne 1b; ret
    let recipe = self::recipe(X86_64, b"\x48\x8b\x07\x48\x8b\x40\x08\x48\xff\xc9\x75\xf4\xc3", 2);
    assert!(chain(&recipe).is_none());
}

#[test]
fn aarch64_write_back_is_undone() {
    // ldr x2, [x1], #8; ^str x2, [x0, #16]!; ldadd x2, x3, [x0]; ret
    let recipe = self::recipe(
        Aarch64,
        b"\x22\x84\x40\xf8\x02\x0c\x01\xf8\x03\x00\x22\xf8\xc0\x03\x5f\xd6",
        1,
    );
    let values = [(0, 0x2000), (1, 0x1008)];
    assert_eq!(computed(&recipe, &values), Some((0x1000, true)));
    assert_eq!(neighbours(&recipe, &values), [0x2010, 0x2010]);
}

#[test]
fn aarch64_indexing_is_replayed() {
    // sbfiz x2, x1, #4, #32; add x2, x0, x2; ldp x2, x3, [x2, #16]; ^ret
    let recipe = self::recipe(
        Aarch64,
        b"\x22\x7c\x7c\x93\x02\x00\x02\x8b\x42\x0c\x41\xa9\xc0\x03\x5f\xd6",
        3,
    );
    assert_eq!(computed(&recipe, &[(0, 0x1000), (1, 0xffff_fffe)]), Some((0xff0, true)));
}

#[test]
fn aarch64_chains_are_found() {
    // 1: ldr x0, [x0]; ^cbnz x0, 1b; ret
    let recipe = self::recipe(Aarch64, b"\x00\x00\x40\xf9\xe0\xff\xff\xb5\xc0\x03\x5f\xd6", 1);
    assert!(chain(&recipe).is_some());
}

#[test]
fn anonymous_mappings_stay_apart_when_the_kernel_joins_them() {
    let mut space = Space::default();
    let mut map = |start, len, readable| {
        space.map(&Mmap { start, len, readable, path: b"//anon", ..Mmap::default() });
    };
    map(0x3000, 0x2000, true);
    map(0x1000, 0x4000, true);
    map(0x8000, 0x4000, false);
    map(0x8000, 0x1000, true);
    map(0x8000, 0x2000, true);
    let origins = (0..12).map(|page| space.find(page << 12).map_or(0, |area| area.origin));
    assert_eq!(origins.collect::<Vec<_>>(), [0, 2, 2, 1, 1, 0, 0, 0, 3, 3, 0, 0]);
}
