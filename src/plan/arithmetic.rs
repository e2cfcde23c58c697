//! What the scalar operations of MLIR's `arith`, `math` and `llvm` dialects compute.

use super::ScalarFn;

macro_rules! signed {
    (|$a:ident, $b:ident| $value:expr) => {
        |[$a, $b, _], _| ($value) as i64
    };
}

macro_rules! unsigned {
    (|$a:ident, $b:ident| $value:expr) => {
        |[a, b, _], [elem, _]| {
            let ($a, $b) = (elem.unsigned(a), elem.unsigned(b));
            ($value) as i64
        }
    };
}

macro_rules! float {
    ($function:expr) => {
        |[a, ..], [elem, result]| result.float_bits($function(elem.float(a)))
    };
}

macro_rules! test {
    (|$a:ident, $b:ident| $holds:expr) => {
        |[a, b, _], [elem, _]| {
            let ($a, $b) = (elem.float(a), elem.float(b));
            i64::from($holds)
        }
    };
}

macro_rules! floats {
    (|$a:ident, $b:ident| $value:expr) => {
        |[a, b, _], [elem, _]| {
            let ($a, $b) = (elem.float(a), elem.float(b));
            elem.float_bits($value)
        }
    };
}

/// `name` is without its dialect. Division by zero gives zero.
pub(super) fn function(name: &str) -> Option<ScalarFn> {
    Some(match name {
        "addi" | "add" => signed!(|a, b| a.wrapping_add(b)),
        "subi" | "sub" => signed!(|a, b| a.wrapping_sub(b)),
        "muli" | "mul" => signed!(|a, b| a.wrapping_mul(b)),
        "divsi" | "sdiv" => signed!(|a, b| a.checked_div(b).unwrap_or(0)),
        "remsi" | "srem" => signed!(|a, b| a.checked_rem(b).unwrap_or(0)),
        "floordivsi" => signed!(|a, b| floor_div(a, b)),
        "ceildivsi" => signed!(|a, b| floor_div(a.wrapping_neg(), b).wrapping_neg()),
        "divui" | "udiv" => unsigned!(|a, b| a.checked_div(b).unwrap_or(0)),
        "ceildivui" => unsigned!(|a, b| if b == 0 { 0 } else { a.div_ceil(b) }),
        "remui" | "urem" => unsigned!(|a, b| a.checked_rem(b).unwrap_or(0)),
        "andi" | "and" => signed!(|a, b| a & b),
        "ori" | "or" => signed!(|a, b| a | b),
        "xori" | "xor" => signed!(|a, b| a ^ b),
        "shli" | "shl" => unsigned!(|a, b| a.unbounded_shl(b.min(64) as u32)),
        "shrui" | "lshr" => unsigned!(|a, b| a.unbounded_shr(b.min(64) as u32)),
        "shrsi" | "ashr" => signed!(|a, b| a >> (b as u64).min(63)),
        "minsi" | "intr.smin" => signed!(|a, b| a.min(b)),
        "maxsi" | "intr.smax" => signed!(|a, b| a.max(b)),
        "minui" | "intr.umin" => unsigned!(|a, b| a.min(b)),
        "maxui" | "intr.umax" => unsigned!(|a, b| a.max(b)),
        "absi" => |[a, ..], _| a.wrapping_abs(),
        "ctpop" => |[a, ..], [elem, _]| elem.unsigned(a).count_ones().into(),
        "ctlz" => |[a, ..], [elem, _]| (elem.unsigned(a).leading_zeros() + elem.bits() - 64).into(),
        "mulsi_extended" => |[a, b, _], [elem, _]| ((i128::from(a) * i128::from(b)) >> elem.bits()) as i64,
        "mului_extended" => |[a, b, _], [elem, _]| {
            ((u128::from(elem.unsigned(a)) * u128::from(elem.unsigned(b))) >> elem.bits()) as i64
        },

        "addf" | "fadd" => floats!(|a, b| a + b),
        "subf" | "fsub" => floats!(|a, b| a - b),
        "mulf" | "fmul" => floats!(|a, b| a * b),
        "divf" | "fdiv" => floats!(|a, b| a / b),
        "remf" => floats!(|a, b| a % b),
        "powf" => floats!(|a, b| a.powf(b)),
        "copysign" => floats!(|a, b| a.copysign(b)),
        "maxnumf" => floats!(|a, b| a.max(b)),
        "minnumf" => floats!(|a, b| a.min(b)),
        "maximumf" => floats!(|a, b| if a.is_nan() || a > b { a } else { b }),
        "minimumf" => floats!(|a, b| if a.is_nan() || a < b { a } else { b }),
        "fma" => |[a, b, c], [elem, _]| elem.float_bits(elem.float(a).mul_add(elem.float(b), elem.float(c))),
        "negf" | "fneg" => float!(|a: f64| -a),
        "absf" => float!(f64::abs),
        "sqrt" => float!(f64::sqrt),
        "rsqrt" => float!(|a: f64| a.sqrt().recip()),
        "exp" => float!(f64::exp),
        "exp2" => float!(f64::exp2),
        "log" => float!(f64::ln),
        "log2" => float!(f64::log2),
        "sin" => float!(f64::sin),
        "cos" => float!(f64::cos),
        "tanh" => float!(f64::tanh),
        "floor" => float!(f64::floor),
        "ceil" => float!(f64::ceil),
        "round" => float!(f64::round),
        "roundeven" => float!(f64::round_ties_even),
        "extf" | "truncf" | "fpext" | "fptrunc" => float!(|a| a),

        "index_cast" | "extsi" | "trunci" | "sext" | "trunc" | "bitcast" => |[a, ..], _| a,
        "index_castui" | "extui" | "zext" => |[a, ..], [elem, _]| elem.unsigned(a) as i64,
        "sitofp" => |[a, ..], [_, result]| result.float_bits(a as f64),
        "uitofp" => |[a, ..], [elem, result]| result.float_bits(elem.unsigned(a) as f64),
        "fptosi" => |[a, ..], [elem, result]| match result.bits() {
            ..=32 => (elem.float(a) as i32).into(),
            _ => elem.float(a) as i64,
        },
        "fptoui" => |[a, ..], [elem, _]| elem.float(a) as u64 as i64,
        _ => return None,
    })
}

