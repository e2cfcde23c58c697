use ascend_tune::matrix::Matrix;
use ascend_tune::sgemm::{Method, Options, SgemmError, multiply};

use crate::common::Sandbox;
use crate::{bench, exact, read, sample};

#[test]
fn each_method_has_its_precision_and_reports_it() {
    let mut bench = bench("910b");
    let a = Matrix::<f32>::read(sample("slow.npy")).unwrap();
    let expected = exact(&a).transpose() * exact(&a);
    let mut options = Options::default();
    options.trans_a = true;
    for (method, errors) in
        [(Method::Fp16, 1e-5..1e-3), (Method::Fp32, 0.0..4e-7), (Method::Split, 0.0..4e-7)]
    {
        options.method = method;
        let (product, trial) = multiply(&mut bench, &a, &a, &options, |_| ()).unwrap();
        let error = (exact(&product) - &expected).norm_l2() / expected.norm_l2();
        assert!(errors.contains(&error) && (trial.error / error - 1.0).abs() < 1e-6, "{method}: {error:e}");
    }
    let huge = Matrix::read(sample("tall.npy")).unwrap();
    options.method = Method::Fp16;
    let refused = multiply(&mut bench, &huge, &huge, &options, |_| ());
    assert!(matches!(refused, Err(SgemmError::Request(why)) if why.contains("too large for FP16")));
}

#[test]
fn files_are_multiplied_and_misfits_refused() {
    let sandbox = Sandbox::new();
    std::fs::copy(sample("graded.npy"), sandbox.path("a.npy")).unwrap();
    let found = sandbox.json("run sgemm -d 910b -a a.npy -b a.npy --trans-b --out c.mtx");
    assert!(
        found["ranks"] == 1 && found["evidence"] == "modelled" && found["kernel"]["kernel"] == "sgemm_cube"
    );
    let a = read(sandbox.path("a.npy"));
    assert!((read(sandbox.path("c.mtx")) - &a * a.transpose()).norm_l2() < 1e-6);
    for (line, cause) in [
        ("-a a.npy -b a.npy", "cannot multiply a 30 x 14 matrix by a 30 x 14 one"),
        ("-a a.npy", "--b"),
        ("--out c.npy", "--a"),
        ("-a a.npy -b a.npy --sizes 8", "cannot be used with"),
        ("--sizes 8,0", "from 1 up"),
        ("--sizes 8,1000000", "cannot fit"),
    ] {
        let message = sandbox.fails(&format!("run sgemm -d 910b {line}"), 2);
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn the_comparison_sets_split_mantissas_beside_fp32_in_every_format() {
    let sandbox = Sandbox::new();
    let found = sandbox.json("run sgemm -d 910b --sizes 600,40 --csv f.csv --plot f.svg");
    let results = found["results"].as_array().unwrap();
    let csv = std::fs::read_to_string(sandbox.path("f.csv")).unwrap();
    assert_eq!([results.len(), csv.lines().count()], [6, 7]);
    for (result, line) in results.iter().zip(csv.lines().skip(1)) {
        let [error, time, speed, n] =
            ["error", "time_us", "tflops", "n"].map(|key| result[key].as_f64().unwrap());
        let method = result["method"].as_str().unwrap();
        assert!(if method == "fp16" { 1e-4..1e-3 } else { 1e-8..1e-6 }.contains(&error), "{result}");
        assert!((speed * time / (2e-6 * n.powi(3)) - 1.0).abs() < 1e-9);
        assert!(
            line.contains(&format!(",{n},{method},{error:.3e},simulator,")) && line.ends_with("modelled")
        );
    }
    let svg = std::fs::read_to_string(sandbox.path("f.svg")).unwrap();
    assert!(svg.contains("Split mantissas (modelled)") && svg.contains("FP16 (simulator)"));
}
