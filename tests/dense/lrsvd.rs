use ascend_tune::Evidence;
use ascend_tune::lrsvd::{Keep, LrsvdError, Options, Report, decompose};
use ascend_tune::matrix::Matrix;
use faer::Mat;

use crate::common::Sandbox;
use crate::{bench, exact, read, sample};

const BOUND: f64 = 1e-5;

fn two_norm(matrix: Mat<f64>) -> f64 {
    matrix.singular_values().unwrap()[0]
}

/// The values are LAPACK's, the factors orthonormal, and their product as near to the matrix as its rank allows.
#[track_caller]
fn assert_best(name: &str, u: Mat<f64>, values: &[f64], v: Mat<f64>) {
    let (matrix, lapack) =
        (read(sample(&format!("{name}.npy"))), read(sample(&format!("{name}-values.npy"))));
    let (rank, largest) = (values.len(), lapack[(0, 0)]);
    for (value, expected) in values.iter().zip(lapack.col(0).iter()) {
        assert!(
            (value - expected).abs() <= BOUND * (expected + 0.1 * largest),
            "{name}: {value} for {expected}"
        );
    }
    for factor in [&u, &v] {
        let skew = two_norm(factor.transpose() * factor - Mat::<f64>::identity(rank, rank));
        assert!(skew <= BOUND, "{name}: {skew:e} from orthonormal");
    }
    let scaled = Mat::from_fn(u.nrows(), rank, |row, column| u[(row, column)] * values[column]);
    let (error, least) =
        (two_norm(matrix - scaled * v.transpose()), lapack.col(0).iter().nth(rank).unwrap_or(&0.0));
    assert!(error <= least + BOUND * largest, "{name}: an error of {error:e}, where {least:e} is possible");
}

fn iterations(count: usize) -> Options {
    let mut options = Options::default();
    options.iterations = Some(count);
    options
}

#[test]
fn hard_matrices_agree_with_lapack() {
    // Each matrix has its own shape, which the simulator would compile anew.
    let mut bench = bench("interpreter");
    let mut check = |name: &str, rank: usize, options: Options| -> Report {
        let matrix = Matrix::read(sample(&format!("{name}.npy"))).unwrap();
        let svd = decompose(&mut bench, &matrix, Keep::Rank(rank), &options, |_| ()).unwrap();
        assert_eq!(svd.singular_values.len(), rank);
        assert_best(name, exact(&svd.u.unwrap()), &svd.singular_values, exact(&svd.v.unwrap()));
        svd.report
    };
    let slow = check("slow", 5, Options::default());
    assert!(slow.iterations > 2 && slow.converged == Some(true) && slow.evidence == Evidence::Modelled);
    assert_eq!(check("tall", 9, iterations(1)).converged, None);
    // Dependent vectors need more than the two projections asked for, and get them.
    assert!(check("deficient", 6, iterations(0)).most_projections > 2);
    check("confined", 4, iterations(0));
    check("zero", 2, iterations(0));
    check("panels", 66, iterations(0));

    let zero = Matrix::read(sample("zero.npy")).unwrap();
    let nothing = decompose(&mut bench, &zero, Keep::Above(0.1), &iterations(0), |_| ()).unwrap();
    assert!(nothing.singular_values.is_empty() && nothing.u.unwrap().rows() == 5);
    let with_nan = Matrix::new(2, 2, vec![1.0, 2.0, f32::NAN, 4.0]).unwrap();
    let refused = decompose(&mut bench, &with_nan, Keep::Rank(1), &Options::default(), |_| ());
    assert!(matches!(refused, Err(LrsvdError::Request(why)) if why.contains("row 2, column 1")));
}

#[test]
fn a_tolerance_finds_the_rank_and_the_factors_are_written() {
    let sandbox = Sandbox::new();
    std::fs::copy(sample("graded.npy"), sandbox.path("a.npy")).unwrap();
    let found = sandbox
        .json("run lrsvd -d 910b --input a.npy --tolerance 1e-3 --u-out u.mtx --s-out s.npy --v-out v.npy");
    let values: Vec<f64> = serde_json::from_value(found["singular_values"].clone()).unwrap();
    assert!(values.len() == 6 && found["ranks"] == 1 && found["converged"] == true, "{found}");
    assert_eq!(Matrix::<f64>::read(sandbox.path("s.npy")).unwrap().values(), values);
    assert_best("graded", read(sandbox.path("u.mtx")), &values, read(sandbox.path("v.npy")));
    let used: Vec<_> = found["kernels"].as_array().unwrap().iter().map(|used| &used["kernel"]).collect();
    assert!(
        ["sgemm_cube", "gram_schmidt", "lanczos"].iter().all(|name| used.iter().any(|used| *used == name))
    );
}

#[test]
fn a_generated_matrix_has_its_known_values_and_too_little_work_shows() {
    let sandbox = Sandbox::new();
    let found = sandbox
        .json("run lrsvd -d 910b --generate 24x37 --rank 3 --iterations 0 --oversample 0 --matrix-out a.npy");
    for (value, number) in read(sandbox.path("a.npy")).singular_values().unwrap().into_iter().zip(1..) {
        assert!((value - f64::from(number).powf(-0.5)).abs() < 1e-6, "{number}: {value}");
    }
    assert!(found["known_error"].as_f64().unwrap() > 1e-2 && found["converged"].is_null());
}

#[test]
fn bad_requests_are_refused_before_any_work() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("nan.mtx"), "%%MatrixMarket matrix array real general\n2 1\n1\nNaN\n")
        .unwrap();
    for (line, cause) in [
        ("--input nan.mtx --rank 1", "nan.mtx, line 4"),
        ("--input nan.mtx --rank 2", "runs from 1 to 1"),
        ("--input none.npy --rank 1", "cannot read none.npy"),
        ("--generate 9 --rank 0", "runs from 1 to 9"),
        ("--generate 9 --tolerance 1e-9", "at least 1e-6"),
        ("--generate 9 --tolerance nan", "must be below 1"),
        ("--generate 9 --rank 1 --n-loop 0", "from 1 to 4"),
        ("--generate 9 --rank 1 --u-out x.npy --v-out ./x.npy", "two results"),
        ("--generate 9 --rank 1 --s-out no/s.npy", "no folder"),
        ("--generate 9000 --rank 5000", "at most 4096"),
        ("--generate 1000000 --rank 1", "cannot fit in the 64 GiB"),
    ] {
        let message = sandbox.fails(&format!("run lrsvd -d 910b {line}"), 2);
        assert!(message.contains(cause), "{line}: {message}");
    }
}
