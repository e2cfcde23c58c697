//! The matrix in a tar archive, as the SuiteSparse collection ships them: `NAME/NAME.mtx`, perhaps beside others.

use std::io::{self, Read};
use std::path::Path;

use super::error::ParseError;
use crate::file::{Opened, START_BYTES as BLOCK_BYTES};

fn is_main_matrix(path: &Path) -> bool {
    let folder = path.parent().and_then(Path::file_name);
    path.extension().is_some_and(|ending| ending == "mtx") && (folder.is_none() || folder == path.file_stem())
}

/// Any other file is given back as it is.
pub(super) fn unpack(opened: Opened) -> Result<Opened, ParseError> {
    if !opened.is_tar() {
        return Ok(opened);
    }
    let (mut source, mut block) = (opened.source, [0; BLOCK_BYTES as usize]);
    while source.read_exact(&mut block).is_ok() && block[0] != 0 {
        let header = tar::Header::from_byte_slice(&block);
        let size = header.entry_size()?;
        if header.entry_type().is_file() && is_main_matrix(&header.path()?) {
            return Ok(Opened::of(Box::new(source.take(size)), Some(size))?);
        }
        io::copy(
            &mut source.by_ref().take(size.div_ceil(BLOCK_BYTES).saturating_mul(BLOCK_BYTES)),
            &mut io::sink(),
        )?;
    }
    Err("it is a tar archive with no NAME/NAME.mtx in it; unpack it, and name one file".into())
}
