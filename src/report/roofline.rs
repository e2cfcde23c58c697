//! Throughput against operational intensity, under a chip's nominal peaks.

use std::collections::BTreeMap;

use super::entry::{Entry, Rates};
use super::{figure, style};
use crate::chart::{Axis, Chart, Dash, Point, Series};
use crate::db::Evidence;
use crate::device::{Device, Family};

/// Every chart spans at least these intensities: from `axpy` to a large product.
const DEFAULT_SPAN: [f64; 2] = [0.1, 2000.0];
/// Past this many points, shapes run together, so each evidence gets charts of its own.
const CROWD: usize = 200;

type Points<'a> = Vec<(&'a Entry<'a>, Rates)>;

pub fn charts(chip: &Device, entries: &[&Entry]) -> Vec<Chart> {
    let computing = entries.iter().filter_map(|entry| Some((*entry, entry.rates?)));
    let points: Points = computing.filter(|(_, rates)| rates.tflops > 0.0).collect();
    let widen = |[low, high]: [f64; 2], (_, rates): &(_, Rates)| {
        [low.min(rates.intensity), high.max(rates.intensity)]
    };
    let span = points.iter().fold(DEFAULT_SPAN, widen);
    let groups = if points.len() > CROWD {
        let (measured, modelled) = points.into_iter().partition(|(entry, _)| entry.is(Evidence::Measured));
        [panels(measured), panels(modelled)].concat()
    } else {
        panels(points)
    };
    let count = groups.len();
    let chart = |(kernels, number): (Vec<Points>, usize)| {
        let part = if count > 1 { format!(", {number} of {count}") } else { String::new() };
        let title = format!("Roofline of the {}{part}", chip.name);
        let chart = Chart::new(title, Axis::log("Operational intensity (FLOP/byte)"), Axis::log("TFLOP/s"));
        let series = kernels.iter().enumerate().flat_map(|(colour, points)| series(points, colour));
        series.chain(roofs(chip, span)).fold(chart, Chart::with)
    };
    groups.into_iter().chain((count == 0).then(Vec::new)).zip(1..).map(chart).collect()
}

/// Each kernel's points. More kernels than there are colours get more panels, those of like intensity together.
fn panels(points: Points) -> Vec<Vec<Points>> {
    let mut kernels = BTreeMap::<&str, Points>::new();
    points.into_iter().for_each(|point| kernels.entry(&point.0.key.kernel).or_default().push(point));
    let mut kernels: Vec<Points> = kernels.into_values().collect();
    let highest = |points: &Points| points.iter().map(|(_, rates)| rates.intensity).fold(0.0, f64::max);
    kernels.sort_by(|a, b| highest(b).total_cmp(&highest(a)));
    let count = kernels.len().div_ceil(Series::GREY).max(1);
    kernels.chunks(kernels.len().div_ceil(count).max(1)).map(<[_]>::to_vec).collect()
}

fn series(points: &Points, colour: usize) -> [Series; 2] {
    [Evidence::Modelled, Evidence::Measured].map(|evidence| {
        let own = points.iter().filter(|(entry, _)| entry.is(evidence)).map(|(entry, rates)| {
            let tip = format!("{}\n{} TFLOP/s, {evidence}", entry.title(), figure(rates.tflops));
            Point::at(rates.intensity, rates.tflops).tip(tip)
        });
        Series::new(format!("{}, {evidence}", points[0].0.key.kernel), colour, own).marker(style(evidence).0)
    })
}

fn roofs(chip: &Device, [low, high]: [f64; 2]) -> [Series; 2] {
    let slope = f64::from(chip.memory_gb_per_s) / 1e3;
    let roof = |name: &str, peak: f64, from: f64| {
        let corners =
            [from, peak / slope, high.max(2.0 * peak / slope)].map(|x| Point::at(x, peak.min(slope * x)));
        Series::new(name, Series::GREY, corners)
    };
    let (matrix, vector) = (chip.fp16_tflops(), vector_tflops(chip));
    [
        roof("Memory and FP16 matrix roof", matrix, low.min(matrix / slope)).line(Dash::Solid),
        roof("FP32 vector roof", vector, vector / slope).line(Dash::Dotted),
    ]
}

/// A fused multiply-add in each FP32 lane: 256 bytes' worth on a vector core, NVIDIA's data sheets otherwise.
pub fn vector_tflops(chip: &Device) -> f64 {
    let lanes = if matches!(chip.family, Family::Cuda(86..)) { 128.0 } else { 64.0 };
    2.0 * lanes * f64::from(chip.vector_cores) * f64::from(chip.clock_mhz) / 1e6
}
