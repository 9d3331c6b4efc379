//! Names from symbol tables and perf maps.

use linesight_binary::{Binary, ElfAddress, FileOffset, Finder, Search, SymbolTable, demangle};

use crate::fixture::{Fixture, addresses, function};

const LIBRARY: &str = r#"
int puts(const char *);
long table[100] = {1};
__thread long first, second[4];
__attribute__((noinline)) static int hidden(void) { static int calls; return puts("x") + ++calls; }
int __shop_take(void) { return hidden(); }
int take(void) __attribute__((weak, alias("__shop_take")));
int __take(void) __attribute__((alias("__shop_take")));
__asm__(".pushsection .text\n"
        ".globl bare\nbare: .fill 32\n"
        "sized: .fill 8\nlabel: .fill 8\n.type sized, %function\n.size sized, 16\n"
        ".fill 16\n"
        "last: .fill 16\n.popsection");
"#;

fn library(compiler: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.write("a.c", LIBRARY);
    fixture.run(&format!("{compiler} -O1 -shared -fPIC a.c -o a"));
    fixture
}

pub fn name_at(table: &SymbolTable, address: u64) -> Option<String> {
    table.find(address).map(|symbol| demangle(symbol.name))
}

#[test]
fn the_public_alias_names_a_function() {
    let binary = library("cc").open("a");
    let take = function(&binary, "take");
    assert!(addresses(take).all(|at| binary.functions().find(at.0) == Some(take)));
}

#[test]
fn assembly_without_sizes_reaches_the_next_symbol() {
    let binary = library("cc").open("a");
    let start = function(&binary, "bare").start;
    let names = [31, 32, 47, 48, 63, 64].map(|offset| name_at(binary.functions(), start + offset));
    let expected = [Some("bare"), Some("sized"), Some("sized"), None, None, Some("last")];
    assert_eq!(names.each_ref().map(Option::as_deref), expected);
}

#[test]
fn stripped_functions_get_no_neighbours_name() {
    let fixture = library("cc");
    fixture.run("strip a -o stripped");
    let (full, stripped) = (fixture.open("a"), fixture.open("stripped"));
    let name = |of| name_at(stripped.functions(), function(&full, of).start);
    assert_eq!(name("take").as_deref(), Some("take"));
    assert_eq!([name("hidden"), name("sized"), name("last")], [None, None, None]);
}

#[test]
fn exported_symbols_outlive_a_thinned_table() {
    let fixture = library("cc");
    fixture.run("strip --keep-symbol=hidden a");
    let binary = fixture.open("a");
    assert_ne!(function(&binary, "take").start, function(&binary, "hidden").start);
}

#[test]
fn variables_and_thread_locals() {
    let binary = library("cc").open("a");
    let variable = |name| binary.variables().iter().find(|it| demangle(it.name).ends_with(name));
    assert_eq!(variable("calls").unwrap().size, 4);
    let table = variable("table").unwrap();
    assert_eq!(binary.variables().find(table.start + 799), Some(table));
    assert_eq!(binary.section_at(ElfAddress(table.start)), Some(".data"));
    assert_eq!(binary.bytes_at(ElfAddress(table.start)).unwrap()[..8], 1i64.to_ne_bytes());

    let block = 0..binary.tls_segment().unwrap().size;
    let names: Vec<_> = block.filter_map(|at| name_at(binary.thread_locals(), at)).collect();
    let size = |name| names.iter().filter(|it| *it == name).count();
    assert_eq!((size("first"), size("second")), (8, 32));
}

