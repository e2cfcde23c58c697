//! Delimited text as people and spreadsheets save it.

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
/// Titles and notes may stand above the heading, but not this many.
const MAX_ROWS_ABOVE: usize = 30;

/// Places that one note names.
const MAX_LISTED: usize = 12;

/// The first cell of a row that sums the others.
const TOTALS: [&str; 5] = ["total", "grandtotal", "sum", "合计", "总计"];

pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    fn has_figures(&self) -> bool {
        self.cells.iter().any(|cell| number(cell.trim_start_matches('#')).is_some())
    }
}

pub struct Sheet {
    pub heading: Vec<String>,
    pub rows: Vec<Row>,
    pub delimiter: u8,
    /// A sentence for each kind of row that has figures and was left out.
    pub notes: Vec<String>,
}

impl Sheet {
    /// The table under the first row that `is_heading`, whatever its delimiter.
    pub fn find(text: &str, is_heading: impl Fn(&[String]) -> bool) -> Option<Self> {
        let headed = |delimiter: u8| {
            let (mut rows, mut above) = (rows(text, delimiter), Vec::new());
            while let Some(row) = rows
                .next()
                .filter(|_| above.iter().filter(|row: &&Row| !row.is_comment()).count() < MAX_ROWS_ABOVE)
            {
                // A column of row numbers may be headed `#`.
                if is_heading(&row.cells) && (!row.is_comment() || (row.cell(0) == "#" && delimiter != b' '))
                {
                    return Some((above, row, rows, delimiter));
                }
                above.extend((!row.is_comment()).then_some(row));
            }
            None
        };
        // A heading of one column passes under any delimiter, so the one that splits it furthest is right.
        let (above, heading, rows, delimiter) = DELIMITERS
            .into_iter()
            .filter_map(headed)
            .min_by_key(|(_, heading, ..)| (heading.line, std::cmp::Reverse(heading.cells.len())))?;
        let (mut kept, mut comments, mut totals) = (Vec::<Row>::new(), Vec::new(), Vec::new());
        for row in rows.filter(|row| row.cells != heading.cells) {
            if row.is_comment() {
                comments.push(row);
            } else if TOTALS.contains(&&*plain_name(row.cell(0))) && !kept.is_empty() {
                totals.push(row);
            } else {
                kept.push(row);
            }
        }
        let is_like_data = |row: &&Row| row.has_figures() && 2 * row.cells.len() >= heading.cells.len();
        let left_out = [
            (above, "above the heading"),
            (comments, "a comment, since it begins with #"),
            (totals, "a total of other rows"),
        ];
        let note = |(rows, why): (Vec<Row>, &str)| {
            left_out_note(rows.iter().filter(is_like_data).map(|row| format!("line {}", row.line)), why)
        };
        let notes = left_out.into_iter().filter_map(note).collect();
        Some(Self { rows: kept, notes, heading: heading.cells, delimiter })
    }

    /// Point or comma, if a cell of this column can be read in one way only.
    pub fn decimal_mark(&self, column: usize) -> Option<char> {
        self.rows.iter().map(|row| row.cell(column).trim_end_matches('%')).find_map(|cell| {
            let mark = cell.chars().rfind(|c| ".,".contains(*c)).filter(|_| readings(cell).is_none())?;
            match cell.matches(mark).count() {
                1 => number(cell).map(|_| mark),
                _ => whole_number(cell).map(|_| if mark == '.' { ',' } else { '.' }),
            }
        })
    }

    /// The first column with one of these names, as [`plain_name`] spells them.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.heading.iter().position(|cell| plain_name(cell) == *name))
    }

    /// Refuses a row that runs past the heading, whose cells would be read under the wrong names, and a quote
    /// that takes in the rows after it.
    pub fn require_even(&self) -> Result<(), String> {
        let is_row = |line: &str| {
            line.split(char::from(self.delimiter)).count() + 1 >= self.heading.len()
                && line.contains(|c: char| c.is_ascii_digit())
        };
        if let Some(row) =
            self.rows.iter().find(|row| row.cells.iter().any(|cell| cell.lines().skip(1).any(is_row)))
        {
            return Err(format!(
                "line {}: a quote is not closed, so it takes in the rows after it; close or remove it",
                row.line
            ));
        }
        match self.rows.iter().find(|row| row.cells.len() > self.heading.len()) {
            None => Ok(()),
            Some(row) => Err(format!(
                "line {} has {} cells under a heading of {}; quote any cell that holds the delimiter",
                row.line,
                row.cells.len(),
                self.heading.len()
            )),
        }
    }
}

/// The rows that hold something other than a rule, without their empty last cells.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.from_reader(text.as_bytes()).into_records().filter_map(move |record| {
        let record = record.ok()?;
        let kept = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        let mut cells: Vec<String> = kept.map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let is_rule = cells.iter().all(|cell| cell.chars().all(|c| "-:=".contains(c)));
        let position = record.position()?;
        // The reader counts a row from the blank lines before it.
        let blank =
            text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| **byte == b'\n').count();
        (!is_rule).then_some(Row { line: position.line() + blank as u64, cells })
    })
}

