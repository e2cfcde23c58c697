//! Opening a data file that a user names, and saying what is wrong with it.

use std::path::{Path, PathBuf};

use crate::error_class::ErrorClass;
use crate::text;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct InputError {
    path: PathBuf,
    problem: String,
}

impl ErrorClass for InputError {
    fn is_bad_input(&self) -> bool {
        true
    }
}

/// Gives the text of a file of at most `limit` bytes to `parse`.
pub fn read<T>(
    path: &Path,
    limit: u64,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, InputError> {
    let parsed = text::read(path, limit).map_err(|error| error.to_string()).and_then(|text| {
        match text.trim_start().chars().next() {
            None => Err("the file is empty".to_owned()),
            Some(_) => parse(&tidy(&text)),
        }
    });
    parsed.map_err(|problem| InputError { path: path.to_owned(), problem })
}

/// Blanks Markdown's fences and `//` comments, and narrows the full-width forms that Chinese keyboards type.
fn tidy(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from((u32::from(c) - u32::from('！')) as u8 + b'!'),
        other => other,
    };
    let mut tidied = String::with_capacity(text.len());
    for line in text.lines() {
        match line.trim_start() {
            aside if aside.starts_with("```") || aside.starts_with("//") => {}
            _ if line.is_ascii() => tidied.push_str(line),
            _ => tidied.extend(line.chars().map(narrow)),
        }
        tidied.push('\n');
    }
    tidied
}

pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

#[cfg(test)]
mod tests {
    #[test]
    fn fences_and_wide_characters_leave_the_lines_where_they_were() {
        assert_eq!(super::tidy("```csv\nｍ，n\n// old\n１６，2\n```"), "\nm,n\n\n16,2\n\n");
    }
}
