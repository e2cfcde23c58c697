//! A workload's shapes, from a table, JSON, YAML, a plain list or a profile. What is not used is named in a note.

mod nested;
mod profile;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use super::input::{self, InputError};
use super::sheet::{ambiguity, left_out_note, number, plain_name, readings, whole_number};
use crate::device::Dtype;
use crate::kernel::{Kernel, Problem, Shape};
use crate::space::{Config, Value};

/// A profile of a training step runs to a hundred megabytes.
const MAX_BYTES: u64 = 1 << 29;
const SHAPE: &str = "shape";
const DTYPE_NAMES: [&str; 2] = ["dtype", "datatype"];
const WEIGHT_NAMES: [&str; 6] = ["count", "calls", "weight", "frequency", "freq", "occurrences"];

/// What a file asks for.
pub struct Shapes {
    /// Each problem once, in the file's order, with how often it runs. Never empty.
    pub problems: Vec<(Problem, f64)>,
    /// What was left out, a sentence each.
    pub notes: Vec<String>,
}

/// One shape as a file gives it: texts under names, and where it stands.
struct Entry {
    place: String,
    cells: Cells,
}

type Cells = Vec<(String, String)>;

/// The shapes of a file, before they are checked.
#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    notes: Vec<String>,
    /// A profile holds whatever ran. A list was written for this kernel, so a slip in it is an error.
    is_profile: bool,
}

/// `dtype` and `variant` are those of the command line, which outrank the file's.
pub fn read_shapes(
    path: &Path,
    kernel: &Kernel,
    dtype: Option<Dtype>,
    variant: &Config,
) -> Result<Shapes, InputError> {
    input::read(path, MAX_BYTES, |text| Reader { kernel, dtype, variant }.read(text))
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Unread {
    Unknown,
    Outranked,
    SecondWeight,
}

struct Reader<'a> {
    kernel: &'a Kernel,
    dtype: Option<Dtype>,
    variant: &'a Config,
}

