//! Observables against temperature, as SVG.

use std::io::{self, Write};

use super::table::species_pairs;
use super::{Observables, Setup};
use crate::chart::{Axis, Chart, Dash, Marker, Point, Series, sheet};

const DASHES: [Dash; 3] = [Dash::Solid, Dash::Dashed, Dash::Dotted];
/// Fewer than there are pairs of a colour and a dash.
const MAX_CURVES: usize = 20;

/// A value and its error.
type Reading = (Option<f64>, Option<f64>);

pub(super) fn write(file: &mut impl Write, setup: &Setup, results: &[Observables]) -> io::Result<()> {
    let (potential, names) = (setup.potential(), setup.potential().species());
    let chart = |title: String| {
        Chart::new(
            title,
            Axis::linear(format!("Temperature ({})", potential.temperature_unit())),
            Axis::linear(""),
        )
    };
    let curve = |name: String, index: usize, read: &dyn Fn(&Observables) -> Reading| {
        let point = |row: &Observables| {
            Some(Point::at(row.temperature, read(row).0?).error(read(row).1.unwrap_or(0.0)))
        };
        let dash = DASHES[index / Series::COLOURS % DASHES.len()];
        Series::new(name, index, results.iter().filter_map(point)).line(dash).marker(Marker::Disc)
    };
    let energy = curve(String::new(), 0, &|row| (Some(row.energy), row.energy_error));
    let heat_capacity = curve(String::new(), 0, &|row| (row.heat_capacity, row.heat_capacity_error));
    let mut charts = vec![
        chart(format!("Energy per atom ({})", potential.energy_unit())).with(energy),
        chart("Heat capacity per atom (kB)".to_owned()).with(heat_capacity),
    ];
    for m in 0..potential.shells.len() {
        let size = |&(s, t): &(usize, usize)| {
            results.iter().filter_map(|row| row.warren_cowley[m][s][t]).map(f64::abs).reduce(f64::max)
        };
        let mut pairs: Vec<_> =
            species_pairs(names.len()).filter_map(|pair| Some((pair, size(&pair)?))).collect();
        let mut title = format!("Warren-Cowley parameters, shell {}", m + 1);
        if pairs.len() > MAX_CURVES {
            pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
            pairs.truncate(MAX_CURVES);
            title += &format!(": the {MAX_CURVES} largest");
        }
        let curves = pairs.into_iter().enumerate().map(|(index, ((s, t), _))| {
            curve(format!("{}-{}", names[s], names[t]), index, &|row| (row.warren_cowley[m][s][t], None))
        });
        charts.push(curves.fold(chart(title), Chart::with));
    }
    file.write_all(sheet(&charts).as_bytes())
}
