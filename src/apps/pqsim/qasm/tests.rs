use std::f64::consts::PI;

use super::*;

const HEAD: &str = "OPENQASM 2.0;\ninclude \"qelib1.inc\";\nqreg q[3];\ncreg c[3];\n";

fn read(body: &str) -> Circuit {
    Circuit::from_qasm(&format!("{HEAD}{body}")).unwrap()
}

/// The gates alone, as `to_qasm` writes them.
fn gates(circuit: &Circuit) -> String {
    circuit.to_qasm().lines().skip(3).take(circuit.gate_count()).collect::<Vec<_>>().join(" ")
}

fn refusal(text: &str) -> (usize, String) {
    match Circuit::from_qasm(text) {
        Err(PqsimError::Qasm { line, cause, .. }) => (line, cause),
        other => panic!("{text} gave {other:?}"),
    }
}

#[test]
fn expressions_follow_the_usual_precedence() {
    for (text, value) in [
        ("pi*-0.25", -PI / 4.0),
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2^-1*4", 2.0),
        ("1-2-3", -4.0),
        ("8/4/2", 1.0),
        ("1/2", 0.5),
        ("-(1+2)*+3", -9.0),
        ("1.e-05", 1e-5),
        (".5E+1", 5.0),
        ("sqrt(4)+ln(exp(0))+cos(0)", 3.0),
    ] {
        assert_eq!(gates(&read(&format!("rz({text}) q[0];"))), format!("rz({value}) q[0];"), "{text}");
    }
}

#[test]
fn registers_are_numbered_in_order_and_broadcast() {
    let circuit = read("qreg r[3]; qreg a[1]; cx q, r; barrier q, a[0]; cz a[0], r;");
    let wanted = "cx q[0],q[3]; cx q[1],q[4]; cx q[2],q[5]; cz q[6],q[3]; cz q[6],q[4]; cz q[6],q[5];";
    assert_eq!(gates(&circuit), wanted);
}

#[test]
fn definitions_nest_and_may_replace_a_standard_gate() {
    let circuit = read(
        "gate swap a,b { cz a,b; } gate nop() a { }\n\
         gate turn(t,s) a,b { rx(t/2) b; barrier a,b; nop a; swap b,a; }\n\
         gate outer(t) a,b { turn(t+1,0) b,a; }\n\
         opaque delay(param0) q0; delay(160.0) q[1]; outer(3) q[0],q[2];",
    );
    assert_eq!(gates(&circuit), "delay(160) q[1]; rx(2) q[0]; cz q[0],q[2];");
}

#[test]
fn outcomes_read_as_qiskit_counts_do() {
    assert_eq!(read("").outcome(0b001), "001");
    let circuit = read("creg m[2]; reset q; measure q[0] -> c[2]; x q[1]; measure q[1] -> m[0]; barrier q;");
    assert_eq!([circuit.outcome(0b011), circuit.outcome(0b110)], ["01 100", "01 000"]);
    assert_eq!(Circuit::from_qasm(&circuit.to_qasm()).unwrap().outcome(0b011), "01 100");
}

#[test]
fn what_cannot_be_simulated_is_refused_with_its_line() {
    for (body, line, words) in [
        ("measure q -> c;\nif (d==1) x q[0];", 6, "no classical register `d`"),
        ("if (c==1) {\nx q[0];", 6, "the file ends"),
        ("input float[64] t;", 5, "assign_parameters"),
        ("gate g a, b {\nctrl @ x a, b; }", 6, "decompose"),
        ("opaque magic a;\nmagic q[0];", 6, "opaque"),
        ("cnot q[0],q[1];", 5, "did you mean"),
        ("h q[3];", 5, "out of range"),
        ("h r[0];", 5, "no quantum register `r`"),
        ("cx q[0],q[0];", 5, "same qubit twice"),
        ("cx q[0];", 5, "takes 2 qubits, not 1"),
        ("rx q[0];", 5, "takes 1 parameter, not 0"),
        ("rx(1/0) q[0];", 5, "finite"),
        ("rx(theta) q[0];", 5, "`theta` has no value"),
        ("rx(1.2.3) q[0];", 5, "not a number"),
        ("h q[0]\n\nh q[1];", 5, "expected `;`"),
        ("qreg r[2];\ncx q,r;", 6, "different sizes"),
        ("measure q -> c[0];", 5, "as many bits"),
        ("gate g a { g a; }", 5, "no gate `g`"),
        ("gate g a {\nh b; }", 6, "not one of the gate's qubits"),
        ("gate g a { h a; }\ngate g a { x a; }", 6, "twice"),
        ("gate g a { h a;\n\n", 5, "the file ends"),
        ("/* two\nlines */ creg q[1];", 6, "declared twice"),
        ("qreg big[18446744073709551615];", 5, "cannot fit"),
        ("creg big[4000000000];", 5, "classical bits"),
        ("include \"mine.inc\";", 5, "cannot include"),
    ] {
        let (at, cause) = refusal(&format!("{HEAD}{body}"));
        assert!(at == line && cause.contains(words), "{body}: line {at}: {cause}");
    }
    assert!(refusal("OPENQASM 4.0;\nqubit[2] q;").1.contains("versions 2 and 3"));
    assert!(refusal("// nothing\n").1.contains("no qubits"));
}