impl Reader<'_> {
    fn listing(&self, text: &str) -> Result<Listing, String> {
        if input::is_json(text) {
            return self.json_listing(text);
        }
        if nested::is_yaml(text) {
            return self.yaml_listing(text);
        }
        match profile::find(text)? {
            Some(sheet) => profile::listing(sheet, self.kernel, self.dtype),
            None => self.table_listing(text).unwrap_or_else(|| self.plain_listing(text)),
        }
    }

    fn read(&self, text: &str) -> Result<Shapes, String> {
        let Listing { entries, mut notes, is_profile } = self.listing(text)?;
        let (mut problems, mut unread) = (IndexMap::<Problem, f64>::new(), BTreeSet::new());
        let (mut refused, mut idle) = (Vec::new(), Vec::new());
        for entry in &entries {
            match self.problem(entry, &mut unread) {
                Ok((problem, weight)) if weight > 0.0 => *problems.entry(problem).or_default() += weight,
                Ok(_) => idle.push(entry.place.clone()),
                Err(reason) if is_profile => refused.push(format!("{}: {reason}", entry.place)),
                Err(reason) => return Err(format!("{}: {reason}", entry.place)),
            }
        }
        notes.extend(left_out_note(idle.into_iter(), "never run, with a count of 0"));
        if let Some(first) = refused.first() {
            notes.push(format!("{} of {} operators left out, as on {first}", refused.len(), entries.len()));
        }
        if problems.is_empty() && is_profile && self.dtype.is_none() {
            // Its shapes are still the ones to tune.
            let usual = self.kernel.dtypes()[0];
            let mut shapes = Reader { dtype: Some(usual), ..*self }.read(text)?;
            let name = self.kernel.name();
            shapes.notes.push(format!(
                "none is of a type that {name} has, so they are taken as {usual}; --dtype chooses another"
            ));
            return Ok(shapes);
        }
        if problems.is_empty() {
            notes.push(self.example());
            return Err(format!("it holds no shape that runs; {}", notes.join("; ")));
        }
        let mut by_cause = IndexMap::<_, Vec<&str>>::new();
        unread.into_iter().for_each(|(cause, name)| by_cause.entry(cause).or_default().push(name));
        for (cause, names) in by_cause {
            let cause = match cause {
                Unread::Unknown => format!("{} has no such names", self.kernel.name()),
                Unread::Outranked => "the command line gives them".to_owned(),
                Unread::SecondWeight => "an earlier column gives the weight".to_owned(),
            };
            notes.push(format!("not read, since {cause}: {}", names.join(", ")));
        }
        Ok(Shapes { problems: problems.into_iter().collect(), notes })
    }

    fn example(&self) -> String {
        format!(
            "write a heading such as `{}` and a row for each shape",
            self.kernel.dims().collect::<Vec<_>>().join(",")
        )
    }

    fn dim_named(&self, name: &str) -> Option<&str> {
        let dims = || self.kernel.dims().chain(self.kernel.optional_dims());
        let plain = match plain_name(name) {
            plain
                if ["b", "batchsize", "batchcount"].contains(&&*plain)
                    && dims().any(|dim| dim == "batch") =>
            {
                "batch".to_owned()
            }
            plain => plain,
        };
        dims()
            .find(|dim| dim.eq_ignore_ascii_case(name))
            .or_else(|| dims().find(|dim| plain_name(dim) == plain))
    }

    fn variant_named(&self, name: &str) -> Option<&str> {
        let plain = plain_name(name).replace("transpose", "trans");
        self.kernel.variants().find(|variant| plain_name(variant).replace("transpose", "trans") == plain)
    }

    fn names_sizes(&self, name: &str) -> bool {
        plain_name(name) == SHAPE || self.dim_named(name).is_some()
    }

    fn has_every_dim(&self, names: &[String]) -> bool {
        self.kernel.dims().all(|dim| names.iter().any(|name| self.dim_named(name) == Some(dim)))
    }

    fn is_weight(&self, name: &str) -> bool {
        let plain = plain_name(name);
        self.dim_named(name).is_none()
            && WEIGHT_NAMES.iter().any(|known| plain.trim_end_matches('s') == known.trim_end_matches('s'))
    }

    fn problem<'e>(
        &self,
        entry: &'e Entry,
        unread: &mut BTreeSet<(Unread, &'e str)>,
    ) -> Result<(Problem, f64), String> {
        let (mut shape, mut variant, mut dtype, mut weight) = (Shape::new(), Config::new(), self.dtype, None);
        let mut size = |dim: &str, size: i64| match shape.insert(dim.to_owned(), size) {
            Some(earlier) if earlier != size => Err(format!("{dim} is both {earlier} and {size}")),
            _ => Ok(()),
        };
        for (name, cell) in entry.cells.iter().filter(|(_, cell)| !cell.is_empty()) {
            let plain = plain_name(name);
            if let Some(dim) = self.dim_named(name) {
                let needed = || match readings(cell) {
                    Some((_, both)) => format!("{dim}: {}", ambiguity(cell, both)),
                    None => format!(
                        "{dim} is `{cell}`, and a whole number in plain digits, such as 4096, is needed"
                    ),
                };
                size(dim, whole_number(cell).ok_or_else(needed)?)?;
            } else if let Some(known) = self.variant_named(name) {
                variant.insert(known.to_owned(), variant_value(known, cell));
                unread.extend(self.variant.contains_key(known).then_some((Unread::Outranked, name.as_str())));
            } else if plain == SHAPE {
                self.typed_shape(cell)?.iter().try_for_each(|(dim, given)| size(dim, *given))?;
            } else if DTYPE_NAMES.contains(&&*plain) && self.dtype.is_none() {
                dtype = Some(cell.trim_start_matches("torch.").parse().map_err(|error| format!("{error}"))?);
            } else if DTYPE_NAMES.contains(&&*plain) {
                unread.insert((Unread::Outranked, name));
            } else if self.is_weight(name) && weight.is_none() {
                let given = number(cell.trim_end_matches('%')).filter(|given| *given >= 0.0);
                weight = Some(
                    given.ok_or_else(|| format!("{name} is `{cell}`, and a number from 0 up is needed"))?,
                );
            } else {
                unread.insert((
                    if self.is_weight(name) { Unread::SecondWeight } else { Unread::Unknown },
                    name,
                ));
            }
        }
        variant.extend(self.variant.clone());
        let problem = self.kernel.problem(dtype, &shape, &variant).map_err(|error| match dtype {
            Some(own) if !self.kernel.dtypes().contains(&own) => {
                format!("{error}; --dtype tunes it in another")
            }
            _ => error.to_string(),
        });
        Ok((problem?, weight.unwrap_or(1.0)))
    }

    fn typed_shape(&self, cell: &str) -> Result<Shape, String> {
        let bare = cell.trim_matches(|c| "()[], ".contains(c));
        let is_just_sizes = bare.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",;".contains(c));
        let typed = if is_just_sizes { bare.replace(char::is_whitespace, ",") } else { bare.to_owned() };
        self.kernel.parse_shape(&typed).map_err(|error| format!("{error}; or {}", self.example()))
    }
}

/// BLAS writes a transpose as T or N, and people as yes or no.
fn variant_value(name: &str, cell: &str) -> Value {
    match cell.to_lowercase().as_str() {
        "t" | "y" | "yes" if name.starts_with("trans") => true.into(),
        "n" | "f" | "no" if name.starts_with("trans") => false.into(),
        _ => Value::parse(cell),
    }
}
