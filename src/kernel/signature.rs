//! The parameter names of a function in rendered Python.

use crate::suggest;

#[derive(Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub has_default: bool,
    /// Annotated `tl.constexpr`.
    pub is_constant: bool,
}

pub fn parameters(source: &str, function: &str) -> Result<Vec<Parameter>, String> {
    let starts = source.match_indices("def ").filter(|(at, _)| *at == 0 || source[..*at].ends_with('\n'));
    let functions: Vec<(&str, &str)> =
        starts.filter_map(|(at, def)| source[at + def.len()..].split_once('(')).collect();
    let Some((_, rest)) = functions.iter().rfind(|(name, _)| name.trim() == function) else {
        let hint = suggest::hint(function, functions.iter().map(|(name, _)| name.trim()));
        return Err(format!("no function `{function}` is defined: {hint}"));
    };
    let (mut pieces, mut piece, mut depth) = (Vec::new(), String::new(), 0);
    for c in rest.lines().flat_map(|line| line.chars().take_while(|c| *c != '#')) {
        match c {
            ',' | ')' if depth == 0 => pieces.push(std::mem::take(&mut piece)),
            _ => piece.push(c),
        }
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        if depth < 0 {
            return Ok(pieces.iter().filter_map(|piece| parameter(piece)).collect());
        }
    }
    Err(format!("the parameters of `{function}` have no closing bracket"))
}

/// `source` with blank lines in place of the body of `function`, unless other code names that function.
pub fn without_unused(source: &str, function: &str) -> String {
    let (start, mut is_inside, mut kept) = (format!("def {function}("), false, String::new());
    for line in source.lines() {
        let is_top_level = line.starts_with(|first: char| !first.is_whitespace() && first != ')');
        is_inside = if is_top_level { line.starts_with(&start) } else { is_inside };
        kept.extend([if is_inside { "" } else { line }, "\n"]);
    }
    let code = kept.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    if words.any(|word| word == function) { source.to_owned() } else { kept.trim_end().to_owned() }
}

/// Whether the function's decorator tells Triton to compile the same code for every value of `parameter`.
pub fn is_unspecialised(source: &str, function: &str, parameter: &str) -> bool {
    let above = source.rsplit_once(&format!("\ndef {function}(")).map_or("", |(above, _)| above);
    let decorator = above.rsplit_once('@').map_or("", |(_, decorator)| decorator);
    let names = decorator.split_once("do_not_specialize=[").and_then(|(_, rest)| rest.split_once(']'));
    names.is_some_and(|(names, _)| names.split(['"', '\'']).any(|name| name == parameter))
}

fn parameter(piece: &str) -> Option<Parameter> {
    let name = piece.split([':', '=']).next()?.trim();
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    is_name.then(|| Parameter {
        name: name.to_owned(),
        has_default: piece.contains('='),
        is_constant: piece.contains("constexpr"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unused_function_is_blanked_and_the_lines_after_it_keep_their_numbers() {
        let source = "def a(\n    x,\n):\n    x += 1\nN = 2\ndef b(x):\n    c(x)\ndef c(x):\n    pass\n";
        assert_eq!(without_unused(source, "a"), "\n\n\n\nN = 2\ndef b(x):\n    c(x)\ndef c(x):\n    pass");
        assert_eq!(without_unused(source, "c"), source);
    }

    #[test]
    fn only_a_functions_own_decorator_frees_its_parameters() {
        let source =
            "@triton.jit(do_not_specialize=['x', \"dy\"])\ndef f(x, y, dy): ...\n@triton.jit\ndef g(x): ...";
        let free = [("f", "x"), ("f", "dy"), ("f", "y"), ("g", "x")]
            .map(|(f, name)| is_unspecialised(source, f, name));
        assert_eq!(free, [true, true, false, false]);
    }

    #[test]
    fn annotations_defaults_and_comments_are_not_parameters() {
        let source = "def other(z): ...\ndef f(\n  a,  # first (of three, really\n  N: tl.constexpr,\n  s=(1, 2),\n): ...";
        let found = parameters(source, "f").unwrap();
        let found: Vec<_> = found.iter().map(|p| (p.name.as_str(), p.has_default)).collect();
        assert_eq!(found, [("a", false), ("N", false), ("s", true)]);
    }
}
