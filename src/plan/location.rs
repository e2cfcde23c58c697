//! The table of source locations that a plan ends with.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// Call sites nest at most this deep, unless the table has a cycle.
const MAX_DEPTH: usize = 32;

/// A line of the Python source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
}

pub(super) struct Locations<'a>(FxHashMap<&'a str, Location>);

impl<'a> Locations<'a> {
    pub fn read(text: &'a str) -> Self {
        let named = |line: &'a str| line.starts_with("#loc").then(|| line.split_once(" = loc("))?;
        let table: FxHashMap<&str, &str> = text.lines().filter_map(named).collect();
        let resolved = |name: &&'a str| Some((*name, resolve(&table, name, &mut { MAX_DEPTH })?));
        Self(table.keys().filter_map(resolved).collect())
    }

    /// A line without the location at its end, and that location.
    pub fn split<'b>(&self, line: &'b str) -> (&'b str, Option<Location>) {
        match line.strip_suffix(')').and_then(|line| line.rsplit_once(" loc(#")) {
            Some((before, _)) => (before, self.0.get(&line[before.len() + 5..line.len() - 1]).cloned()),
            None => (line, None),
        }
    }
}

/// Of a chain of calls, the innermost place that is not in Triton's own library or the compiler's own files.
fn resolve(table: &FxHashMap<&str, &str>, name: &str, steps: &mut usize) -> Option<Location> {
    *steps = steps.checked_sub(1)?;
    let text = table.get(name)?;
    if let Some((file, numbers)) = text.strip_prefix('"').and_then(|rest| rest.rsplit_once("\":")) {
        let line = numbers.split(':').next()?.parse().ok()?;
        return (!file.contains("/triton/language/") && !file.ends_with(".mlir"))
            .then(|| Location { file: file.into(), line });
    }
    let mut names = text.split(['(', ')', ' ', ',', '[', ']']).filter(|word| word.starts_with("#loc"));
    names.find_map(|name| resolve(table, name, steps))
}
