//! `[ascend]` and `[cuda]`: a manifest's parameters, derived values and rules for one target.
//!
//! They are merged into the common tables as conditions on the target, so that nothing later needs to know of them.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use toml::{Table, Value};

/// Each is a table of the manifest and a fact of the chip. Exactly one of the two facts holds.
pub const TARGETS: [&str; 2] = ["ascend", "cuda"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TargetTables {
    params: IndexMap<String, Table>,
    derived: Table,
    rules: Vec<Table>,
}

/// `manifest` with no table for a target left in it.
pub fn merge(mut manifest: Table) -> Result<Table, String> {
    let [ascend, cuda] = TARGETS.map(|target| {
        let tables = manifest.remove(target).map(Value::try_into::<TargetTables>).transpose();
        tables.map(Option::unwrap_or_default).map_err(|error| format!("[{target}]: {error}"))
    });
    let (ascend, cuda) = (ascend?, cuda?);

    for name in ascend.params.keys().chain(cuda.params.keys()).collect::<IndexSet<_>>() {
        let params = table(&mut manifest, "params")?;
        let common = params.get(name).and_then(Value::as_table);
        let on = |target: &TargetTables| {
            let entries = [common, target.params.get(name)];
            entries
                .iter()
                .any(Option::is_some)
                .then(|| entries.into_iter().flatten().flat_map(Table::clone).collect())
        };
        let merged = merge_param(on(&ascend), on(&cuda));
        params.insert(name.clone(), merged.into());
    }
    for name in ascend.derived.keys().chain(cuda.derived.keys()).collect::<IndexSet<_>>() {
        let derived = table(&mut manifest, "derived")?;
        let on = |target: &TargetTables| {
            target.derived.get(name).or(derived.get(name)).map_or("false".to_owned(), expression)
        };
        let merged = by_target(on(&ascend), on(&cuda));
        derived.insert(name.clone(), merged);
    }
    for (own, other_target) in [(ascend.rules, "cuda"), (cuda.rules, "ascend")] {
        for mut rule in own {
            for (_, test) in rule.iter_mut().filter(|(key, _)| *key != "why") {
                *test = format!("{other_target} or ({})", expression(test)).into();
            }
            let rules = manifest.entry("rules").or_insert(Value::Array(Vec::new()));
            rules.as_array_mut().ok_or("`rules` must be written as [[rules]]")?.push(rule.into());
        }
    }
    Ok(manifest)
}

fn table<'a>(manifest: &'a mut Table, key: &str) -> Result<&'a mut Table, String> {
    let entry = manifest.entry(key).or_insert(Table::new().into());
    entry.as_table_mut().ok_or_else(|| format!("`{key}` must be a table"))
}

/// One entry from a parameter's entry on each target that has it.
fn merge_param(ascend: Option<Table>, cuda: Option<Table>) -> Table {
    let only_on = |target: &str, mut param: Table| {
        let test = param.get("when").map(|test| format!("{target} and ({})", expression(test)));
        param.insert("when".to_owned(), test.unwrap_or(target.to_owned()).into());
        param
    };
    match (ascend, cuda) {
        (Some(ascend), Some(cuda)) => {
            let mut merged: Table = ascend.clone().into_iter().chain(cuda.clone()).collect();
            for (key, of) in
                [("values", values as fn(&Table) -> String), ("default", default), ("when", when)]
            {
                if merged.contains_key(key) {
                    merged.insert(key.to_owned(), by_target(of(&ascend), of(&cuda)));
                }
            }
            merged
        }
        (Some(ascend), None) => only_on("ascend", ascend),
        (None, cuda) => only_on("cuda", cuda.unwrap_or_default()),
    }
}

fn by_target(ascend: String, cuda: String) -> Value {
    if ascend == cuda { ascend.into() } else { format!("({ascend}) if ascend else ({cuda})").into() }
}

fn when(param: &Table) -> String {
    param.get("when").map_or("true".to_owned(), expression)
}

/// In an array of values, a string is a word and not an expression.
fn values(param: &Table) -> String {
    match param.get("values") {
        Some(Value::Array(items)) => list(items, literal),
        written => written.map_or("[]".to_owned(), expression),
    }
}

fn default(param: &Table) -> String {
    let listed = param.get("values").and_then(Value::as_array);
    match param.get("default") {
        Some(word) if listed.is_some_and(|listed| listed.contains(word)) => literal(word),
        Some(written) => expression(written),
        None => format!("({})[0]", values(param)),
    }
}

fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |word| format!("'{word}'"))
}

fn expression(written: &Value) -> String {
    match written {
        Value::String(text) => text.clone(),
        Value::Array(items) => list(items, expression),
        other => other.to_string(),
    }
}

fn list(items: &[Value], item: fn(&Value) -> String) -> String {
    format!("[{}]", items.iter().map(item).collect::<Vec<_>>().join(", "))
}