/// Letters and digits only, in lower case: `Trans_A` and `transA` are one name.
pub fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `left out as WHY: PLACES`, unless there are none.
pub fn left_out_note(places: impl Iterator<Item = String>, why: &str) -> Option<String> {
    let places: Vec<String> = places.collect();
    let more = places
        .len()
        .checked_sub(MAX_LISTED + 1)
        .map(|more| format!(" and {} more", more + 1))
        .unwrap_or_default();
    (!places.is_empty())
        .then(|| format!("left out as {why}: {}{more}", places[..places.len().min(MAX_LISTED)].join(", ")))
}

/// What groups digits in any locale. U+FFFD is what is left of a no-break space that was not saved as Unicode.
fn is_gap(c: char) -> bool {
    c.is_whitespace() || "'’_\u{fffd}".contains(c)
}

/// A number with a decimal point or comma. With both, the first groups its digits.
pub fn number(cell: &str) -> Option<f64> {
    let mut bare: String = cell.chars().filter(|c| !is_gap(*c)).collect();
    if let (Some(point), Some(comma)) = (bare.rfind('.'), bare.rfind(',')) {
        bare = bare.replace(if point < comma { '.' } else { ',' }, "");
    }
    bare.replace(',', ".").replace('−', "-").parse().ok().filter(|number: &f64| number.is_finite())
}

/// For a cell such as `1.200`: its mark, and what it is if that is a decimal mark and if it groups digits.
pub fn readings(cell: &str) -> Option<(char, [f64; 2])> {
    let (whole, rest) = cell.split_once(['.', ','])?;
    let is_grouped = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3;
    let grouped = format!("{whole}{rest}").parse::<u32>().ok().filter(|_| is_grouped).map(f64::from)?;
    Some((cell[whole.len()..].chars().next()?, [grouped / 1e3, grouped]))
}

/// Why a cell that has [`readings`] is refused.
pub fn ambiguity(cell: &str, [small, large]: [f64; 2]) -> String {
    format!("`{cell}` could be {small} or {large}; write one of these")
}

/// A number in a column with this decimal mark. The error is for a cell that needs the mark, when it is not known.
pub fn number_with(cell: &str, decimal_mark: Option<char>) -> Result<Option<f64>, String> {
    match (readings(cell), decimal_mark) {
        (Some((mark, both)), Some(decimal)) => Ok(Some(both[usize::from(mark != decimal)])),
        (Some((_, both)), None) => Err(ambiguity(cell, both)),
        (None, _) => Ok(number(cell).or_else(|| whole_number(cell).map(|whole| whole as f64))),
    }
}

/// A whole number, its digits perhaps grouped in threes. `4.000` could be either 4 or 4000, and is neither.
pub fn whole_number(cell: &str) -> Option<i64> {
    let groups: Vec<&str> = cell.split(|c: char| is_gap(c) || ",.".contains(c)).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() == 1 || is_grouped {
        if groups.len() == 2 && cell.ends_with(".000") {
            return None;
        }
        if let Ok(whole) = groups.concat().parse() {
            return Some(whole);
        }
    }
    number(cell)
        .filter(|number| number.fract() == 0.0 && number.abs() < 2f64.powi(53))
        .map(|number| number as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_found_under_titles_whatever_its_delimiter() {
        for text in [
            "Our shapes, 2025\n\nm;n\n1; 2\n;\n",
            "m\tn\n# old\n1\t2\nm\tn\nTotal\t2\n",
            "m   n\n--  --\n 1   2",
        ] {
            let sheet = Sheet::find(text, |row| row.contains(&"n".to_owned())).unwrap();
            assert_eq!(
                (sheet.heading, sheet.rows.len()),
                (vec!["m".to_owned(), "n".to_owned()], 1),
                "{text}"
            );
            assert_eq!(sheet.rows[0].cells, ["1", "2"]);
        }
    }

    #[test]
    fn a_row_knows_its_line_after_blank_ones() {
        assert_eq!(Sheet::find("m\n\n\n7\n", |_| true).unwrap().rows[0].line, 4);
    }

    #[test]
    fn numbers_are_read_as_spreadsheets_write_them() {
        for cell in ["4096", "4,096", "4.096", "4 096", "4096.0", "4,096.00", "4096,0", "4.096E+03"] {
            assert_eq!(whole_number(cell), Some(4096), "{cell}");
        }
        assert_eq!(["4.000", "4.5", "", "1e30", "4k", "0,125"].map(whole_number), [None; 6]);
        assert_eq!(["0,5", "1.234,5", "nan"].map(number), [Some(0.5), Some(1234.5), None]);
    }
}
