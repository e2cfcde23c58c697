//! Points as the surrogate sees them: coordinates in which like configurations lie close together.
//!
//! A parameter is judged by its domain, never by its name. Each coordinate has a usual weight, from which
//! the trials then move it. These were chosen on recorded GPU spaces, as `docs/search.md` tells.

use crate::space::{Param, Space, Value};

/// Two settings of a switch or of a list of words.
const CHOICE_WEIGHT: f64 = 0.1;
/// Any two different numbers, and the two ends, of a domain of four. A denser domain is taken to be smoother:
/// the first is less there, and the second more.
const DIFFERENT_WEIGHT: f64 = 0.05;
const MAGNITUDE_WEIGHT: f64 = 0.05;
/// Hardware treats powers of two, and their larger multiples, unlike the numbers beside them.
const POWER_OF_TWO_WEIGHT: f64 = 0.175;
const ALIGNMENT_WEIGHT: f64 = 0.06;
/// From the cost model's fastest point to one that it thinks hopeless.
const PROMISE_WEIGHT: f64 = 0.5;
/// The weights above are for this many free parameters. With more, each matters less.
const DEFAULT_PARAMS: f64 = 7.0;

/// A point's coordinates.
pub type Site = Vec<f32>;

struct Feature {
    axis: usize,
    by_value: Vec<f32>,
    weight: f64,
}

pub struct Features {
    list: Vec<Feature>,
    has_promise: bool,
}

impl Features {
    pub fn new(space: &Space, has_promise: bool) -> Self {
        let free = || space.params().iter().enumerate().filter(|(_, param)| param.values.len() > 1);
        let share = (DEFAULT_PARAMS / free().count().max(1) as f64).sqrt();
        let of_param = |(axis, param)| {
            let feature = move |(by_value, weight)| Feature { axis, by_value, weight: share * weight };
            coordinates(param).into_iter().map(feature)
        };
        Self { list: free().flat_map(of_param).collect(), has_promise }
    }

    /// By parameter.
    pub fn usual_weights(&self) -> Vec<Vec<f64>> {
        let params = self.list.chunk_by(|a, b| a.axis == b.axis);
        let weights = params.map(|features| features.iter().map(|feature| feature.weight).collect());
        weights.chain(self.has_promise.then(|| vec![PROMISE_WEIGHT])).collect()
    }

    /// `promise` is the point's modelled speed, as a share of the model's best.
    pub fn site(&self, point: &[u32], promise: f64) -> Site {
        let own = self.list.iter().map(|feature| feature.by_value[point[feature.axis] as usize]);
        own.chain(self.has_promise.then_some(promise as f32)).collect()
    }
}

/// Each coordinate of a parameter, by value, with its usual weight.
fn coordinates(param: &Param) -> Vec<(Vec<f32>, f64)> {
    let count = param.values.len();
    // Whole steps apart, and so all equally far: `gap` stops growing at one.
    let identity: Vec<f32> = (0..count).map(|index| index as f32).collect();
    if count == 2 || !param.is_ordered() {
        return vec![(identity, CHOICE_WEIGHT)];
    }
    let density = (count as f64 / 4.0).sqrt();
    let numbers: Vec<f64> = param.values.iter().filter_map(Value::as_f64).collect();
    let magnitude =
        |(index, number): (usize, &f64)| if numbers[0] > 0.0 { number.ln() } else { index as f64 };
    let mut scaled = vec![(numbers.iter().enumerate().map(magnitude).collect(), MAGNITUDE_WEIGHT * density)];
    if let Some(sizes) = uneven_sizes(param) {
        scaled.push((
            sizes.iter().map(|size| f64::from(size.is_power_of_two())).collect(),
            POWER_OF_TWO_WEIGHT,
        ));
        scaled.push((sizes.iter().map(|size| f64::from(size.trailing_zeros())).collect(), ALIGNMENT_WEIGHT));
    }
    let scaled = scaled.into_iter().filter_map(|(values, weight)| Some((zero_to_one(values)?, weight)));
    scaled.chain([(identity, DIFFERENT_WEIGHT / density)]).collect()
}

/// The values of a domain of sizes, if some are no powers of two. A few small counts are no sizes.
fn uneven_sizes(param: &Param) -> Option<Vec<u64>> {
    let size = |value: &Value| u64::try_from(value.as_int()?).ok().filter(|size| *size > 0);
    let sizes: Vec<u64> = param.values.iter().map(size).collect::<Option<_>>()?;
    (sizes.len() > 4 && !sizes.iter().all(|size| size.is_power_of_two())).then_some(sizes)
}

/// How many of a point's sizes are no powers of two.
pub fn unevenness(space: &Space, point: &[u32]) -> usize {
    let is_uneven = |(param, index): &(&Param, &u32)| {
        uneven_sizes(param).is_some_and(|sizes| !sizes[**index as usize].is_power_of_two())
    };
    space.params().iter().zip(point).filter(is_uneven).count()
}

fn zero_to_one(values: Vec<f64>) -> Option<Vec<f32>> {
    let (low, high) = (values.iter().copied().reduce(f64::min)?, values.iter().copied().reduce(f64::max)?);
    (high > low).then(|| values.iter().map(|value| ((value - low) / (high - low)) as f32).collect())
}

/// How far apart two values of one coordinate are: half rough and half smooth, and at most one.
#[inline]
pub fn gap(a: f32, b: f32) -> f32 {
    let apart = (a - b).abs();
    let apart = if apart < 1.0 { apart } else { 1.0 };
    0.5 * apart * (1.0 + apart)
}

/// The correlation of two points at a weighted sum of gaps: a rational stand-in for `exp(-distance)`, which is
/// a valid covariance too and takes no call.
#[inline]
pub fn likeness(distance: f32) -> f32 {
    let root = 1.0 / (1.0 + distance / 8.0);
    let fourth = (root * root) * (root * root);
    fourth * fourth
}

/// The derivative of [`likeness`].
#[inline]
pub fn likeness_slope(distance: f32) -> f32 {
    -likeness(distance) / (1.0 + distance / 8.0)
}
