//! Every routine's typed call against SciPy's BLAS, on the cases of `cases.py`.

use std::collections::BTreeSet;
use std::process::Command;

use ascend_tune::blas::{
    Blas, Complex32, MatVec, Product, RankUpdate, Scalar, Side, Strided, SymmetricMatVec, SymmetricProduct,
    Triangle, TriangularMatVec,
};
use ascend_tune::{Buffer, Dtype, WorkbenchError};
use half::f16;
use serde::Deserialize;

use crate::common::{python, repository, stderr};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    routine: String,
    /// None is NaN. The last is the result's.
    buffers: Vec<Vec<Option<f32>>>,
    expected: Vec<Option<f64>>,
    m: u64,
    n: u64,
    k: u64,
    lda: Option<u64>,
    ldb: Option<u64>,
    ldc: Option<u64>,
    incx: i64,
    incy: i64,
    alpha: [f32; 2],
    beta: [f32; 2],
    trans: bool,
    trans_a: bool,
    trans_b: bool,
    conj: bool,
    conj_a: bool,
    conj_b: bool,
    right: bool,
    upper: bool,
    unit: bool,
    count: u64,
    strides: [u64; 3],
    offsets: Vec<[u64; 3]>,
}

/// `$made` with each field as `$case` has it.
macro_rules! with {
    ($made:expr, $case:ident: $($field:ident),*) => {{
        let mut made = $made;
        $(made.$field = $case.$field;)*
        made
    }};
}

impl Case {
    fn product<S: Scalar>(&self, scalar: fn([f32; 2]) -> S) -> Product<S> {
        let mut made = with!(Product::new(self.m, self.n, self.k), self: trans_a, trans_b, conj_a, conj_b, lda, ldb, ldc);
        (made.alpha, made.beta) = (scalar(self.alpha), scalar(self.beta));
        made
    }

    fn matvec<S: Scalar>(&self, scalar: fn([f32; 2]) -> S) -> MatVec<S> {
        let mut made = with!(MatVec::new(self.m, self.n), self: trans, conj, lda, incx, incy);
        (made.alpha, made.beta) = (scalar(self.alpha), scalar(self.beta));
        made
    }

    fn call(&self, blas: &mut Blas, buffers: &[Buffer]) -> Result<(), WorkbenchError> {
        let (a, b, c) = (buffers[0], buffers[1], buffers[buffers.len() - 1]);
        let (real, complex) = (|[re, _]: [f32; 2]| re, |[re, im]: [f32; 2]| Complex32::new(re, im));
        let (offsets, strided) = (&self.offsets, Strided { count: self.count, strides: self.strides });
        let (product, matvec) = (&self.product(real), &self.matvec(real));
        let triangle = if self.upper { Triangle::Upper } else { Triangle::Lower };
        let side = if self.right { Side::Right } else { Side::Left };
        let symm =
            with!(SymmetricProduct::new(side, triangle, self.m, self.n), product: alpha, beta, lda, ldb, ldc);
        let mut update =
            with!(RankUpdate::new(triangle, self.n, self.k), product: alpha, beta, lda, ldb, ldc);
        update.trans = self.trans;
        let symv = with!(SymmetricMatVec::new(triangle, self.n), matvec: alpha, beta, lda, incx, incy);
        let trmv = with!(TriangularMatVec::new(triangle, self.n), self: trans, conj, unit, lda, incx);
        match self.routine.as_str() {
            "hgemm" => blas.hgemm(product, a, b, c),
            "hgemm_batched" => blas.hgemm_batched(product, a, b, c, offsets),
            "hgemm_strided_batched" => blas.hgemm_strided_batched(product, a, b, c, strided),
            "sgemm" => blas.sgemm(product, a, b, c),
            "sgemm_batched" => blas.sgemm_batched(product, a, b, c, offsets),
            "sgemm_strided_batched" => blas.sgemm_strided_batched(product, a, b, c, strided),
            "cgemm" => blas.cgemm(&self.product(complex), a, b, c),
            "cgemm_batched" => blas.cgemm_batched(&self.product(complex), a, b, c, offsets),
            "cgemm_strided_batched" => blas.cgemm_strided_batched(&self.product(complex), a, b, c, strided),
            "hgemv" => blas.hgemv(matvec, a, b, c),
            "hgemv_batched" => blas.hgemv_batched(matvec, a, b, c, offsets),
            "hgemv_strided_batched" => blas.hgemv_strided_batched(matvec, a, b, c, strided),
            "sgemv" => blas.sgemv(matvec, a, b, c),
            "sgemv_batched" => blas.sgemv_batched(matvec, a, b, c, offsets),
            "sgemv_strided_batched" => blas.sgemv_strided_batched(matvec, a, b, c, strided),
            "cgemv" => blas.cgemv(&self.matvec(complex), a, b, c),
            "cgemv_batched" => blas.cgemv_batched(&self.matvec(complex), a, b, c, offsets),
            "cgemv_strided_batched" => blas.cgemv_strided_batched(&self.matvec(complex), a, b, c, strided),
            "ssymm" => blas.ssymm(&symm, a, b, c),
            "ssyrk" => blas.ssyrk(&update, a, c),
            "ssyr2k" => blas.ssyr2k(&update, a, b, c),
            "ssymv" => blas.ssymv(&symv, a, b, c),
            "strmv" => blas.strmv(&trmv, a, c),
            "ctrmv" => blas.ctrmv(&trmv, a, c),
            other => panic!("no routine {other}"),
        }
    }

