//! Short names for contents.

use sha2::{Digest, Sha256};

/// Sixteen hexadecimal digits. Records store them, so the function must never change.
pub fn short(contents: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(contents))[..16].to_owned()
}

/// The same for a list, whose parts cannot run into each other.
pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut joined = Vec::new();
    for part in parts {
        joined.extend_from_slice(part.as_ref());
        joined.push(0);
    }
    short(joined)
}