#[test]
fn a_short_file_cannot_ask_for_unbounded_work() {
    let doubling = |base: &str, levels: usize| {
        let nested: String =
            (1..=levels).map(|n| format!("gate g{n} a {{ g{0} a; g{0} a; }}\n", n - 1)).collect();
        refusal(&format!("{HEAD}gate g0 a {{ {base} }}\n{nested}g{levels} q[0];")).1
    };
    assert!(doubling("h a;", 90).contains("limit of 10000000 gates"));
    assert!(doubling("", 90).contains("steps"));
    assert!(doubling("", 5000).contains("deep"));
    assert!(refusal(&format!("{HEAD}rx({}1) q[0];", "(-".repeat(100_000))).1.contains("deep"));
    assert_eq!(gates(&read(&format!("rx(0{}) q[0];", "+1".repeat(100_000)))), "rx(100000) q[0];");
}

#[test]
fn included_files_are_found_beside_the_circuit() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("main.qasm", "\u{feff}OPENQASM 2.0;\r\ninclude \"mine.inc\";\r\nqreg q[1];\r\nflip q;");
    write("mine.inc", "gate flip a { x a; }");
    assert_eq!(gates(&Circuit::read_qasm(folder.path().join("main.qasm")).unwrap()), "x q[0];");
    write("mine.inc", "include \"mine.inc\";");
    let message = Circuit::read_qasm(folder.path().join("main.qasm")).unwrap_err().to_string();
    assert!(message.contains("main.qasm, line 2") && message.contains("include itself"), "{message}");
}

const TELEPORT: &str = "OPENQASM 3.0;\ninclude \"stdgates.inc\";\ngate g(t) a { gphase(t); U(t, -π/2, 1e-3) a; }\n\
    bit[2] c;\nbit r;\nqubit[3] q;\ng(sin(2**2)) q[0];\ndelay[160dt] q[1];\nc[0] = measure q[0];\nreset q[0];\n\
    if (c[0] && !(c == 3)) {\n  x q[2];\n} else {\n  if (c[1]) z q[2];\n}\nh q[1];\nr = measure q[2];\n";

#[test]
fn version_3_gives_the_circuit_that_version_2_does() {
    let wanted = read("h q[0]; cx q[0],q[2]; measure q -> c;").to_qasm();
    for body in [
        "bit[3] c; qubit[3] q; h q[0]; cx q[0], q[2]; barrier; c = measure q;",
        "qubit a; qubit[2] b; bit[3] c; h a; cx a, b[1]; c[0] = measure a; c[1] = measure b[0]; measure b[1] -> c[2];",
        "bit[3] c; h $4; cx $4, $100; c[0] = measure $4; c[1] = measure $17; c[2] = measure $100;",
    ] {
        assert_eq!(
            Circuit::from_qasm(&format!("OPENQASM 3;\ninclude \"stdgates.inc\";\n{body}")).unwrap().to_qasm(),
            wanted
        );
    }
}

#[test]
fn a_circuit_is_dynamic_only_if_something_follows_from_a_measurement() {
    let is_dynamic = |body: &str| read(body).is_dynamic();
    assert!(!is_dynamic("reset q; h q[0]; measure q[0] -> c[0]; x q[1]; measure q[0] -> c[1];"));
    assert!(
        ["h q[0]; reset q;", "measure q[1] -> c[0]; cx q[0],q[1];", "if (c==1) x q[0];"]
            .into_iter()
            .all(is_dynamic)
    );
    let written = Circuit::from_qasm(TELEPORT).unwrap().to_qasm();
    assert!(
        written.contains("if (c[0] && !(c == 3)) {\nx q[2];\n} else {\nif (c[1]) {\nz q[2];\n}\n}\nh q[1];"),
        "{written}"
    );
    assert_eq!(Circuit::from_qasm(&written).unwrap().to_qasm(), written);
}

#[test]
fn no_mutation_of_a_file_causes_a_panic() {
    let second = format!(
        "{HEAD}gate g(t) a,b {{ u3(t,-pi/2,1e-3) a; cx a,b; }} /* é */ g(sin(2^2)) q[0],q[1]; measure q -> c;"
    );
    for valid in [&second, TELEPORT] {
        crate::mutation::survives_text(valid, |text| {
            Circuit::from_qasm(text).map(|circuit| circuit.to_qasm()).is_ok()
        });
    }
    assert!(refusal(&format!("{HEAD}{}", "if (c) ".repeat(100_000))).1.contains("deep"));
}
