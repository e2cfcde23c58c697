//! The Matrix Market exchange format.

use std::io::{self, Write};

use super::error::ParseError;
use super::lines::Lines;
use super::{Element, Matrix};

const BANNER: &str = "%%MatrixMarket matrix array real general";

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub shape: [u64; 2],
    /// How many entries a coordinate file lists. An array lists them all.
    listed: Option<u64>,
    is_pattern: bool,
    symmetry: Symmetry,
}

pub(super) struct Market {
    lines: Lines,
    header: Header,
}

impl Market {
    pub fn new(lines: Lines, header: Header) -> Self {
        Self { lines, header }
    }

    pub fn line(&self) -> Option<u64> {
        self.lines.number()
    }

    pub fn header(lines: &mut Lines) -> Result<Header, ParseError> {
        while lines.advance()? && lines.current().trim().is_empty() {}
        let (is_sparse, is_pattern, symmetry) = banner(&lines.current().to_lowercase())?;
        let sizes =
            next_content(lines, |line| line.split_whitespace().map(whole).collect::<Result<Vec<_>, _>>())?;
        let (shape, listed) = match (sizes.as_deref(), is_sparse) {
            (Some(&[rows, columns]), false) => ([rows, columns], None),
            (Some(&[rows, columns, listed]), true) => ([rows, columns], Some(listed)),
            (_, false) => return Err("an array's size must follow the comments, as `ROWS COLUMNS`".into()),
            (_, true) => return Err("the size must follow the comments, as `ROWS COLUMNS ENTRIES`".into()),
        };
        if symmetry != Symmetry::General && shape[0] != shape[1] {
            return Err(
                format!("a {} x {} matrix has no symmetry; call it `general`", shape[0], shape[1]).into()
            );
        }
        Ok(Header { shape, listed, is_pattern, symmetry })
    }

    pub fn entries(
        &mut self,
        mut visit: impl FnMut(usize, usize, f64) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        let header = self.header;
        let [rows, columns] = header.shape;
        // An array goes down each column, from the diagonal or just below it if the rest follows by symmetry.
        let (top, stored): (fn(u64) -> u64, u64) = match header.symmetry {
            Symmetry::General => (|_| 0, rows * columns),
            Symmetry::Symmetric => (|column| column, rows * (rows + 1) / 2),
            Symmetry::Skew => (|column| column + 1, rows * (rows - 1) / 2),
        };
        let mut places = (0..columns).flat_map(|column| (top(column)..rows).map(move |row| (row, column)));
        let count = header.listed.unwrap_or(stored);
        let mut is_lower = None;
        for read in 0..count {
            let place = if header.listed.is_none() { places.next() } else { None };
            let entry = next_content(&mut self.lines, |line| header.entry(line, place))?;
            let (row, column, value) =
                entry.ok_or_else(|| format!("the file ends after {read} of its {count} entries"))?;
            visit(row, column, value)?;
            match header.symmetry {
                Symmetry::Skew if row == column && value != 0.0 => {
                    return Err("a skew-symmetric matrix has only zeros on its diagonal".into());
                }
                Symmetry::General => {}
                _ if row == column => {}
                _ if *is_lower.get_or_insert(row > column) != (row > column) => {
                    return Err(
                        "a symmetric file lists one triangle, and this has both; call it `general`".into()
                    );
                }
                Symmetry::Symmetric => visit(column, row, value)?,
                Symmetry::Skew => visit(column, row, -value)?,
            }
        }
        let surplus = |_: &str| {
            Err::<(), _>(format!("there are more than the {count} entries that the header promises"))
        };
        next_content(&mut self.lines, surplus).map(drop)
    }
}

impl Header {
    /// Refuses, before any memory is taken, an array that a file of `length` bytes cannot hold.
    pub fn require_room(&self, length: Option<u64>) -> Result<(), ParseError> {
        let [rows, columns] = self.shape;
        // Even one triangle of single digits takes this many bytes.
        match length.filter(|length| {
            self.listed.is_none() && *length < rows.saturating_mul(columns.saturating_sub(1))
        }) {
            Some(length) => Err(format!(
                "the file ends after {length} bytes, too few for the entries of {rows} x {columns}"
            )
            .into()),
            None => Ok(()),
        }
    }