pub(super) fn integer_test(predicate: &str) -> Option<ScalarFn> {
    Some(match predicate {
        "eq" => signed!(|a, b| a == b),
        "ne" => signed!(|a, b| a != b),
        "slt" => signed!(|a, b| a < b),
        "sle" => signed!(|a, b| a <= b),
        "sgt" => signed!(|a, b| a > b),
        "sge" => signed!(|a, b| a >= b),
        "ult" => unsigned!(|a, b| a < b),
        "ule" => unsigned!(|a, b| a <= b),
        "ugt" => unsigned!(|a, b| a > b),
        "uge" => unsigned!(|a, b| a >= b),
        _ => return None,
    })
}

pub(super) fn float_test(predicate: &str) -> Option<ScalarFn> {
    Some(match predicate {
        "oeq" => test!(|a, b| a == b),
        "one" => test!(|a, b| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
        "olt" => test!(|a, b| a < b),
        "ole" => test!(|a, b| a <= b),
        "ogt" => test!(|a, b| a > b),
        "oge" => test!(|a, b| a >= b),
        "ord" => test!(|a, b| a.partial_cmp(&b).is_some()),
        "uno" => test!(|a, b| a.partial_cmp(&b).is_none()),
        "une" => test!(|a, b| a != b),
        "ueq" => test!(|a, b| a.partial_cmp(&b).is_none_or(|order| order.is_eq())),
        "ult" => test!(|a, b| a.partial_cmp(&b).is_none_or(|order| order.is_lt())),
        "ule" => test!(|a, b| a.partial_cmp(&b).is_none_or(|order| order.is_le())),
        "ugt" => test!(|a, b| a.partial_cmp(&b).is_none_or(|order| order.is_gt())),
        "uge" => test!(|a, b| a.partial_cmp(&b).is_none_or(|order| order.is_ge())),
        _ => return None,
    })
}

fn floor_div(a: i64, b: i64) -> i64 {
    let quotient = a.checked_div(b).unwrap_or(0);
    quotient - i64::from(a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0)))
}
