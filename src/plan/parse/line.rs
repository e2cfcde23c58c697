//! One line of MLIR, cut into its parts.

/// `%a, %b:2 = dialect.name rest`.
pub struct Line<'a> {
    pub results: &'a str,
    pub name: &'a str,
    pub rest: &'a str,
}

impl<'a> Line<'a> {
    pub fn split(text: &'a str) -> Self {
        let (results, text) = text.split_once(" = ").filter(|_| text.starts_with('%')).unwrap_or(("", text));
        let text = text.trim_start_matches('"');
        let (name, rest) = text.split_at(text.find([' ', '(', '[', '"']).unwrap_or(text.len()));
        Self { results, name, rest }
    }

    /// What precedes the types.
    pub fn operands(&self) -> &'a str {
        top_level(self.rest, ':').next().unwrap_or_default()
    }

    pub fn types(&self) -> &'a str {
        top_level(self.rest, ':').nth(1).unwrap_or_default()
    }
}

/// The pieces of `text` between the separators that are in no brackets or quotes, trimmed.
pub fn top_level(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted, mut previous) = (0i32, false, ' ');
    let splits = move |c: char| {
        let is_arrow = std::mem::replace(&mut previous, c) == '-';
        match c {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if is_arrow => {}
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => return c == separator && depth == 0,
        }
        false
    };
    text.split(splits).map(str::trim)
}

/// The names of values in `text`, such as `%c-1_i64` and `%3#1`.
pub fn values(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('%').map(|(start, _)| {
        let is_end = |c: char| !(c.is_ascii_alphanumeric() || "_-#.$".contains(c));
        &text[start..text[start + 1..].find(is_end).map_or(text.len(), |length| start + 1 + length)]
    })
}

/// What stands in each innermost pair of square brackets, as a list.
pub fn lists(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let inside = text.split('[').skip(1).filter_map(|part| Some(part.split_once(']')?.0));
    inside.map(|list| list.split(", ").filter(|item| !item.is_empty()).collect())
}

/// The declarations `%a: type ...` in the first parentheses of `text`.
pub fn declarations(text: &str) -> Vec<(&str, &str)> {
    let inside = text.split_once('(').map_or("", |(_, rest)| rest);
    let declared =
        top_level(inside, ',').map_while(|item| item.split_once(": ").filter(|_| item.starts_with('%')));
    declared.collect()
}
