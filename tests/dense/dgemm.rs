//! FP64 and INT8 products, against exact arithmetic.

use ascend_tune::Dtype;
use ascend_tune::blas::{Blas, Product};

use crate::bench;
use crate::common::{Sandbox, python, repository, stderr};

#[test]
fn hard_fp64_files_are_multiplied_within_a_rounding_of_the_exact_product() {
    let sandbox = Sandbox::new();
    let exact_products = |part: &str| {
        let output = sandbox
            .program(python())
            .arg(repository("tests/dense/exact_products.py"))
            .arg(part)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
    };
    exact_products("write");
    let found = sandbox.json("run sgemm -d 910b --method fp64 -a a.npy -b b.npy --trans-a --out c.npy");
    assert!(found["runs_on"] == "simulator" && found["kernel"]["kernel"] == "dgemm_cube", "{found}");
    assert!(found["error"].as_f64().unwrap() < 1e-15, "{found}");
    exact_products("judge");
}

#[test]
fn a_sum_too_long_for_int32_is_exact() {
    let (mut blas, k) = (Blas::new(bench("910b")), 140_000);
    let session = blas.session().unwrap();
    let [a, b, c] = [k, k, 1].map(|len| session.alloc(Dtype::Fp64, len).unwrap());
    session.upload(a, &vec![3.0_f64; k as usize]).unwrap();
    session.upload(b, &vec![-5.0_f64; k as usize]).unwrap();
    let mut product = Product::new(1, 1, k);
    product.trans_b = true;
    blas.dgemm_cube(&product, Some(6), a, b, c).unwrap();
    assert_eq!(blas.session().unwrap().download::<f64>(c).unwrap(), [-15.0 * k as f64]);
    product.alpha = 2.0;
    assert!(blas.dgemm_cube(&product, None, a, b, c).unwrap_err().to_string().contains("leave alpha at 1"));
}

#[test]
fn int8_products_are_exact_and_can_be_scaled() {
    let sandbox = Sandbox::new();
    let error = |settings: &str| {
        let found =
            sandbox.json(&format!("explain gemm -d 910b --dtype int8 -s 70x90x300 --run --set {settings}"));
        assert!(found["verdict"] == "fits" && found["scalar_loops"] == 0, "{found}");
        found["checks"][0]["relative_error"].as_f64().unwrap()
    };
    assert_eq!(error("trans_b=true,BLOCK_K=64,SPLIT_K=2"), 0.0);
    assert!((1e-4..4e-3).contains(&error("out=bf16,scale_rows=true,scale_columns=true")));
    assert!(sandbox.fails("best gemm -d 910b --dtype int8 -s 64x64x131072", 2).contains("overflow INT32"));
}
