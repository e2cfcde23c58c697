//! Conversions between types, in each of the chip's rounding modes.

use super::Operands;
use super::lanes::Lane;
use crate::plan::Elem;
use crate::simulator::memory::Memory;

// The modes of `Vector/Cast/CastUtils.h`. 0 is to the nearest even.
const AWAY: i64 = 1;
const FLOOR: i64 = 2;
const CEILING: i64 = 3;
const TRUNCATE: i64 = 4;
const ODD: i64 = 5;
const WRAP: i64 = 6;

fn whole(value: f64, mode: i64) -> f64 {
    match mode {
        AWAY => value.round(),
        FLOOR => value.floor(),
        CEILING => value.ceil(),
        TRUNCATE | WRAP => value.trunc(),
        _ => value.round_ties_even(),
    }
}

/// The bits of `value` in a narrower floating-point type.
fn narrowed(value: f64, elem: Elem, mode: i64) -> i64 {
    let nearest = elem.float_bits(value);
    if elem.float(nearest) == value || value.is_nan() {
        return nearest;
    }
    // Sizes rise with their bits, whatever the sign.
    let inner = nearest - i64::from(elem.float(nearest).abs() > value.abs());
    let is_outer = match mode {
        AWAY => {
            (value - elem.float(inner)).abs() >= (elem.float(inner + 1) - value).abs() || nearest != inner
        }
        FLOOR => value < 0.0,
        CEILING => value > 0.0,
        TRUNCATE => false,
        ODD => inner & 1 == 0,
        _ => nearest != inner,
    };
    inner + i64::from(is_outer)
}

fn saturated(value: i64, elem: Elem) -> i64 {
    let most = (elem.unsigned(-1) >> u32::from(!elem.is_unsigned() || elem == Elem::U64)) as i64;
    value.clamp(if elem.is_unsigned() { 0 } else { -most - 1 }, most)
}

pub fn cast(wraps: bool, operands: &Operands, memory: &mut Memory) {
    let (source, target, mode) = (&operands.sources[0], &operands.targets[0], operands.scalar(0));
    let (from, to) = (source.elem, target.elem);
    let fitted = |value: i64| match to {
        Elem::Bit => i64::from(value != 0),
        _ if wraps || mode == WRAP || (!from.is_float() && to.bits() >= from.bits()) => value,
        _ => saturated(value, to),
    };
    let bits: Vec<i64> = match (from.is_float(), to.is_float()) {
        (false, false) => i64::read(memory, source).into_iter().map(fitted).collect(),
        (true, false) => f32::read(memory, source)
            .into_iter()
            .map(|value| fitted(whole(value.into(), mode) as i64))
            .collect(),
        (true, true) if from == to => f32::read(memory, source)
            .into_iter()
            .map(|value| to.float_bits(whole(value.into(), mode)))
            .collect(),
        (false, true) if mode != 0 || to != Elem::F32 => {
            i64::read(memory, source).into_iter().map(|value| narrowed(value as f64, to, mode)).collect()
        }
        (true, true) if mode != 0 && to != Elem::F32 => {
            f32::read(memory, source).into_iter().map(|value| narrowed(value.into(), to, mode)).collect()
        }
        _ => {
            let values = f32::read(memory, source);
            return f32::write(memory, target, &values);
        }
    };
    i64::write(memory, target, &bits);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_picks_its_own_neighbour() {
        // FP16 has 2048, 2050 and 2052 here.
        let rounded = |value: f64| {
            [0, AWAY, FLOOR, CEILING, TRUNCATE, ODD]
                .map(|mode| Elem::F16.float(narrowed(value, Elem::F16, mode)))
        };
        assert_eq!(rounded(2049.0), [2048.0, 2050.0, 2048.0, 2050.0, 2048.0, 2050.0]);
        assert_eq!(rounded(-2051.5), [-2052.0, -2052.0, -2052.0, -2050.0, -2050.0, -2050.0]);
        assert_eq!(rounded(1e6)[4], 65504.0);
        assert_eq!(
            [0, AWAY, FLOOR, CEILING, TRUNCATE].map(|mode| whole(-2.5, mode)),
            [-2.0, -3.0, -3.0, -2.0, -2.0]
        );
    }

    #[test]
    fn integers_saturate_at_their_own_range() {
        assert_eq!(
            [-300, 300].map(|value| [Elem::I8, Elem::U8].map(|elem| saturated(value, elem))),
            [[-128, 0], [127, 255]]
        );
    }
}
