//! The order in which derived values are worked out.

use indexmap::{IndexMap, IndexSet};

use super::manifest::Written;

/// The entries as they are written, except that each comes after those that it names.
pub fn by_need(entries: &IndexMap<String, Written>) -> Result<Vec<(&String, &Written)>, String> {
    let (mut ordered, mut is_met) = (Vec::new(), vec![false; entries.len()]);
    // The entries that wait for the one at hand.
    let mut waiting = IndexSet::<&str>::new();
    let mut pending: Vec<(usize, bool)> = (0..entries.len()).rev().map(|place| (place, false)).collect();
    while let Some((place, is_ready)) = pending.pop() {
        let Some((name, written)) = entries.get_index(place) else { continue };
        if is_ready {
            ordered.push((name, written));
            waiting.pop();
        } else if let Some(first) = waiting.get_index_of(name.as_str()) {
            let cycle: Vec<&str> = waiting.iter().skip(first).copied().chain([name.as_str()]).collect();
            return Err(format!("derived.{name}: it depends on itself, in the cycle {}", cycle.join(" -> ")));
        } else if !std::mem::replace(&mut is_met[place], true) {
            waiting.insert(name);
            pending.push((place, true));
            let text = written.to_string();
            let unquoted = text.split(['\'', '"']).step_by(2);
            // A name before a bracket is a function's.
            let words = unquoted
                .flat_map(|code| code.split_inclusive(|c: char| !is_letter(c)))
                .filter(|word| !word.ends_with('('));
            let names = words.map(|word| word.trim_end_matches(|c| !is_letter(c)));
            pending.extend(names.filter_map(|word| Some((entries.get_index_of(word)?, false))));
        }
    }
    Ok(ordered)
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(entries: &[(&str, &str)]) -> String {
        let entries = entries.iter().map(|(name, text)| (name.to_string(), Written::from(*text))).collect();
        by_need(&entries).map_or_else(
            |error| error,
            |ordered| ordered.into_iter().map(|(name, _)| name.as_str()).collect(),
        )
    }

    #[test]
    fn an_entry_follows_those_that_it_names_and_words_name_nothing() {
        assert_eq!(order(&[("a", "c + 1"), ("b", "x == 'd'"), ("c", "min(d, 2)"), ("d", "1")]), "dcab");
        assert_eq!(order(&[("a", "x == 'b'"), ("b", "a")]), "ab");
        assert_eq!(order(&[("min", "min(1, 2)")]), "min");
        assert!(order(&[("x", "a"), ("a", "b"), ("b", "a + 1")]).ends_with("the cycle a -> b -> a"));
    }
}
