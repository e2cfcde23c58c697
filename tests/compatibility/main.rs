//! What release 0.1.0 offered still works: its commands, flags, JSON keys and Rust names.

#[path = "../common/mod.rs"]
mod common;

mod names;

use common::Sandbox;

/// Each line of `table` has a command line, a colon, and a list of words.
fn rows(table: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    table
        .lines()
        .map(|line| line.split_once(':').unwrap())
        .map(|(line, words)| (line, words.split_whitespace().collect()))
}

#[test]
fn every_command_keeps_its_flags() {
    let sandbox = Sandbox::new();
    for (command, flags) in rows(include_str!("flags.txt")) {
        let help = String::from_utf8(sandbox.run(&format!("{command} --help")).stdout).unwrap();
        let words: Vec<&str> = help.split([' ', ',', ']', '\n']).collect();
        for flag in flags {
            assert!(words.contains(&flag), "{command} has lost {flag}");
        }
    }
}

#[test]
fn every_document_keeps_its_keys() {
    let (sandbox, mut lost) = (Sandbox::new(), Vec::new());
    sandbox.write("space.csv", "a,time_ms\n1,2\n2,1\n4,3\n");
    for (line, keys) in rows(include_str!("keys.txt")) {
        let document = sandbox.json(line);
        lost.extend(
            keys.iter().filter(|key| document.pointer(key).is_none()).map(|key| format!("{line}: {key}")),
        );
    }
    assert!(lost.is_empty(), "{lost:#?}");
}
