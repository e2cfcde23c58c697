//! Shapes in a table under a heading, or one on each line.

use super::{Entry, Listing, Reader, SHAPE};
use crate::exchange::sheet::{Sheet, left_out_note, number, number_with, plain_name, readings, whole_number};

/// The pieces of a line that has no heading to give its delimiter.
fn words(line: &str) -> Vec<String> {
    let pieces = line.split(|c: char| c.is_whitespace() || ",;|()[]".contains(c));
    pieces.filter(|piece| !piece.is_empty() && !["x", "×"].contains(piece)).map(str::to_owned).collect()
}

impl Reader<'_> {
    /// None if no row is a heading.
    pub(super) fn table_listing(&self, text: &str) -> Option<Result<Listing, String>> {
        let is_heading =
            |row: &[String]| self.has_every_dim(row) || row.iter().any(|cell| plain_name(cell) == SHAPE);
        Sheet::find(text, is_heading).map(|sheet| self.rows(sheet))
    }

    fn rows(&self, mut sheet: Sheet) -> Result<Listing, String> {
        sheet.require_even()?;
        if let Some(column) = sheet.heading.iter().position(|name| self.is_weight(name)) {
            spell_weights(&mut sheet, column)?;
        }
        let named =
            |(name, number): (String, u32)| if name.is_empty() { format!("column {number}") } else { name };
        let names: Vec<String> = sheet.heading.into_iter().zip(1..).map(named).collect();
        let entries = sheet.rows.into_iter().map(|row| Entry {
            place: format!("line {}", row.line),
            cells: names.iter().cloned().zip(row.cells).collect(),
        });
        Ok(Listing { entries: entries.collect(), notes: sheet.notes, is_profile: false })
    }

    /// Each line is a shape as `--shape` takes it, or just its sizes. A comment may name them, as `numpy.savetxt` does.
    pub(super) fn plain_listing(&self, text: &str) -> Result<Listing, String> {
        if let Some(sheet) = Sheet::find(text, |row| row.iter().any(|cell| self.names_sizes(cell)))
            .filter(|_| !text.contains('='))
        {
            let has = |dim: &&str| sheet.heading.iter().any(|cell| self.dim_named(cell) == Some(dim));
            let missing: Vec<&str> = self.kernel.dims().filter(|dim| !has(dim)).collect();
            return Err(format!("its heading has no column {}; {}", missing.join(", "), self.example()));
        }
        let (mut listing, mut names, mut comments) = (Listing::default(), Vec::new(), Vec::new());
        for (line, place) in text.lines().zip((1..).map(|number| format!("line {number}"))) {
            let (content, comment) = line.split_once('#').unwrap_or((line, ""));
            let figures = |text: &str| {
                Some(words(&text.replace(['x', 'X', '×'], " ")))
                    .filter(|words| words.iter().all(|word| number(word).is_some()))
            };
            if content.trim().is_empty() {
                // Names may follow a label, as in `# columns: m k n`.
                let named = words(comment.rsplit(':').next().unwrap_or_default().trim_start_matches('#'));
                let run_together = words(&named.join(" ").replace(['x', '×'], " "));
                if let Some(named) = [named, run_together].into_iter().find(|named| self.has_every_dim(named))
                {
                    names = named;
                } else if figures(comment).is_some_and(|sizes| sizes.len() >= self.kernel.dims().count()) {
                    comments.push(place);
                }
                continue;
            }
            let dims: Vec<String> =
                names.iter().filter(|name| self.dim_named(name).is_some()).cloned().collect();
            let cells = match figures(content) {
                Some(sizes) if sizes.len() == names.len() => names.iter().cloned().zip(sizes).collect(),
                // The comment was a sentence, which still gives the order.
                Some(sizes) if sizes.len() == dims.len() => dims.into_iter().zip(sizes).collect(),
                Some(sizes) if !names.is_empty() && dims.len() == names.len() => {
                    return Err(format!(
                        "{place} has {} sizes under a comment that names {}",
                        sizes.len(),
                        names.join(", ")
                    ));
                }
                Some(sizes) if content.contains("e+") => {
                    let whole =
                        |size: &String| whole_number(size).map_or(size.clone(), |size| size.to_string());
                    vec![(SHAPE.to_owned(), sizes.iter().map(whole).collect::<Vec<_>>().join(","))]
                }
                _ => vec![(SHAPE.to_owned(), content.trim().to_owned())],
            };
            listing.entries.push(Entry { place, cells });
        }
        listing.notes.extend(left_out_note(comments.into_iter(), "a comment, since it begins with #"));
        Ok(listing)
    }
}

/// Writes each weight plainly. `1.200` needs the other cells, the delimiter or the column's name to be read.
fn spell_weights(sheet: &mut Sheet, column: usize) -> Result<(), String> {
    let name = sheet.heading[column].clone();
    let (shown, is_count) = (
        sheet.decimal_mark(column),
        !["weight", "freq"].iter().any(|word| plain_name(&name).starts_with(word)),
    );
    for row in &mut sheet.rows {
        let Some(cell) = row.cells.get_mut(column) else { continue };
        let bare = cell.trim_end_matches('%').trim();
        let usual = match readings(bare) {
            Some((',', _)) if is_count || sheet.delimiter == b',' => Some('.'),
            Some(('.', _)) if !is_count && sheet.delimiter != b';' => Some('.'),
            _ => None,
        };
        let read = number_with(bare, shown.or(usual))
            .map_err(|problem| format!("line {}: {name}: {problem}", row.line))?;
        read.into_iter().for_each(|weight| *cell = weight.to_string());
    }
    Ok(())
}