    /// `place` is where an array has got to.
    fn entry(&self, line: &str, place: Option<(u64, u64)>) -> Result<(usize, usize, f64), String> {
        let mut words = line.split_whitespace();
        let words: [Option<&str>; 4] = std::array::from_fn(|_| words.next());
        let index = |word: &str, name: &str, size: u64| match whole(word)? {
            index if (1..=size).contains(&index) => Ok(index as usize - 1),
            index => Err(format!("{name} {index} is outside 1 to {size}")),
        };
        let at = |row, column, value| {
            Ok((index(row, "row", self.shape[0])?, index(column, "column", self.shape[1])?, value))
        };
        match (place, words) {
            (Some((row, column)), [Some(value), None, ..]) => {
                Ok((row as usize, column as usize, real(value)?))
            }
            (Some(_), _) => Err("an array has one value on each line, and goes column by column".to_owned()),
            (None, [Some(row), Some(column), None, _]) if self.is_pattern => at(row, column, 1.0),
            (None, _) if self.is_pattern => Err("a pattern's entry is `ROW COLUMN`".to_owned()),
            (None, [Some(row), Some(column), Some(value), None]) => at(row, column, real(value)?),
            (None, _) => Err("an entry is `ROW COLUMN VALUE`, with spaces between".to_owned()),
        }
    }
}

/// Whether the file is sparse, whether it has no values, and its symmetry.
fn banner(line: &str) -> Result<(bool, bool, Symmetry), String> {
    let words: Vec<&str> = line.trim_start().trim_start_matches('%').split_whitespace().collect();
    let ["matrixmarket", "matrix", layout, field, symmetry] = words[..] else {
        return Err(match words.first() {
            Some(&"matrixmarket") => format!("the banner must have five words, like `{BANNER}`"),
            _ => format!("this is neither .npy nor Matrix Market, which begins like `{BANNER}`"),
        });
    };
    let unknown = |word: &str, known: &str| Err(format!("{} is not one of {known}", quoted(word)));
    let is_sparse = match layout {
        "coordinate" => true,
        "array" => false,
        _ => return unknown(layout, "array, coordinate"),
    };
    let is_pattern = match field {
        "real" | "double" | "integer" | "unsigned-integer" => false,
        "pattern" if is_sparse => true,
        "complex" => return Err("the matrix is complex, and only real ones are read".to_owned()),
        _ => return unknown(field, "real, integer or, with coordinates, pattern"),
    };
    let symmetry = match symmetry {
        "general" => Symmetry::General,
        "symmetric" | "hermitian" => Symmetry::Symmetric,
        "skew-symmetric" => Symmetry::Skew,
        _ => return unknown(symmetry, "general, symmetric, skew-symmetric"),
    };
    Ok((is_sparse, is_pattern, symmetry))
}

/// Parses the next line that holds more than a comment.
fn next_content<T>(
    lines: &mut Lines,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, ParseError> {
    while lines.advance()? {
        let line = lines.current();
        // Ctrl-Z is how DOS ends a file.
        let content = line.split(['%', '\x1a']).next().unwrap_or_default().trim();
        if !content.is_empty() {
            return Ok(Some(parse(content)?));
        }
    }
    Ok(None)
}

/// MATLAB's `save -ascii` writes indices as `1.0000000e+00`.
fn whole(word: &str) -> Result<u64, String> {
    let written_as_real = || word.parse().ok().filter(|value: &f64| *value >= 0.0 && value.fract() == 0.0);
    (word.parse().ok())
        .or_else(|| written_as_real().map(|value| value as u64))
        .ok_or_else(|| format!("{} is not a whole number from 0 up", quoted(word)))
}

/// Fortran writes exponents with a D.
fn real(word: &str) -> Result<f64, String> {
    word.parse().or_else(|_| word.replace(['d', 'D'], "e").replace('\u{2212}', "-").parse()).map_err(|_| {
        let advice = if word.contains(',') { "; write decimals with a point, and no separators" } else { "" };
        format!("{} is not a number{advice}", quoted(word))
    })
}

fn quoted(word: &str) -> String {
    format!("`{}`", word.chars().take(40).flat_map(char::escape_debug).collect::<String>())
}

/// With the fewest digits that read back as the same value.
pub(super) fn write<T: Element>(matrix: &Matrix<T>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{BANNER}\n{} {}", matrix.rows, matrix.columns)?;
    let column = |column| matrix.values.iter().skip(column).step_by(matrix.columns);
    (0..matrix.columns).flat_map(column).try_for_each(|value| writeln!(out, "{value:e}"))
}
