//! Shapes in JSON or YAML: a list, a data frame, or FlagGems' lists by operator.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::{Cells, Entry, Listing, Reader, SHAPE, profile};
use crate::exchange::sheet::{left_out_note, plain_name, whole_number};

type Fields = Map<String, Json>;

/// FlagGems' keys, and a data frame's as pandas writes it with `orient="split"`.
const LISTS: [[&str; 2]; 2] = [["shape_desc", "shapes"], ["columns", "data"]];
/// YAML's parser is slow on more, and its aliases can multiply what there is.
const MAX_YAML_BYTES: usize = 4 << 20;

/// It begins with a key or an item, and the next line is one too, or belongs to it.
pub(super) fn is_yaml(text: &str) -> bool {
    let is_content = |line: &&str| !["", "---"].contains(&line.trim()) && !line.trim_start().starts_with('#');
    let is_entry = |line: &str| {
        let key = line
            .split_once(':')
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with(' '))
            .map(|(key, _)| key.trim());
        line.trim_start().starts_with("- ") || key.is_some_and(|key| !key.contains([' ', ',', ';', '\t']))
    };
    let mut lines = text.lines().filter(is_content);
    let is_whole = |line: &str| line.trim_start().starts_with(['[', ']', '{', '}']);
    lines.next().is_some_and(is_entry) && lines.take(3).all(|line| is_entry(line) || is_whole(line))
}

#[derive(Default)]
struct Found {
    shapes: Vec<Cells>,
    /// Keys whose values were not used.
    unread: Vec<String>,
}

