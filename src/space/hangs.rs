//! Compile options that users have reported to hang an Ascend chip or to fail on it. No check without the chip
//! can clear them, so a sweep leaves them out unless they are pinned.

use super::{Config, Space, Value};

/// Settings that are harmful together, with a switch as 0 or 1, and what was reported.
const REPORTS: [(&[(&str, i64)], &str); 2] = [
    (
        &[("limit_auto_multi_buffer_only_for_local_buffer", 0)],
        "limit_auto_multi_buffer_only_for_local_buffer=false was reported to hang a 910B2C on a matrix product",
    ),
    (
        &[("unit_flag", 1), ("tile_mix_vector_loop", 2)],
        "unit_flag=true with tile_mix_vector_loop=2 was reported to fail on a chip",
    ),
];

/// What was reported of the options that `config` sets.
pub fn reported_hangs(config: &Config) -> impl Iterator<Item = &'static str> {
    let is_set = |(name, value): &(&str, i64)| config.get(*name).and_then(Value::as_int) == Some(*value);
    REPORTS.iter().filter(move |(settings, _)| settings.iter().all(is_set)).map(|(_, report)| *report)
}

impl Space {
    /// Without the reported settings, except where the user has left no other choice.
    pub fn without_hangs(self) -> Self {
        REPORTS.iter().fold(self, |space, (settings, _)| {
            let locate = |(name, value): &(&str, i64)| {
                let axis = space.params().iter().position(|param| param.name == *name)?;
                let values = &space.params()[axis].values;
                Some((axis, values.iter().position(|own| own.as_int() == Some(*value))? as u32))
            };
            match settings.iter().map(locate).collect::<Option<Vec<_>>>() {
                Some(harmful) if harmful.iter().any(|(axis, _)| space.params()[*axis].values.len() > 1) => {
                    space.such_that(move |point| harmful.iter().any(|(axis, index)| point[*axis] != *index))
                }
                _ => space,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::Param;
    use super::*;

    fn space(flags: &[bool], loops: &[i64]) -> Space {
        let flags = Param::new("unit_flag", flags.iter().map(|on| (*on).into()).collect(), &false.into());
        let loops =
            Param::new("tile_mix_vector_loop", loops.iter().map(|n| (*n).into()).collect(), &1.into());
        Space::new(vec![flags, loops]).without_hangs()
    }

    #[test]
    fn only_the_reported_combination_is_left_out() {
        let space = space(&[false, true], &[1, 2]);
        assert_eq!(
            [[0, 0], [0, 1], [1, 0], [1, 1]].map(|point| space.allows(&point)),
            [true, true, true, false]
        );
    }

    #[test]
    fn a_pinned_combination_stays_and_is_warned_of() {
        let space = space(&[true], &[2]);
        assert!(space.allows(&[0, 0]));
        assert_eq!(reported_hangs(&space.config(&[0, 0])).count(), 1);
    }
}
