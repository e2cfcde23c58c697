//! A small file gets a quick refusal, under a cap on memory, and never an abort.

use std::process::Stdio;

use crate::common::{BINARY, Sandbox, stderr};

fn refusal_under_a_cap(sandbox: &Sandbox, line: &str) -> String {
    let script = format!("ulimit -v 1000000; ulimit -t 60; exec \"$0\" {line}");
    let output = sandbox.program("sh").args(["-c", &script, BINARY]).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{line}: {}", stderr(&output));
    stderr(&output)
}

#[test]
fn a_manifest_or_a_template_cannot_take_the_machine() {
    let nested: String = (1..15).map(|n| format!("a{n} = \"[a{0}, a{0}, a{0}, a{0}]\"\n", n - 1)).collect();
    let many: String = (0..1500).map(|n| format!("a{n} = \"range(65000)\"\n")).collect();
    let derived = |entries: &str| ("[derived]", format!("[derived]\n{entries}"));
    let template = |start: &str| ("import triton\n", format!("{start}\nimport triton\n"));
    let looped = |step: &str| {
        template(&format!(
            "{{% set s = namespace(v='x') %}}{{% for _ in range(40) %}}{{% set s.v = {step} %}}{{% endfor %}}"
        ))
    };
    for ((old, new), cause) in [
        (derived(&format!("a0 = \"range(4000)\"\n{nested}")), "a list is too long"),
        (derived(&many), "items in all"),
        (derived("a = \"b\"\nb = \"a\""), "the cycle a -> b -> a"),
        (looped("s.v ~ s.v"), "limit of 64 MiB"),
        (looped("s.v | replace('x', 'xxxx')"), "limit of 64 MiB"),
        (template(&format!("{{{{ 1{} }}}}", " + 1".repeat(30_000))), "2000 operators"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy_kernel("tests/database/fixtures/scale", "k", &[(old, &new)]);
        let said = refusal_under_a_cap(&sandbox, "render ./k -d 910b");
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_matrix_that_cannot_fit_under_the_cap_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n20000 20000 1\n1 1 1\n");
    assert!(refusal_under_a_cap(&sandbox, "run lrsvd -d 910b -r 1 -i a.mtx").contains("20000 x 20000"));
}

#[test]
fn a_reader_that_has_gone_causes_no_panic() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("sweep axpy -d 910b --budget 1");
    assert!(
        command.stdout(Stdio::from(writer.try_clone().unwrap())).stderr(writer).status().unwrap().success()
    );
}
