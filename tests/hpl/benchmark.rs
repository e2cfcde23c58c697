use serde_json::{Value, json};

use crate::common::{Sandbox, stderr};
use crate::{number, peer};

#[test]
fn one_two_and_four_ranks_agree_with_scipy_and_send_what_the_formula_says() {
    let sandbox = Sandbox::new();
    // Five blocks and a ragged sixth: three groups, so that the ring of panels goes round.
    let (n, nb, blocks) = (170, 32.0, 6.0);
    let mut peaks = Vec::new();
    for (p, q) in [(1, 1), (1, 2), (2, 2)] {
        let line = format!("run hpl-mxp -d 910b --n {n} --block 32 --fuse 2 --output x{p}{q}.npy");
        let run = sandbox.json_on(p * q, &line);
        assert_eq!(
            [&run["ranks"], &run["grid"], &run["evidence"]],
            [&json!(p * q), &json!([p, q]), &json!("modelled")]
        );
        let judged = peer(&sandbox, &format!("judge x{p}{q}.npy {n}"));
        let (ours, theirs) = (number(&run["scaled_residual"]), number(&judged["scaled_residual"]));
        assert!(
            theirs < 16.0 && (ours - theirs).abs() < 0.05 && number(&judged["error"]) < 1e-12,
            "{ours} {judged}"
        );
        // GMRES would hide wrong factors. Right ones alone beat FP16, since the diagonal dominates.
        assert!(number(&run["residuals"][0]) * n as f64 * 2f64.powi(-53) < 4e-5, "{}", run["residuals"]);

        let accounts = run["per_rank"].as_array().unwrap();
        let all = |key: &'static str| accounts.iter().map(move |account| number(&account[key]));
        let (others, solves) = ((p + q - 2) as f64, 1.0 + number(&run["iterations"]));
        let panels = 2.0 * nb * nb * blocks * (blocks - 1.0) / 2.0 * others;
        let vectors = solves * 2.0 * blocks * 4.0 * nb * (p - 1) as f64;
        let inverses = 2.0 * nb * nb * blocks * (p - 1) as f64;
        assert_eq!(all("bytes_sent").sum::<f64>(), panels + inverses + vectors);
        assert!(all("compute_us").chain(all("host_us")).all(|us| us > 0.0));
        assert!(all("communication_us").all(|us| (us > 0.0) == (p * q > 1)));
        let (peak, planned) = (all("peak_device_bytes").fold(0.0, f64::max), number(&run["device_bytes"]));
        assert!(peak <= planned && peak > 0.97 * planned, "{peak} of {planned}");
        peaks.push(peak);
    }
    // At this size the panels, which fall only as the grid's sides, are half of it all.
    assert!(peaks[1] < 0.65 * peaks[0] && peaks[2] < 0.65 * peaks[1], "{peaks:?}");
}

#[test]
fn the_device_inverts_a_block_of_several_tiles_and_the_least_dominant_ones() {
    let sandbox = Sandbox::new();
    for (n, nb, first_error) in [(200, 128, 4e-5), (4, 32, 1e-3)] {
        let run = sandbox.json(&format!("run hpl-mxp -d 910b --n {n} --block {nb} --output x.npy"));
        assert_eq!([&run["diagonals_on"], &run["phases"]["diagonal_us"]], [&json!("device"), &json!(0.0)]);
        assert!(number(&peer(&sandbox, &format!("judge x.npy {n}"))["error"]) < 1e-12);
        let from_factors = number(&run["residuals"][0]) * f64::from(n) * 2f64.powi(-53);
        assert!(from_factors < first_error, "{n}: {from_factors}");
    }
}

#[test]
fn memory_falls_in_step_with_the_ranks_and_the_projection_follows_the_formula() {
    let sandbox = Sandbox::new();
    let plan = |rest: &str| sandbox.json(&format!("run hpl-mxp -d 910c --n 102400 --dry-run {rest}"));
    let (one, four) = (plan("--project strong"), plan("--grid 2x2"));
    assert!(number(&four["device_bytes"]) < 0.265 * number(&one["device_bytes"]));
    assert_eq!([&one["scaled_residual"], &one["projection"]["evidence"]], [&Value::Null, &json!("modelled")]);
    // Under the die's peak, and not absurdly.
    assert!((100e3..354e3).contains(&number(&one["gflops"])), "{}", one["gflops"]);

    let rows = one["projection"]["rows"].as_array().unwrap();
    assert_eq!([&rows[0]["time_us"], &rows[7]["dies"]], [&one["time_us"], &json!(128)]);
    let nb = number(&one["block"]);
    let sent = 102_400.0 * ((102_400.0 - nb) * (8.0 + 16.0 - 2.0) + 2.0 * nb * (8.0 - 1.0)) / 128.0;
    assert!((number(&rows[7]["bytes_sent"]) / sent - 1.0).abs() < 0.01);
    assert!(
        number(&rows[7]["communication_us"]) > 0.0 && number(&rows[2]["rate"]) > number(&rows[0]["rate"])
    );
}

#[test]
fn the_text_has_the_lines_that_scripts_read_from_hpl() {
    let output = Sandbox::new().run("run hpl-mxp -d 910b --n 40");
    assert!(output.status.success(), "{}", stderr(&output));
    let text = String::from_utf8(output.stdout).unwrap();
    let result: Vec<&str> =
        text.lines().find(|line| line.starts_with("WR")).unwrap().split_whitespace().collect();
    assert_eq!([&result[1..5], &result[7..]].concat(), ["40", "32", "1", "1", "(modelled)"]);
    assert!(result[6].parse::<f64>().unwrap() > 0.0);
    assert!(text.lines().any(|line| line.starts_with("||Ax-b||_oo/") && line.ends_with("...... PASSED")));
}

#[test]
fn what_cannot_run_is_refused_up_front() {
    let sandbox = Sandbox::new();
    for (options, cause) in [
        ("--n 200000", "the most that does is N = 128768"),
        ("--n 1073741824", "cannot fit in the 64 GiB"),
        ("--n 18446744073709551615", "must be from 4 to"),
        ("--n 3", "must be from 4 to"),
        ("--n 64 --block 48", "must be one of"),
        ("--n 64 --fuse 0", "--fuse"),
        ("--n 64 --grid 2x2", "mpirun"),
        ("--n 64 --grid 0x2", "such as 2x4"),
        ("--n 64 --set BLOCK_M=24", "lu_update"),
        ("--n 64 --output nowhere/x.npy", "cannot write"),
    ] {
        let message = sandbox.fails(&format!("run hpl-mxp -d 910b {options}"), 2);
        assert!(message.contains(cause), "{options}: {message}");
    }
    // Larger blocks would not fit.
    assert_eq!(sandbox.json("run hpl-mxp -d 910b --n 128768 --dry-run")["block"], 256);
}