    /// The result's buffer after the call.
    fn run(&self, blas: &mut Blas) -> Result<Vec<f32>, WorkbenchError> {
        let (is_half, session, mut buffers) = (self.routine.starts_with('h'), blas.session()?, Vec::new());
        for values in &self.buffers {
            let values = values.iter().map(|value| value.unwrap_or(f32::NAN));
            let buffer =
                session.alloc(if is_half { Dtype::Fp16 } else { Dtype::Fp32 }, values.len() as u64)?;
            match is_half {
                true => session.upload(buffer, &values.map(f16::from_f32).collect::<Vec<_>>())?,
                false => session.upload(buffer, &values.collect::<Vec<_>>())?,
            }
            buffers.push(buffer);
        }
        self.call(blas, &buffers)?;
        let (session, result) = (blas.session()?, buffers[buffers.len() - 1]);
        Ok(match is_half {
            true => session.download(result)?.into_iter().map(f16::to_f32).collect(),
            false => session.download(result)?,
        })
    }

    fn judge(&self, found: &[f32]) -> Result<(), String> {
        let largest = self.expected.iter().flatten().fold(0.0, |most: f64, value| most.max(value.abs()));
        let allowed = largest * if self.routine.starts_with('h') { 5e-4 } else { 1e-6 };
        let is_right = |(found, expected): (&f32, &Option<f64>)| {
            expected.map_or(found.is_nan(), |expected| (f64::from(*found) - expected).abs() <= allowed)
        };
        match found.iter().zip(&self.expected).position(|pair| !is_right(pair)) {
            Some(at) => Err(format!("{} for {:?} at {at}", found[at], self.expected[at])),
            None if largest == 0.0 => Err("SciPy gave no result".to_owned()),
            None => Ok(()),
        }
    }
}

#[test]
fn every_routine_agrees_with_scipy_and_touches_nothing_else() {
    let output = Command::new(python()).arg(repository("tests/blas/cases.py")).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let cases: Vec<Case> = serde_json::from_slice(&output.stdout).unwrap();
    let covered: BTreeSet<String> = cases.iter().map(|case| case.routine.clone()).collect();
    assert_eq!(covered, crate::routines().into_iter().collect());

    // The simulator would need a compilation for each case. It checks every routine's shipped record.
    let (mut blas, mut faults) = (Blas::new(crate::workbench("interpreter")), Vec::new());
    for case in cases {
        if let Err(fault) =
            case.run(&mut blas).map_err(|error| error.to_string()).and_then(|found| case.judge(&found))
        {
            faults.push(format!("{fault}: {:?}", Case { buffers: Vec::new(), expected: Vec::new(), ..case }));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