#[test]
fn file_offsets_become_addresses() {
    let fixture = Fixture::new();
    fixture.write("a.c", r#"char mark[] = "a mark in the file"; int main(void) {}"#);
    fixture.run("cc -no-pie a.c -o a");
    let file = std::fs::read(fixture.path("a")).unwrap();
    let offset = file.windows(9).position(|bytes| bytes == b"a mark in").unwrap();
    let binary = fixture.open("a");
    let address = binary.address_of(FileOffset(offset as u64)).unwrap();
    assert_eq!(name_at(binary.variables(), address.0).as_deref(), Some("mark"));
    assert_eq!(binary.address_of(FileOffset(file.len() as u64)), None);
}

/// Compares our names for PLT stubs with objdump's.
fn check_stubs(prefix: &str, compiler: &str) {
    let fixture = library(compiler);
    let binary = fixture.open("a");
    let listing = fixture.run(&format!("{prefix}objdump -d a"));
    let labels = listing.lines().filter_map(|line| line.strip_suffix("@plt>:")?.split_once(" <"));
    let stubs: Vec<_> = labels.collect();
    assert!(stubs.iter().any(|&(_, name)| name == "puts"), "{listing}");
    for (address, name) in stubs {
        let address = u64::from_str_radix(address, 16).unwrap();
        for at in [address, address + 7] {
            assert_eq!(name_at(binary.functions(), at), Some(format!("{name}@plt")), "{compiler}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn plt_stubs_of_x86_64() {
    for compiler in ["cc", "cc -Wl,-z,now", "cc -fcf-protection -Wl,-z,ibtplt"] {
        check_stubs("", compiler);
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn plt_stubs_of_aarch64() {
    check_stubs("aarch64-linux-gnu-", "aarch64-linux-gnu-gcc -nostdlib");
}

#[test]
#[ignore = "needs xz"]
fn mini_debug_info_names_local_functions() {
    let fixture = library("cc");
    fixture.run("objcopy --only-keep-debug a mini");
    fixture.run("objcopy --strip-all --keep-symbol=hidden mini");
    fixture.run("xz mini");
    fixture.run("objcopy --strip-all --add-section .gnu_debugdata=mini.xz a stripped");
    let (full, stripped) = (fixture.open("a"), fixture.open("stripped"));
    for name in ["hidden", "take"] {
        assert_eq!(function(&stripped, name).start, function(&full, name).start);
    }
}

#[test]
fn the_vdso_is_ours_only_if_its_build_id_is() {
    let finder = Finder::new(Search::default());
    let open = |id| finder.open("[vdso]".as_ref(), id);
    let own = Binary::vdso().unwrap();
    let other = linesight_binary::BuildId::new(&[7; 20]).unwrap();
    let found = open(own.build_id()).unwrap();
    assert!(found.functions().iter().any(|symbol| symbol.name.contains("clock_gettime")));
    assert!(open(Some(&other)).is_err() && open(None).is_err());
}

fn perf_map(fixture: &Fixture) -> Option<SymbolTable> {
    Finder::new(Search { symfs: Some(fixture.path("")), ..Search::default() }).perf_map(42)
}

#[test]
fn perf_maps_in_each_spelling() {
    let fixture = Fixture::new();
    for text in [
        "1000 100 old one\n1040 a JS:*new app.js:3\n",
        "\u{feff}0x1000 0x100 old one\r\n\r\n0X1040 0XA JS:*new app.js:3",
        "# code\n  0000000000001000\t100   old one \n1040 0a JS:*new app.js:3\n2000 1",
    ] {
        fixture.write("tmp/perf-42.map", text);
        let table = perf_map(&fixture).unwrap();
        let names = [0xfff, 0x103f, 0x1049, 0x104a, 0x1100, 0x2000].map(|at| name_at(&table, at));
        let (old, new) = (Some("old one"), Some("JS:*new app.js:3"));
        assert_eq!(names.each_ref().map(Option::as_deref), [None, old, new, old, None, None]);
    }
}

#[test]
#[ignore = "needs root"]
fn another_users_perf_map_is_not_read() {
    let fixture = Fixture::new();
    fixture.write("tmp/perf-42.map", "1000 100 planted\n");
    std::os::unix::fs::chown(fixture.path("tmp/perf-42.map"), Some(54321), None).unwrap();
    assert!(perf_map(&fixture).is_none());
}
