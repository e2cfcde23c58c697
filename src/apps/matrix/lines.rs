//! The lines of a text too large to hold, whatever its line ends.

use super::error::ParseError;
use super::file::Source;
use crate::text;

const MAX_LINE_LENGTH: usize = 1 << 20;

pub(super) struct Lines {
    source: Source,
    line: Vec<u8>,
    number: u64,
    after_return: bool,
}

impl Lines {
    pub fn new(source: Source) -> Self {
        Self { source, line: Vec::new(), number: 0, after_return: false }
    }

    /// Of the last line read, counted from 1.
    pub fn number(&self) -> Option<u64> {
        (self.number > 0).then_some(self.number)
    }

    pub fn current(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.line)
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool, ParseError> {
        self.line.clear();
        loop {
            let held = self.source.fill_buf()?;
            if std::mem::take(&mut self.after_return) && held.first() == Some(&b'\n') {
                self.source.consume(1);
                continue;
            }
            if held.is_empty() && self.line.is_empty() {
                return Ok(false);
            }
            let end = held.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let (length, is_last) = (end.unwrap_or(held.len()), held.is_empty());
            self.line.extend_from_slice(&held[..length]);
            self.after_return = held.get(length) == Some(&b'\r');
            self.source.consume(length + usize::from(end.is_some()));
            if self.line.len() > MAX_LINE_LENGTH {
                self.number += 1;
                let limit = text::bytes(MAX_LINE_LENGTH as u64);
                return Err(format!("a line longer than {limit} is neither Matrix Market nor .npy").into());
            }
            if end.is_some() || is_last {
                self.number += 1;
                return Ok(true);
            }
        }
    }
}
