//! Kernel symbols, from lists and images made for the test.

use linesight_binary::{BuildId, Finder, Kernel, KernelSymbols, Module, Search, Unavailable};

use crate::finding::{id_of, id_path, move_file};
use crate::fixture::{Fixture, function};
use crate::symbols::name_at;

const TEXT: u64 = 0xffff_ffff_8100_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;
const KALLSYMS: &str = "\
0000000000000000 A fixed_percpu_data
0000000000001000 D cpu_number
ffffffff81000000 T _text
ffffffff81000000 T startup_64
ffffffff81000100 t __stop_cpus
ffffffff81000200 T _etext
ffffffff82000000 D jiffies
ffffffff82000008 b counter.3
ffffffff82000010 B _end
ffffffffc0000010 t nft_do_chain\t[nf_tables]
ffffffffc0100000 t later\t[loaded_later]
";

fn from_list(list: &str, reference: Option<(&str, u64)>) -> Result<KernelSymbols, Unavailable> {
    let fixture = Fixture::new();
    fixture.write("kallsyms", list);
    let modules = &[Module { name: "/lib/modules/6.1/nf-tables.ko.xz", start: MODULE, size: 8192 }];
    let finder =
        Finder::new(Search { kallsyms: Some(fixture.path("kallsyms")), ..Search::default() });
    finder.kernel(&Kernel { reference, modules, ..Kernel::default() })
}

#[test]
fn kallsyms_from_the_same_boot() {
    for list in [KALLSYMS, &KALLSYMS.replace('\n', "\r\n")] {
        let KernelSymbols { functions, variables } =
            from_list(list, Some(("_text", TEXT))).unwrap();
        let code =
            [TEXT, TEXT + 0x1ff, TEXT + 0x200, MODULE + 0x20, MODULE + 0x1000, MODULE + 0x10_0000];
        assert_eq!(
            code.map(|at| name_at(&functions, at)).each_ref().map(Option::as_deref),
            [Some("startup_64"), Some("__stop_cpus"), None, Some("nft_do_chain"), None, None]
        );
        let data = [0x1000, TEXT + 0x100_0007, TEXT + 0x100_0008, TEXT + 0x100_0010];
        assert_eq!(
            data.map(|at| name_at(&variables, at)).each_ref().map(Option::as_deref),
            [None, Some("jiffies"), Some("counter"), None]
        );
    }
}

#[test]
fn kallsyms_from_another_boot_is_moved_and_loses_its_modules() {
    let text = TEXT + 0x1a00_0000;
    let symbols = from_list(KALLSYMS, Some(("_text", text))).unwrap();
    assert_eq!(name_at(&symbols.functions, text + 0x100).as_deref(), Some("__stop_cpus"));
    assert_eq!(name_at(&symbols.variables, text + 0x100_0000).as_deref(), Some("jiffies"));
    assert_eq!(symbols.functions.len(), 2);
}

#[test]
fn hidden_addresses_are_blamed_on_kptr_restrict() {
    let zeros: String =
        KALLSYMS.lines().map(|line| format!("{:016}{}\n", 0, &line[16..])).collect();
    let hidden_now = from_list(&zeros, Some(("_text", TEXT)));
    let unplaced = Kernel { reference: Some(("_text", 0)), ..Kernel::default() };
    let hidden_then = Finder::new(Search::default()).kernel(&unplaced);
    for result in [hidden_now, hidden_then] {
        assert!(result.unwrap_err().to_string().contains("kptr_restrict"));
    }
    assert!(matches!(from_list("no list", None), Err(Unavailable::OtherKernel { .. })));
}

#[test]
fn another_kernel_gets_names_only_from_perfs_cache() {
    let fixture = Fixture::new();
    let id = BuildId::new(&[7; 20]).unwrap();
    let cache = Some(fixture.path("cache"));
    let finder = Finder::new(Search { build_id_cache: cache, ..Search::default() });
    let reference = Some(("_text", TEXT));
    let kernel = Kernel { release: Some("0.1"), build_id: Some(&id), reference, modules: &[] };
    assert!(matches!(finder.kernel(&kernel), Err(Unavailable::NoKernel { .. })));
    fixture.write(&format!("cache/{}/kallsyms", id_path(id)), KALLSYMS);
    assert_eq!(finder.kernel(&kernel).unwrap().functions.find(TEXT).unwrap().name, "startup_64");
}

#[test]
fn an_image_must_match_by_build_id_or_else_by_release() {
    let fixture = Fixture::new();
    let source = r#"const char linux_banner[] = "Linux version 0.1.2 (a@b)";
        void _text(void) {} void schedule(void) {}"#;
    fixture.write("a.c", source);
    fixture.run("cc -nostdlib -static -Wl,--build-id,-e,_text a.c -o vmlinux");
    let (image, id) = (fixture.open("vmlinux"), id_of(&fixture, "vmlinux"));
    let schedule = TEXT + function(&image, "schedule").start - function(&image, "_text").start;
    let other = BuildId::new(&[7; 20]).unwrap();
    move_file(&fixture, "vmlinux", "root/boot/vmlinux");

    let given = Search { vmlinux: Some(fixture.path("root/boot/vmlinux")), ..Search::default() };
    let installed = Search { symfs: Some(fixture.path("root")), ..Search::default() };
    for finder in [given, installed].map(Finder::new) {
        let name = |release, build_id| {
            let reference = Some(("_text", TEXT));
            let kernel = Kernel { release: Some(release), build_id, reference, modules: &[] };
            name_at(&finder.kernel(&kernel).ok()?.functions, schedule)
        };
        assert_eq!(name("0.9", Some(&id)).as_deref(), Some("schedule"));
        assert_eq!(name("0.1.2", None).as_deref(), Some("schedule"));
        assert_eq!([name("0.1.2", Some(&other)), name("0.1", None)], [None, None]);
    }
}

#[test]
#[ignore = "needs root, to read /proc/kallsyms"]
fn the_running_kernel() {
    let list = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let address = |suffix| {
        let line = list.lines().find(|line| line.ends_with(suffix)).unwrap();
        u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
    };
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let reference = Some(("_stext", address(" _stext")));
    let kernel = Kernel { release: Some(release.trim()), reference, ..Kernel::default() };
    let symbols = Finder::new(Search::default()).kernel(&kernel).unwrap();
    assert_eq!(symbols.functions.find(address(" schedule") + 1).unwrap().name, "schedule");
}
