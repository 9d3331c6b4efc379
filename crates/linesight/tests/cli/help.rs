//! Help, completions and the man pages.

use std::fs;

use crate::harness::{Finish, Sandbox};

#[test]
fn every_command_has_examples_and_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.linesight("manual -o man/man1").succeed();
    let help = sandbox.linesight("--help").succeed().stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|it| !it.is_empty());
    let names = listed.filter_map(|line| line[2..].split(' ').next()).filter(|it| !it.is_empty());
    let commands: Vec<String> = (names.filter(|&name| name != "help"))
        .flat_map(|name| match name {
            "mem" | "c2c" => vec![format!("{name} record"), format!("{name} report")],
            _ => vec![name.into()],
        })
        .collect();
    assert!(commands.len() > 12, "{commands:?}");
    for command in commands {
        let help = sandbox.linesight(&format!("{command} --help")).succeed().stdout;
        assert!(help.contains("Examples:\n  linesight "), "{help}");
        let page = format!("man/man1/linesight-{}.1", command.replace(' ', "-"));
        assert!(fs::read_to_string(sandbox.path(&page)).unwrap().contains("Examples"), "{page}");
    }
    let first = fs::read_to_string(sandbox.path("man/man1/linesight.1")).unwrap();
    assert_eq!(sandbox.linesight("manual").succeed().stdout, first);
}

#[test]
fn completions_know_commands_and_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.linesight(&format!("completions {shell}")).succeed().stdout;
        assert!(script.contains("doctor") && script.contains("dump-raw-samples"), "{shell}");
    }
}
