//! The manifests' expressions: a subset of Python's, with no loops and no access to anything but named values.
//!
//! Jinja's own expressions would read the same. These resolve names to slots when a manifest loads, so a slip
//! is reported at once and a lookup can check a configuration in about a microsecond.

mod eval;
mod parse;
mod quick;

use std::sync::Arc;

use super::Value;
use eval::Node;

pub type Sizes = smallvec::SmallVec<[u64; 4]>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem} in `{source_text}`")]
pub struct ExprError {
    pub source_text: String,
    pub problem: String,
}

/// A parsed expression over a scope: a slice with one value for each name that it was parsed against.
#[derive(Clone, Debug)]
pub struct Expr {
    text: Arc<str>,
    root: Node,
    slots: Vec<usize>,
}

impl Expr {
    pub fn parse(text: &str, names: &[String]) -> Result<Self, ExprError> {
        let (root, slots) = parse::parse(text, names)
            .map_err(|problem| ExprError { source_text: text.chars().take(200).collect(), problem })?;
        Ok(Self { text: text.into(), root, slots })
    }

    pub fn constant(value: Value) -> Self {
        Self { text: value.to_python().into(), root: Node::Constant(value), slots: Vec::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The slots of the scope that it reads.
    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    /// Whether `word` is written in it, as a string.
    pub fn has_word(&self, word: &str) -> bool {
        self.root.has_word(word)
    }

    #[inline]
    pub fn eval(&self, scope: &[Value]) -> Result<Value, ExprError> {
        self.root.eval(scope).map_err(|problem| self.error(problem))
    }

    #[inline]
    pub fn holds(&self, scope: &[Value]) -> Result<bool, ExprError> {
        self.root.quick(scope).map_or_else(|| Ok(self.eval(scope)?.is_true()), |number| Ok(number.is_true()))
    }

    #[inline]
    pub fn number(&self, scope: &[Value]) -> Result<f64, ExprError> {
        let in_full = || self.eval(scope)?.as_f64().ok_or_else(|| self.error("a number is needed"));
        self.root.quick(scope).map_or_else(in_full, |number| Ok(number.as_f64()))
    }

    /// A list of sizes, such as a shape or a grid. One integer is a list of one.
    pub fn sizes(&self, scope: &[Value]) -> Result<Vec<u64>, ExprError> {
        self.inline_sizes(scope).map(Sizes::into_vec)
    }

    /// The same with no allocation.
    pub fn inline_sizes(&self, scope: &[Value]) -> Result<Sizes, ExprError> {
        let mut sizes = Sizes::new();
        if self.root.push_sizes(scope, &mut sizes).is_some() {
            return Ok(sizes);
        }
        let size = |value: &Value| value.as_int().and_then(|n| u64::try_from(n).ok());
        let sizes = match self.eval(scope)? {
            Value::List(items) => items.iter().map(size).collect(),
            value => size(&value).map(|size| Sizes::from_elem(size, 1)),
        };
        sizes.ok_or_else(|| self.error("whole numbers of zero or more are needed"))
    }

    #[cold]
    pub fn error(&self, problem: &str) -> ExprError {
        ExprError { source_text: self.text.to_string(), problem: problem.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn eval(text: &str) -> Result<String, String> {
        let names = ["m".to_owned(), "order".to_owned()];
        let value = Expr::parse(text, &names).and_then(|expr| expr.eval(&[1000.into(), "rows".into()]));
        value.map(|value| value.to_python()).map_err(|error| error.to_string())
    }

    #[test]
    fn expressions_mean_what_they_mean_in_python() {
        for (text, python) in [
            ("2 + 3 * 4 ** 2 - -1", "51"),
            ("-2 ** 2", "-4"),
            ("2 ** -1", "0.5"),
            ("[-7 // 2, -7 % 2, 7 // -2, 7 % -2]", "(-4, 1, -4, -1)"),
            ("m / 8", "125.0"),
            ("1 << 4 + 1", "32"),
            ("1 < m <= 999", "False"),
            ("m == 1000.0", "True"),
            ("order not in ['rows'] or not m > 5", "False"),
            ("1 if m < 10 else 2 if m < 100 else 3", "3"),
            ("m > 1 or 1 // 0", "True"),
            (
                "[cdiv(m, 128), round_up(m, 16), next_pow2(m), min(3, m, 2), size_of('bf16')]",
                "(8, 1008, 1024, 2, 2)",
            ),
            ("multiples(16, 50) + powers(64, 300) + range(2)", "(16, 32, 48, 64, 128, 256, 0, 1)"),
            ("[4, 5][1] * 1e-3 + 1_000", "1000.005"),
        ] {
            assert_eq!(eval(text).as_deref(), Ok(python), "{text}");
        }
    }

    #[test]
    fn no_mutation_of_an_expression_causes_a_panic() {
        for valid in [
            "[cdiv(m, 128), 2 ** 5 << 3, next_pow2(m) % -7][1] if order in ['a', 'b'] or not m > 1.5 else round_up(m, 16) // 3",
            "multiples(16, 50) + powers(64, 300) + range(2, 90, 4) + [log2(8), int(sqrt(9))]",
        ] {
            crate::mutation::survives_text(valid, |text| eval(text).is_ok());
        }
    }

    #[test]
    fn mistakes_are_errors_that_name_their_cause() {
        for (text, cause) in [
            ("oder", "did you mean `order`"),
            ("cdv(m, 2)", "did you mean `cdiv`"),
            ("m // 0", "division by zero"),
            ("m ** 10", "overflow"),
            ("m +", "ends too soon"),
            ("order * 2", "number"),
            ("range(10 ** 12)", "too long"),
            ("[range(40000), [range(40000)]]", "too long"),
            (&"(".repeat(500), "nested"),
            (&"1+".repeat(50_000), "too long"),
        ] {
            assert!(eval(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
