//! Constants, arithmetic and affine maps.

use super::Parser;
use super::line::Line;
use crate::plan::{Elem, Op, affine, arithmetic};

/// A constant as scalars are held.
fn constant(literal: &str, elem: Elem) -> Option<i64> {
    Some(match literal {
        "true" => -1,
        "false" => 0,
        _ if literal.starts_with("0x") => elem.wrap(u64::from_str_radix(&literal[2..], 16).ok()? as i64),
        _ if elem.is_float() => elem.float_bits(literal.parse().ok()?),
        _ => elem.wrap(literal.parse().ok()?),
    })
}

impl Parser<'_> {
    pub(super) fn scalar(&mut self, line: &Line) -> Option<()> {
        let (name, operands) = (line.name.split_once('.')?.1, self.operands(line.operands())?);
        // `i32`, `i32 to index` or `(i64, i64) -> i64`.
        let mut types = line.types().split(|c: char| !c.is_alphanumeric()).filter_map(Elem::parse);
        let elem = types.next().unwrap_or(Elem::Bit);
        let predicate = || line.operands().trim_start_matches('"').split(['"', ',']).next();
        let (function, result) = match name {
            "constant" | "mlir.constant" => {
                let literal = line.operands().trim_start_matches('(').split([' ', ')']).next()?;
                let slot = self.number(constant(literal, elem)?);
                return self.alias(line, slot);
            }
            "unrealized_conversion_cast" => return self.alias(line, *operands.first()?),
            "select" => {
                let [condition, first, second] = operands.try_into().ok()?;
                let to = self.define(line.results);
                self.emit(Op::Select { to, condition, choices: [first, second] });
                return Some(());
            }
            "apply" | "min" | "max" => {
                let results = match line.rest.split_once("affine_map<") {
                    Some((_, inline)) => affine::parse(inline)?.into(),
                    None => self.maps.get(line.rest.trim().split('(').next()?)?.clone(),
                };
                let to = self.define(line.results);
                self.emit(Op::Affine { to, results, operands: operands.into(), is_max: name == "max" });
                return Some(());
            }
            _ if line.types().contains("vector<") => return None,
            "cmpi" | "icmp" => (arithmetic::integer_test(predicate()?)?, Elem::Bit),
            "cmpf" | "fcmp" => (arithmetic::float_test(predicate()?)?, Elem::Bit),
            _ => (arithmetic::function(name)?, types.next_back().unwrap_or(elem)),
        };
        let first = *operands.first()?;
        let (operands, types) =
            ([0, 1, 2].map(|place| *operands.get(place).unwrap_or(&first)), [elem, result]);
        let may_overflow = elem == Elem::I32 && matches!(name, "addi" | "subi" | "muli");
        let results = self.results(line);
        if let [low, _] = results[..] {
            let function = arithmetic::function("muli")?;
            self.emit(Op::Scalar { to: low, function, operands, types, may_overflow });
        }
        self.emit(Op::Scalar { to: *results.last()?, function, operands, types, may_overflow });
        Some(())
    }
}
