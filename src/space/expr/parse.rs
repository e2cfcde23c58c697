//! Precedence climbing over Python's operators.

use std::sync::LazyLock;

use regex::Regex;

use super::eval::{FUNCTIONS, Node, Op};
use crate::space::Value;
use crate::suggest;

/// Parsing and evaluation recurse, so depth and length are bounded.
const MAX_DEPTH: usize = 64;
const MAX_TOKENS: usize = 1024;

const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const SIGN: u8 = 8;
const POWER: u8 = 9;

const OPERATORS: [(&str, u8, Op); 18] = [
    ("or", OR, Op::Or),
    ("and", AND, Op::And),
    ("==", COMPARISON, Op::Eq),
    ("!=", COMPARISON, Op::Ne),
    ("<", COMPARISON, Op::Lt),
    ("<=", COMPARISON, Op::Le),
    (">", COMPARISON, Op::Gt),
    (">=", COMPARISON, Op::Ge),
    ("in", COMPARISON, Op::In),
    ("not", COMPARISON, Op::NotIn),
    ("<<", 5, Op::Shl),
    (">>", 5, Op::Shr),
    ("+", 6, Op::Add),
    ("-", 6, Op::Sub),
    ("*", 7, Op::Mul),
    ("/", 7, Op::Div),
    ("//", 7, Op::FloorDiv),
    ("%", 7, Op::Mod),
];

type Parsed = Result<Node, String>;

pub fn parse(text: &str, names: &[String]) -> Result<(Node, Vec<usize>), String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"[0-9][0-9_]*(\.[0-9]*)?([eE][-+]?[0-9]+)?|[A-Za-z_][A-Za-z0-9_]*|'[^']*'|"[^"]*"|\*\*|//|<<|>>|[<>=!]=|[^ \t\n]"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let tokens: Vec<&str> = TOKEN.find_iter(text).map(|token| token.as_str()).take(MAX_TOKENS + 1).collect();
    if tokens.len() > MAX_TOKENS {
        return Err("the expression is too long".to_owned());
    }
    let mut parser = Parser { tokens: &tokens, names, slots: Vec::new(), depth: 0 };
    let root = parser.conditional()?;
    match parser.tokens.first() {
        None => Ok((root, parser.slots)),
        Some(token) => Err(format!("unexpected `{token}`")),
    }
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    names: &'a [String],
    slots: Vec<usize>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, String> {
        let (token, rest) = self.tokens.split_first().ok_or("the expression ends too soon")?;
        self.tokens = rest;
        Ok(token)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.next().is_ok()
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        let token = self.next()?;
        if token == wanted { Ok(()) } else { Err(format!("`{wanted}` is needed before `{token}`")) }
    }

    fn conditional(&mut self) -> Parsed {
        let then = self.binary(OR)?;
        if !self.eat("if") {
            return Ok(then);
        }
        let test = self.binary(OR)?;
        self.expect("else")?;
        Ok(Node::If(Box::new([test, then, self.conditional()?])))
    }

    fn binary(&mut self, weakest: u8) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("the expression is nested too deeply".to_owned());
        }
        let mut left = self.unary()?;
        let mut compared: Option<Node> = None;
        while let Some(&(_, strength, op)) =
            OPERATORS.iter().find(|row| self.tokens.first() == Some(&row.0) && row.1 >= weakest)
        {
            self.next()?;
            if op == Op::NotIn {
                self.expect("in")?;
            }
            let right = self.binary(strength + 1)?;
            let middle =
                if strength == COMPARISON { compared.replace(right.clone()) } else { compared.take() };
            left = match middle {
                // a < b < c is a < b and b < c.
                Some(middle) if strength == COMPARISON => join(Op::And, left, join(op, middle, right)),
                _ => join(op, left, right),
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        if self.eat("not") {
            return Ok(Node::Not(Box::new(self.binary(NOT)?)));
        }
        if self.eat("-") {
            return Ok(join(Op::Sub, Node::Constant(Value::Int(0)), self.binary(SIGN)?));
        }
        let mut base = self.atom()?;
        while self.eat("[") {
            base = join(Op::Index, base, self.conditional()?);
            self.expect("]")?;
        }
        if self.eat("**") { Ok(join(Op::Pow, base, self.binary(POWER)?)) } else { Ok(base) }
    }

    fn atom(&mut self) -> Parsed {
        let token = self.next()?;
        match token.as_bytes() {
            b"(" => {
                let inner = self.conditional()?;
                self.expect(")").map(|()| inner)
            }
            b"[" => self.items("]").map(Node::list),
            b"True" | b"true" | b"False" | b"false" => Ok(Node::Constant(Value::parse(token))),
            [b'\'' | b'"', _, ..] => Ok(Node::Constant(token[1..token.len() - 1].into())),
            [b'0'..=b'9', ..] => Ok(Node::Constant(Value::parse(&token.replace('_', "")))),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] if self.eat("(") => self.call(token),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => self.name(token),
            _ => Err(format!("unexpected `{token}`")),
        }
    }

    fn items(&mut self, close: &str) -> Result<Vec<Node>, String> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.conditional()?);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    fn call(&mut self, name: &str) -> Parsed {
        let Some((_, arity, function)) = FUNCTIONS.iter().find(|row| row.0 == name) else {
            return Err(format!(
                "unknown function `{name}` ({})",
                suggest::hint(name, FUNCTIONS.iter().map(|f| f.0))
            ));
        };
        let arguments = self.items(")")?;
        if !arity.contains(&arguments.len()) {
            return Err(format!("`{name}` does not take {} arguments", arguments.len()));
        }
        Ok(Node::Call(*function, arguments))
    }

    fn name(&mut self, name: &str) -> Parsed {
        let slot = self.names.iter().position(|known| known == name).ok_or_else(|| {
            format!("unknown name `{name}` ({})", suggest::hint(name, self.names.iter().map(String::as_str)))
        })?;
        if !self.slots.contains(&slot) {
            self.slots.push(slot);
        }
        Ok(Node::Slot(slot))
    }
}

fn join(op: Op, left: Node, right: Node) -> Node {
    Node::Binary(op, Box::new([left, right]))
}
