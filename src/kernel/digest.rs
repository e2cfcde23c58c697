//! A digest of what the compiler is given, so that an edit which changes none of it makes no record stale.

use serde_json::json;

use super::Program;

impl Program {
    /// Of the code, and of how it is launched. Comments, docstrings, blank lines and the reference do not count.
    pub(crate) fn digest(&self) -> String {
        let parts = json!([code_only(&self.source), self.stages, self.tensors, self.scalars]);
        crate::digest::short(parts.to_string())
    }
}

/// The length of the string literal that `text` starts with.
fn string_length(text: &str) -> usize {
    let is_triple = text.starts_with("\"\"\"") || text.starts_with("'''");
    let quote = &text.as_bytes()[..if is_triple { 3 } else { 1 }];
    let mut at = quote.len();
    while let Some(rest) = text.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        if rest.starts_with(quote) {
            return at + quote.len();
        }
        at += if rest[0] == b'\\' { 2 } else { 1 };
    }
    text.len()
}

/// Python's statements, each on a line with its indentation, less those that are only a string.
pub(super) fn code_only(source: &str) -> String {
    let (mut code, mut statement, mut depth, mut has_code) = (String::new(), String::new(), 0usize, false);
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => string_length(rest),
            '\\' if rest.starts_with("\\\n") => 2,
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        match first {
            '#' | '\\' => {}
            '\n' if depth == 0 => {}
            '"' | '\'' => statement += token,
            // After the indentation, one space is as good as many, and as a line break within brackets.
            _ if first.is_whitespace() && has_code => {
                statement += if statement.ends_with(' ') { "" } else { " " }
            }
            _ => {
                statement += token;
                has_code |= !first.is_whitespace();
            }
        }
        if (first == '\n' && depth == 0) || rest.is_empty() {
            if std::mem::take(&mut has_code) {
                code.extend([statement.trim_end(), "\n"]);
            }
            statement.clear();
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use super::code_only;

    const PLAIN: &str = "def k(x,\n      y):\n    tl.device_print('#', x)\n    y = x\n";

    #[test]
    fn comments_docstrings_and_blank_lines_do_not_count() {
        let noted = "# It's new.\n\ndef k(x,  # in\n  y):\n    \"\"\"One \" (\n\n    two\\\"\"\"\"\n    tl.device_print('#', x)  # (\n\n    y = x";
        assert_eq!(code_only(noted), code_only(PLAIN));
    }

    #[test]
    fn strings_indentation_and_names_count() {
        for (old, new) in [("'#'", "'# '"), ("    y = x", "y = x"), ("= x", "= y")] {
            assert_ne!(code_only(&PLAIN.replace(old, new)), code_only(PLAIN), "{new}");
        }
    }
}
