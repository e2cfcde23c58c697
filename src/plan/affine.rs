//! MLIR's affine maps, such as `(d0)[s0] -> ((d0 + s0) floordiv 16, 4)`.

const MAX_DEPTH: usize = 64;
const MAX_TOKENS: usize = 512;

#[derive(Debug)]
pub enum Affine {
    Number(i64),
    /// By its place among the dimensions and then the symbols.
    Operand(usize),
    Apply(fn(i64, i64) -> i64, Box<[Affine; 2]>),
}

impl Affine {
    pub fn eval(&self, operand: &impl Fn(usize) -> i64) -> i64 {
        match self {
            Self::Number(number) => *number,
            Self::Operand(place) => operand(*place),
            Self::Apply(operator, sides) => operator(sides[0].eval(operand), sides[1].eval(operand)),
        }
    }
}

/// The results of the map in `text`, which ends with its closing `>`.
pub(super) fn parse(text: &str) -> Option<Vec<Affine>> {
    let (inputs, results) = text.split_once(" -> (")?;
    let names = inputs.split(|c: char| !c.is_alphanumeric()).filter(|name| !name.is_empty()).collect();
    let spaced = results.replace('(', " ( ").replace(')', " ) ").replace(',', " , ").replace('-', " - ");
    let mut tokens: Vec<&str> = spaced.split_whitespace().collect();
    tokens.reverse();
    let mut parser = Parser { names, tokens: Some(tokens).filter(|tokens| tokens.len() < MAX_TOKENS)? };
    let mut results = vec![parser.sum(0)?];
    while parser.tokens.pop()? == "," {
        results.push(parser.sum(0)?);
    }
    Some(results)
}

struct Parser<'a> {
    names: Vec<&'a str>,
    /// The next is last.
    tokens: Vec<&'a str>,
}

impl Parser<'_> {
    fn sum(&mut self, depth: usize) -> Option<Affine> {
        let mut sum = self.product(depth)?;
        while let Some(sign) = self.tokens.pop_if(|token| matches!(*token, "+" | "-")) {
            let operator = if sign == "+" { i64::wrapping_add } else { i64::wrapping_sub };
            sum = Affine::Apply(operator, Box::new([sum, self.product(depth)?]));
        }
        Some(sum)
    }

    fn product(&mut self, depth: usize) -> Option<Affine> {
        let mut product = self.atom(depth)?;
        loop {
            let operator: fn(i64, i64) -> i64 = match self.tokens.last().copied() {
                Some("*") => i64::wrapping_mul,
                Some("floordiv") => |a, b| a.checked_div_euclid(b).unwrap_or(0),
                Some("ceildiv") => |a, b| a.wrapping_neg().checked_div_euclid(b).unwrap_or(0).wrapping_neg(),
                Some("mod") => |a, b| a.checked_rem_euclid(b).unwrap_or(0),
                _ => return Some(product),
            };
            self.tokens.pop();
            product = Affine::Apply(operator, Box::new([product, self.atom(depth)?]));
        }
    }

    fn atom(&mut self, depth: usize) -> Option<Affine> {
        match self.tokens.pop().filter(|_| depth < MAX_DEPTH)? {
            "(" => self.sum(depth + 1).filter(|_| self.tokens.pop() == Some(")")),
            "-" => {
                Some(Affine::Apply(i64::wrapping_sub, Box::new([Affine::Number(0), self.atom(depth + 1)?])))
            }
            word => match self.names.iter().position(|name| *name == word) {
                Some(place) => Some(Affine::Operand(place)),
                None => word.parse().ok().map(Affine::Number),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_rounds_as_mlir_does_and_minus_binds_tightest() {
        let map =
            super::parse("(d0)[s0] -> (-d0 + s0 * 2, (d0 - 9) floordiv 4, d0 ceildiv 4, (d0 - 9) mod 4)>");
        let values: Vec<i64> =
            map.unwrap().iter().map(|result| result.eval(&|place| [2, 5][place])).collect();
        assert_eq!(values, [8, -2, 1, 1]);
    }
}