impl Reader<'_> {
    /// One document, or one on each line.
    pub(super) fn json_listing(&self, text: &str) -> Result<Listing, String> {
        let documents = serde_json::Deserializer::from_str(text).into_iter();
        self.nested_listing(
            documents.map(|document| document.map_err(|error| format!("it is not valid JSON: {error}"))),
        )
    }

    pub(super) fn yaml_listing(&self, text: &str) -> Result<Listing, String> {
        if text.len() > MAX_YAML_BYTES {
            return Err(format!(
                "YAML is read up to {} MiB; save the shapes as JSON or CSV",
                MAX_YAML_BYTES >> 20
            ));
        }
        let text = text.to_owned();
        let parse = move || {
            serde_norway::Deserializer::from_str(&text).map(Json::deserialize).collect::<Result<Vec<_>, _>>()
        };
        let documents =
            crate::bounded::run(parse)?.map_err(|error| format!("it is not valid YAML: {error}"))?;
        self.nested_listing(documents.into_iter().map(Ok))
    }

    fn nested_listing(
        &self,
        documents: impl Iterator<Item = Result<Json, String>>,
    ) -> Result<Listing, String> {
        let mut found = Found::default();
        for document in documents {
            self.collect("", &document?, &mut found)?;
        }
        found.unread.dedup();
        let entries = found
            .shapes
            .into_iter()
            .zip(1..)
            .map(|(cells, number)| Entry { place: format!("shape {number}"), cells });
        let note = left_out_note(found.unread.into_iter(), &format!("no shapes of {}", self.kernel.name()));
        Ok(Listing { entries: entries.collect(), notes: note.into_iter().collect(), is_profile: false })
    }

    /// `key` is the one that `json` stands under.
    fn collect(&self, key: &str, json: &Json, found: &mut Found) -> Result<(), String> {
        let is_size = |item: &Json| item.is_number() || item.as_str().and_then(whole_number).is_some();
        let is_shape = |json: &Json| {
            json.as_object().is_some_and(|fields| fields.keys().any(|key| self.names_sizes(key)))
        };
        let as_shape = |json: &Json| vec![(SHAPE.to_owned(), cell(json))];
        match json {
            // For a kernel of one dimension, each number is a shape.
            Json::Array(sizes) if !sizes.is_empty() && sizes.iter().all(is_size) => {
                match self.kernel.dims().count() {
                    1 => found.shapes.extend(sizes.iter().map(as_shape)),
                    _ => found.shapes.push(as_shape(json)),
                }
            }
            Json::Array(items) => {
                let has_shapes = items.iter().any(is_shape);
                for item in items {
                    match item {
                        Json::String(_) => found.shapes.push(as_shape(item)),
                        // Among shapes, one that has none of the names is a slip, and must be refused as one.
                        Json::Object(fields) if has_shapes && !is_shape(item) => {
                            found.shapes.push(cells(fields, &|_| None))
                        }
                        _ => self.collect(key, item, found)?,
                    }
                }
            }
            Json::Object(fields) if is_shape(json) => self.by_column(fields, found)?,
            Json::Object(fields) => match LISTS
                .iter()
                .find_map(|[names, rows]| Some((fields.get(*names)?, fields.get(*rows)?.as_array()?)))
            {
                Some((names, rows)) => self.by_row(key, names, rows, found)?,
                None => self.by_key(fields, found)?,
            },
            Json::Null => {}
            _ => found.unread.push(format!("`{}`", if key.is_empty() { cell(json) } else { key.to_owned() })),
        }
        Ok(())
    }

    /// Shapes under any keys. A list of counts beside them has one for each.
    fn by_key(&self, fields: &Fields, found: &mut Found) -> Result<(), String> {
        // FlagGems names the sizes of some operators and not of others, and those others are not ours.
        let is_described = |json: &Json| json.get(LISTS[0][0]).is_some();
        let has_described = fields.values().any(is_described);
        let (first, mut weights) = (found.shapes.len(), None);
        for (key, inner) in fields {
            match inner {
                Json::Array(list) if self.is_weight(key) && weights.is_none() => weights = Some((key, list)),
                _ if key == "schema" && fields.contains_key("data") => {}
                _ if has_described
                    && !is_described(inner)
                    && plain_name(key) != plain_name(self.kernel.name()) =>
                {
                    found.unread.push(format!("`{key}`"))
                }
                _ => self.collect(key, inner, found)?,
            }
        }
        match (weights, &mut found.shapes[first..]) {
            (None, _) => Ok(()),
            (Some((key, list)), shapes) if list.len() == shapes.len() => {
                shapes
                    .iter_mut()
                    .zip(list)
                    .for_each(|(cells, weight)| cells.push((key.clone(), cell(weight))));
                Ok(())
            }
            (Some((key, list)), shapes) => Err(format!(
                "`{key}` has {} entries for {} shapes; give one for each",
                list.len(),
                shapes.len()
            )),
        }
    }

    /// Rows under `names`, which are a list or a text such as `(B), M, N`.
    fn by_row(&self, operator: &str, names: &Json, rows: &[Json], found: &mut Found) -> Result<(), String> {
        let (is_frame, spelt) = (names.is_array(), cell(names));
        let names: Vec<&str> = spelt.split(',').map(str::trim).collect();
        let bare = |name: &&str| name.trim_matches(['(', ')']).to_owned();
        let all: Vec<String> = names.iter().map(bare).collect();
        let is_ours = self.has_every_dim(&all) && all.iter().all(|name| self.dim_named(name).is_some());
        for row in rows {
            let sizes: Vec<String> = row.as_array().into_iter().flatten().map(cell).collect();
            let required: Vec<String> =
                names.iter().filter(|name| !name.starts_with('(')).map(bare).collect();
            let cells = if is_frame || is_ours {
                let names = [&all, &required].into_iter().find(|names| names.len() == sizes.len());
                let names = names.ok_or_else(|| {
                    format!("[{}] does not have one entry for each of {spelt}", sizes.join(", "))
                })?;
                Some(names.iter().cloned().zip(sizes).collect())
            } else {
                let sizes = sizes.iter().map(|size| whole_number(size)).collect::<Option<Vec<_>>>();
                sizes
                    .filter(|_| plain_name(operator) == plain_name(self.kernel.name()))
                    .and_then(|sizes| profile::folded(&sizes, self.kernel))
            };
            match cells {
                Some(cells) => found.shapes.push(cells),
                None => found.unread.push(format!("`{operator}`")),
            }
        }
        Ok(())
    }

    /// One shape or, as a data frame is saved, a column under each name: an array, or an object by row number.
    fn by_column(&self, fields: &Fields, found: &mut Found) -> Result<(), String> {
        let is_column = |(key, json): &(&String, &Json)| match json {
            Json::Array(items) if plain_name(key) == SHAPE => items.iter().any(|item| {
                item.is_array() || item.as_str().is_some_and(|text| whole_number(text).is_none())
            }),
            Json::Array(_) | Json::Object(_) => self.dim_named(key).is_some(),
            _ => false,
        };
        match fields.iter().find(is_column) {
            Some((first, Json::Array(column))) => {
                let is_used = |key: &str| {
                    self.names_sizes(key) || self.is_weight(key) || self.variant_named(key).is_some()
                };
                let length = |(key, json): (&'_ String, &Json)| {
                    Some((key.clone(), json.as_array()?.len())).filter(|_| is_used(key))
                };
                if let Some((other, length)) =
                    fields.iter().filter_map(length).find(|(_, length)| *length != column.len())
                {
                    return Err(format!(
                        "`{first}` lists {} values and `{other}` {length}, so they are no columns of one table; \
                         to tune every combination, write out each shape",
                        column.len()
                    ));
                }
                found.shapes.extend((0..column.len()).map(|row| cells(fields, &|json| json.get(row))));
            }
            Some((_, Json::Object(_))) => {
                let columns = fields.iter().filter(is_column).filter_map(|(_, json)| json.as_object());
                let rows: indexmap::IndexSet<&String> = columns.flat_map(Map::keys).collect();
                found.shapes.extend(rows.into_iter().map(|row| cells(fields, &|json| json.get(row))));
            }
            _ => found.shapes.push(cells(fields, &|_| None)),
        }
        Ok(())
    }
}

fn cell(json: &Json) -> String {
    match json {
        Json::Null => String::new(),
        Json::String(text) => text.trim().to_owned(),
        Json::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        Json::Number(number) => {
            number.as_f64().filter(|_| number.is_f64()).map_or(number.to_string(), |x| format!("{x:e}"))
        }
        other => other.to_string(),
    }
}

/// An object's fields, with those of its `shape` and `variant`. `in_row` picks a cell where a field is a column.
fn cells(fields: &Fields, in_row: &dyn Fn(&Json) -> Option<&Json>) -> Cells {
    let of_field = |(name, json): (&String, &Json)| match in_row(json).unwrap_or(json) {
        Json::Object(inner) if [SHAPE, "variant"].contains(&&*plain_name(name)) => cells(inner, in_row),
        json => vec![(name.clone(), cell(json))],
    };
    fields.iter().flat_map(of_field).collect()
}
