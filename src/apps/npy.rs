//! The header of NumPy's `.npy` format, for arrays that are written in pieces.

use std::io;

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// What goes before the bytes of a row-major array of `T`.
pub(crate) fn header<T: AutoSerialize>(shape: &[u64]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // The writer is dropped with no element, since its own are slower than one write of a slice.
    drop(WriteOptions::<T>::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd()?);
    Ok(bytes)
}
