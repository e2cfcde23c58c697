//! A comparison as CSV, and as a plot.

use super::compare::METHODS;
use super::{Comparison, Method, Trial};
use crate::chart::{Axis, Chart, Dash, Marker, Point, Series, sheet};
use crate::db::Evidence;

impl Trial {
    /// Whose arithmetic the error is of.
    pub(crate) fn error_source(&self) -> &str {
        if self.evidence == Evidence::Measured { "measured" } else { &self.ran_on }
    }
}

impl Comparison {
    /// A row for each size and method. `evidence` is of the time, and `error_from` says whose arithmetic erred.
    pub fn to_csv(&self) -> String {
        let header = "version,device,size,method,error,error_from,time_us,tflops,evidence\n".to_owned();
        let figure = |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.3}"));
        self.trials.iter().fold(header, |text, trial| {
            let Trial { n, method, error, evidence, .. } = trial;
            let (source, time, speed) = (trial.error_source(), figure(trial.time_us), figure(trial.tflops));
            let device = self.device.replace([',', '"'], " ");
            text + &format!("1,{device},{n},{method},{error:.3e},{source},{time},{speed},{evidence}\n")
        })
    }

    /// Two charts in a standalone file: error against size, and throughput against size.
    pub fn to_svg(&self) -> String {
        let errors = Chart::new("Error against FP64", Axis::log("Size"), Axis::log("Relative error"));
        let speeds = Chart::new(
            format!("Throughput on the {}", self.device),
            Axis::log("Size"),
            Axis::linear("TFLOP/s"),
        );
        sheet(&[
            self.draw(errors, |trial| (Some(trial.error), trial.error_source().to_owned())),
            self.draw(speeds, |trial| (trial.tflops, trial.evidence.to_string())),
        ])
    }

    /// `read` gives a trial's figure, and where that is from.
    fn draw(&self, chart: Chart, read: impl Fn(&Trial) -> (Option<f64>, String)) -> Chart {
        let Some(first) = self.trials.first() else { return chart };
        let (dash, marker) = match first.evidence {
            Evidence::Measured => (Dash::Solid, Marker::Disc),
            Evidence::Modelled => (Dash::Dashed, Marker::Diamond),
        };
        METHODS.into_iter().enumerate().fold(chart, |chart, (colour, method)| {
            let name = match method {
                Method::Fp16 => "FP16",
                Method::Fp32 => "FP32",
                Method::Split => "Split mantissas",
                Method::Fp64 => "FP64",
            };
            let own = self.trials.iter().filter(|trial| trial.method == method);
            let points = own.filter_map(|trial| Some(Point::at(trial.n as f64, read(trial).0?)));
            chart.with(
                Series::new(format!("{name} ({})", read(first).1), colour, points).line(dash).marker(marker),
            )
        })
    }
}
