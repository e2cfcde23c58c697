//! Which temperature each step runs at, and which steps are measured.

use serde::{Deserialize, Serialize};

use super::SmcError;

const MAX_TEMPERATURES: usize = 100_000;

/// At each temperature in turn: `equilibrate` steps, then `steps` that are averaged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    temperatures: Vec<f64>,
    equilibrate: u32,
    steps: u32,
    measure_every: u32,
}

/// Where a step falls in a schedule.
pub(super) struct Place {
    pub temperature: f64,
    /// Which of its temperature's averaged steps it is, if any.
    pub sample: Option<u32>,
    /// Whether the pairs are counted after it.
    pub census: bool,
    /// Whether it is its temperature's last.
    pub last: bool,
}

impl Schedule {
    /// The energy is sampled after every averaged step; the short-range order after every `measure_every`
    /// of them, and after the last.
    pub fn new(
        temperatures: Vec<f64>,
        equilibrate: u32,
        steps: u32,
        measure_every: u32,
    ) -> Result<Self, SmcError> {
        let schedule = Self { temperatures, equilibrate, steps, measure_every };
        schedule.check().map_err(SmcError::Schedule)?;
        Ok(schedule)
    }

    /// Reads `1200`, `1500,1000,600` or `FROM:TO:STEP`, in any mixture. A range ends at `TO`.
    pub fn parse_temperatures(typed: &str) -> Result<Vec<f64>, SmcError> {
        let mut temperatures = Vec::new();
        for item in typed.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()) {
            let bad = |problem: &str| SmcError::Schedule(format!("`{item}` {problem}"));
            let number = |word: &str| word.trim().trim_end_matches('K').trim().parse::<f64>().ok();
            match item.split(':').map(number).collect::<Option<Vec<f64>>>().as_deref() {
                Some(&[one]) => temperatures.push(one),
                Some(&[from, to, step]) => {
                    let strides = ((to - from) / step).abs();
                    if !(0.0..(MAX_TEMPERATURES - temperatures.len().min(MAX_TEMPERATURES)) as f64)
                        .contains(&strides)
                    {
                        return Err(bad(&format!(
                            "makes more than {MAX_TEMPERATURES} temperatures; take a larger step"
                        )));
                    }
                    let at = |index: u32| tidy(from + f64::from(index) * step.copysign(to - from));
                    temperatures.extend((0..(strides - 1e-9).ceil() as u32).map(at).chain([to]));
                }
                _ => return Err(bad("is neither a temperature nor FROM:TO:STEP, as in 2000:400:100")),
            }
        }
        Ok(temperatures)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if !(1..=MAX_TEMPERATURES).contains(&self.temperatures.len()) {
            return Err(format!("give 1 to {MAX_TEMPERATURES} temperatures"));
        }
        if let Some(bad) = self.temperatures.iter().find(|temperature| !(1e-30..1e30).contains(*temperature))
        {
            return Err(format!(
                "a temperature is {bad}, and must be finite and above zero; for a quench, give a small one"
            ));
        }
        if self.steps == 0 || self.measure_every == 0 {
            return Err(
                "the averaged steps, and the steps between measurements, must be at least 1".to_owned()
            );
        }
        let total = (u64::from(self.equilibrate) + u64::from(self.steps)) * self.temperatures.len() as u64;
        match i32::try_from(total) {
            Ok(_) => Ok(()),
            Err(_) => Err(format!("it has {total} steps in all, and the most is {}", i32::MAX)),
        }
    }

    pub fn total_steps(&self) -> u32 {
        (self.equilibrate + self.steps) * self.temperatures.len() as u32
    }

    pub(super) fn averaged_steps(&self) -> u32 {
        self.steps
    }

    /// `step` is below [`Self::total_steps`].
    pub(super) fn place(&self, step: u32) -> Place {
        let each = self.equilibrate + self.steps;
        let sample = (step % each).checked_sub(self.equilibrate);
        let last = step % each == each - 1;
        let census = last || sample.is_some_and(|sample| (sample + 1) % self.measure_every == 0);
        Place { temperature: self.temperatures[(step / each) as usize], sample, census, last }
    }
}

/// Drops the binary dust of `6.1 + 2 * 0.05`.
fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_run_either_way_and_end_where_asked() {
        let parsed = Schedule::parse_temperatures("1000:750:100, 300K,6.1:6.25:0.05").unwrap();
        assert_eq!(parsed, [1000., 900., 800., 750., 300., 6.1, 6.15, 6.2, 6.25]);
    }

    #[test]
    fn a_schedule_that_cannot_run_is_refused() {
        for typed in ["", "hot", "100:200", "1:2:0", "1:1e9:1", "0", "-5", "nan", "inf", "100:0:50"] {
            let schedule = Schedule::parse_temperatures(typed).and_then(|list| Schedule::new(list, 0, 1, 1));
            assert!(schedule.is_err(), "{typed}");
        }
        assert!(Schedule::new(vec![1.0; 2], u32::MAX, u32::MAX, 1).is_err());
    }
}
