//! What a set of timings says.

use statrs::distribution::{ContinuousCDF, StudentsT};

const CONFIDENCE: f64 = 0.95;
/// One sample in this many is set aside at each end: an interrupt or a cold clock then moves nothing.
const TRIMMED_ONE_IN: usize = 5;
/// Timings taken at different moments differ by this much through clocks and heat alone.
const DRIFT: f64 = 0.05;
/// A single timing can be this much too slow; the fastest of several, far less.
const LONE_SAMPLE_ERROR: f64 = 0.45;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub centre_us: f64,
    /// The 95% confidence interval of the centre. One sample has no spread, so its interval is a point.
    pub interval_us: [f64; 2],
}

/// The trimmed mean with Tukey and McLaughlin's interval. No samples give an infinite time.
pub fn summarise(samples_us: &[f64]) -> Summary {
    let (centre_us, half_width) = trimmed_mean(samples_us);
    Summary { centre_us, interval_us: [(centre_us - half_width).max(0.0), centre_us + half_width] }
}

/// The mean of the middle values, and half the width of its confidence interval.
pub(super) fn trimmed_mean(values: &[f64]) -> (f64, f64) {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let cut = sorted.len() / TRIMMED_ONE_IN;
    let kept = &sorted[cut..sorted.len() - cut];
    let (Some(&low), Some(&high)) = (kept.first(), kept.last()) else { return (f64::INFINITY, 0.0) };
    let count = kept.len() as f64;
    let centre = kept.iter().sum::<f64>() / count;
    let Ok(student) = StudentsT::new(0.0, 1.0, count - 1.0) else { return (centre, 0.0) };
    let winsorised = || sorted.iter().map(|value| value.clamp(low, high));
    let mean = winsorised().sum::<f64>() / sorted.len() as f64;
    let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();
    (centre, student.inverse_cdf(0.5 + CONFIDENCE / 2.0) * (squares / (count * (count - 1.0))).sqrt())
}

/// Whether more timings of `candidate` would be wasted. Noise only ever adds time, so its fastest sample
/// speaks for it.
pub fn is_clear_loser(candidate: &[f64], leader: &[f64]) -> bool {
    let Some(fastest) = candidate.iter().copied().min_by(f64::total_cmp) else { return false };
    let uncertainty = DRIFT + LONE_SAMPLE_ERROR / (candidate.len() as f64).powi(2);
    fastest > summarise(leader).interval_us[1] * (1.0 + uncertainty)
}
