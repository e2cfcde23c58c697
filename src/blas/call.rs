//! One use of a built-in kernel, as plain data.

use super::Scalar;
use crate::device::Dtype;
use crate::kernel::Shape;
use crate::runtime::Buffer;
use crate::space::{Config, Value};

const TMA_ALIGNMENT_BYTES: u64 = 16;

pub struct Call {
    pub kernel: String,
    pub dtype: Dtype,
    pub shape: Shape,
    pub variant: Config,
    /// The sizes whose configuration serves, in a kernel that takes its own at launch.
    pub tuned_for: Option<Vec<u64>>,
    pub tensors: Vec<(&'static str, Buffer)>,
    /// Where each item of a batch starts, for the tensors that have such a table.
    pub offsets: Vec<(&'static str, Vec<u64>)>,
    pub scalars: Vec<(String, f32)>,
}

impl Call {
    pub fn new(kernel: &str, dtype: Dtype) -> Self {
        let (shape, variant, tensors, offsets, scalars) = Default::default();
        Self { kernel: kernel.to_owned(), dtype, shape, variant, tuned_for: None, tensors, offsets, scalars }
    }

    /// `None` leaves the dimension at its default.
    pub fn size(mut self, name: &str, count: impl Into<Option<u64>>) -> Self {
        self.shape.extend(count.into().map(|count| (name.to_owned(), size(count))));
        self
    }

    pub fn variant(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.variant.insert(name.to_owned(), value.into());
        self
    }

    /// A variant that only complex kernels have.
    pub fn if_complex<S: Scalar>(self, name: &str, on: bool) -> Self {
        if S::REALS > 1 { self.variant(name, on) } else { self }
    }

    pub fn tuned_for<const DIMS: usize>(self, sizes: Option<[u64; DIMS]>) -> Self {
        Self { tuned_for: sizes.map(Vec::from), ..self }.variant("dynamic", sizes.is_some())
    }

    pub fn tensor(mut self, name: &'static str, buffer: Buffer) -> Self {
        self.tensors.push((name, buffer));
        self
    }

    /// The operands that are views off the boundaries that TMA needs.
    pub fn out_of_line(&self) -> Vec<&'static str> {
        let views = self.tensors.iter().filter(|(_, buffer)| buffer.byte_offset() % TMA_ALIGNMENT_BYTES != 0);
        views.map(|(name, _)| *name).collect()
    }

    pub fn scalar(mut self, name: &str, value: impl Scalar) -> Self {
        self.scalars.extend([name.to_owned(), format!("{name}_im")].into_iter().zip(value.parts()));
        self
    }

    /// A factor that changes nothing is left out of the kernel, and with no `beta` the result is not read.
    pub fn scaled<S: Scalar>(self, alpha: S, beta: S) -> Self {
        let used = [("use_alpha", alpha != S::ONE), ("use_beta", beta != S::ZERO)];
        let call =
            used.into_iter().filter(|(_, on)| *on).fold(self, |call, (name, on)| call.variant(name, on));
        call.scalar("alpha", alpha).scalar("beta", beta)
    }
}

/// A size past `i64` is past every chip's memory too, and is refused as such.
pub fn size(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
