//! Whose fault an error is, which decides the exit status.

/// Implemented by every layer's error type.
pub trait ErrorClass: std::error::Error {
    /// True when the user can mend it by changing an argument or a file (exit status 2).
    fn is_bad_input(&self) -> bool;
}
