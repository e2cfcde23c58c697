//! The gemm family.

use std::borrow::BorrowMut;

use num_complex::Complex32;

use super::batch::{Batch, Operand};
use super::{Blas, Call, Scalar, Strided, misuse};
use crate::device::Dtype;
use crate::runtime::Buffer;
use crate::workbench::{Workbench, WorkbenchError};

/// `C = alpha op(A) op(B) + beta C` for row-major matrices, C being `m` by `n`. With `beta` zero, C is not read.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Product<S = f32> {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub trans_a: bool,
    pub trans_b: bool,
    /// With `trans_a`, this is BLAS's `'C'`.
    pub conj_a: bool,
    pub conj_b: bool,
    pub alpha: S,
    pub beta: S,
    /// Elements from one stored row to the next, where the rows are not packed.
    pub lda: Option<u64>,
    pub ldb: Option<u64>,
    pub ldc: Option<u64>,
    /// For a series whose sizes change: the typical `[m, n, k]`, whose configuration and compiled kernel serve all.
    pub tuned_for: Option<[u64; 3]>,
}

impl<S: Scalar> Product<S> {
    /// The plain product `C = A B`.
    pub fn new(m: u64, n: u64, k: u64) -> Self {
        Self {
            m,
            n,
            k,
            trans_a: false,
            trans_b: false,
            conj_a: false,
            conj_b: false,
            alpha: S::ONE,
            beta: S::ZERO,
            lda: None,
            ldb: None,
            ldc: None,
            tuned_for: None,
        }
    }
}

impl<W: BorrowMut<Workbench>> Blas<W> {
    /// The product in the type of `a` and `b`, stored in the type of `c`. It is summed in FP32, or for INT8 in INT32.
    pub fn gemm(&mut self, product: &Product, a: Buffer, b: Buffer, c: Buffer) -> Result<(), WorkbenchError> {
        self.multiply(
            Call::new("gemm", a.dtype()).variant("out", c.dtype().name()),
            product,
            [a, b, c],
            Batch::One,
        )
    }

    /// The product of FP32 matrices, by split mantissas.
    pub fn sgemm_cube(
        &mut self,
        product: &Product,
        a: Buffer,
        b: Buffer,
        c: Buffer,
    ) -> Result<(), WorkbenchError> {
        self.multiply(Call::new("sgemm_cube", Dtype::Fp32), product, [a, b, c], Batch::One)
    }

    /// The product of FP64 matrices, from exact INT8 products. `alpha` must be 1 and `beta` 0.
    ///
    /// Each of the `moduli`, from 6 to 16, costs one INT8 product and adds about four bits. The default, 14, is as
    /// accurate as FP64 arithmetic. A row or column that holds NaN or infinity gives NaN.
    pub fn dgemm_cube(
        &mut self,
        product: &Product,
        moduli: Option<u8>,
        a: Buffer,
        b: Buffer,
        c: Buffer,
    ) -> Result<(), WorkbenchError> {
        if product.alpha != 1.0 || product.beta != 0.0 {
            return Err(misuse(
                "dgemm_cube has no FP64 arithmetic to scale with; leave alpha at 1 and beta at 0".into(),
            ));
        }
        let call = Call::new("dgemm_cube", Dtype::Fp64);
        let call = moduli.into_iter().fold(call, |call, count| call.variant("moduli", i64::from(count)));
        self.multiply(call, product, [a, b, c], Batch::One)
    }

    family! {
        /// The product of FP16 matrices, accumulated in FP32 and stored in the type of `c`.
        hgemm, hgemm_batched, hgemm_strided_batched(product: Product, a, b, c) =
            multiply(Call::new("hgemm", Dtype::Fp16).variant("out", c.dtype().name()))
    }

    family! {
        /// The product of FP32 matrices, in FP32 arithmetic.
        sgemm, sgemm_batched, sgemm_strided_batched(product: Product, a, b, c) = multiply(Call::new("sgemm", Dtype::Fp32))
    }

    family! {
        /// The product of complex matrices, by split mantissas. Buffers are FP32, in pairs; sizes count the pairs.
        cgemm, cgemm_batched, cgemm_strided_batched(product: Product<Complex32>, a, b, c) =
            multiply(Call::new("cgemm", Dtype::Fp32).variant("complex_beta", product.beta.im != 0.0))
    }

    fn multiply<S: Scalar>(
        &mut self,
        call: Call,
        p: &Product<S>,
        [a, b, c]: [Buffer; 3],
        batch: Batch,
    ) -> Result<(), WorkbenchError> {
        let only_scales = p.k == 0 || p.alpha == S::ZERO;
        if p.m == 0 || p.n == 0 || batch.is_empty() || (only_scales && p.beta == S::ONE) {
            return Ok(());
        }
        if only_scales {
            let of_zeros = Product { beta: p.beta, ldc: p.ldc, ..Product::new(p.m, p.n, 1) };
            return self.with_zeros(call.dtype, p.m.max(p.n).saturating_mul(S::REALS), c, |blas, zeros| {
                blas.multiply(call, &of_zeros, [zeros, zeros, c], batch.of_one_input())
            });
        }
        let call = call.size("m", p.m).size("n", p.n).size("k", p.k).tuned_for(p.tuned_for);
        let call = call.size("lda", p.lda).size("ldb", p.ldb).size("ldc", p.ldc).scaled(p.alpha, p.beta);
        let call = call.variant("trans_a", p.trans_a).if_complex::<S>("conj_a", p.conj_a);
        let call = call.variant("trans_b", p.trans_b).if_complex::<S>("conj_b", p.conj_b);
        let operands = [
            Operand::matrix("a", a, [p.m, p.k], p.trans_a, p.lda),
            Operand::matrix("b", b, [p.k, p.n], p.trans_b, p.ldb),
            Operand::matrix("c", c, [p.m, p.n], false, p.ldc),
        ];
        self.launch(&batch.apply(call, operands, S::REALS)?)
    }
}
