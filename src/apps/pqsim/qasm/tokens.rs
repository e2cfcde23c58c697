//! OpenQASM text as a stream of tokens that knows its line.

/// A fault, and the line that it is on.
pub(super) struct Fault {
    pub line: usize,
    pub cause: String,
}

pub(super) type Parsed<T> = Result<T, Fault>;

/// A token is its text: a name, a number, a quoted string or a sign. The end of the file is the empty token.
pub(super) struct Tokens<'a> {
    rest: &'a str,
    next: &'a str,
    next_line: usize,
    /// The line of the token last taken.
    pub line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { rest: text, next: "", next_line: 1, line: 1 };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        let taken = self.next;
        if !taken.is_empty() {
            self.line = self.next_line;
        }
        self.skip_blanks();
        (self.next, self.rest) = self.rest.split_at(token_length(self.rest));
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            let until = |end: &str| self.rest.find(end).map(|at| at + end.len());
            let blank = match self.rest.as_bytes() {
                [b'/', b'/', ..] => until("\n").unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => until("*/").unwrap_or(0),
                _ => self.rest.len() - self.rest.trim_start_matches(is_blank).len(),
            };
            if blank == 0 {
                return;
            }
            self.next_line += self.rest[..blank].matches('\n').count();
            self.rest = &self.rest[blank..];
        }
    }

    /// Takes `token` if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn name(&mut self, what: &str) -> Parsed<&'a str> {
        if self.next.starts_with(starts_name) { Ok(self.take()) } else { Err(self.unexpected(what)) }
    }

    /// `[N]`.
    pub fn subscript(&mut self) -> Parsed<usize> {
        self.expect("[")?;
        let number = self.next.parse().map_err(|_| self.unexpected("a whole number"))?;
        self.take();
        self.expect("]")?;
        Ok(number)
    }

    /// Takes `[160dt]`, if that is next.
    pub fn skip_duration(&mut self) -> bool {
        let is_next = self.eat("[");
        while is_next && !["]", ""].contains(&self.take()) {}
        is_next
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in round brackets, which may be empty or left out.
    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat("(") || self.eat(")") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(")")?;
        Ok(items)
    }

    pub fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault { line: self.line, cause: cause.into() }
    }

    pub fn unexpected(&self, wanted: &str) -> Fault {
        let found = match self.next {
            "" => return self.fault(format!("expected {wanted}, but the file ends")),
            token => token.chars().take(40).flat_map(char::escape_debug).collect::<String>(),
        };
        // A missing semicolon belongs to the line before the token that gave it away.
        let line = if wanted == "`;`" { self.line } else { self.next_line };
        Fault { line, cause: format!("expected {wanted}, found `{found}`") }
    }
}

/// Zero-width spaces and the DOS end-of-file mark come with pasted and joined files.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_' || c == '$'
}

fn token_length(text: &str) -> usize {
    let run = |from: usize, keep: fn(char) -> bool| {
        text[from..].find(|c| !keep(c)).map_or(text.len(), |at| from + at)
    };
    let Some(first) = text.chars().next() else { return 0 };
    match first {
        _ if starts_name(first) => run(first.len_utf8(), |c| c.is_alphanumeric() || c == '_'),
        '0'..='9' | '.' => {
            let digits = run(0, |c| c.is_ascii_digit() || c == '.');
            match text.as_bytes()[digits..] {
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] => {
                    run(digits + 2, |c| c.is_ascii_digit())
                }
                _ => digits,
            }
        }
        '"' | '\'' => text[1..]
            .find([first, '\n'])
            .filter(|&at| text[1 + at..].starts_with(first))
            .map_or(1, |at| at + 2),
        _ if ["->", "**", "==", "!=", "<=", ">=", "&&", "||"].iter().any(|sign| text.starts_with(sign)) => 2,
        _ => first.len_utf8(),
    }
}
