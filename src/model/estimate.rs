//! A modelled time, and where it goes.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::text;

/// What a launch can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pipe {
    CopyIn,
    CopyOut,
    /// A GPU's tensor cores too.
    Cube,
    Vector,
    Scalar,
    /// The whole chip's memory, behind L2.
    Hbm,
    /// Starting the kernel and each of its programs.
    Launch,
}

impl Pipe {
    pub const ALL: [Self; 7] =
        [Self::CopyIn, Self::CopyOut, Self::Cube, Self::Vector, Self::Scalar, Self::Hbm, Self::Launch];
}

impl fmt::Display for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["copy in", "copy out", "cube", "vector", "scalar", "HBM", "launch"][*self as usize])
    }
}

/// Microseconds in all; indexed by a [`Pipe`], those that it is busy on the busiest core. Pipes overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub time_us: f64,
    busy_us: [f64; Pipe::ALL.len()],
}

impl Estimate {
    /// The busiest pipe.
    pub fn bound(&self) -> Pipe {
        Pipe::ALL.into_iter().max_by(|a, b| self[*a].total_cmp(&self[*b])).unwrap_or(Pipe::Launch)
    }

    /// The pipes that do any work.
    pub fn pipes(&self) -> impl Iterator<Item = (Pipe, f64)> {
        Pipe::ALL.into_iter().zip(self.busy_us).filter(|(_, us)| *us > 0.0)
    }

    /// Adds a stage that runs after these.
    pub fn append(&mut self, next: &Self) {
        self.time_us += next.time_us;
        Pipe::ALL.into_iter().for_each(|pipe| self[pipe] += next[pipe]);
    }
}

impl Index<Pipe> for Estimate {
    type Output = f64;

    fn index(&self, pipe: Pipe) -> &f64 {
        &self.busy_us[pipe as usize]
    }
}

impl IndexMut<Pipe> for Estimate {
    fn index_mut(&mut self, pipe: Pipe) -> &mut f64 {
        &mut self.busy_us[pipe as usize]
    }
}

/// `25.9 us, bound by cube (copy in 12.0 us, cube 21.3 us, ...)`.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pipes: Vec<_> = self.pipes().map(|(pipe, us)| format!("{pipe} {}", text::time(us))).collect();
        write!(f, "{}, bound by {} ({})", text::time(self.time_us), self.bound(), pipes.join(", "))
    }
}

/// `{"time_us": 25.9, "bound": "cube", "pipes_us": {"copy_in": 12.0, ...}}`.
impl Serialize for Estimate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Pipes<'a>(&'a Estimate);
        impl Serialize for Pipes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.pipes())
            }
        }
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("time_us", &self.time_us)?;
        map.serialize_entry("bound", &self.bound())?;
        map.serialize_entry("pipes_us", &Pipes(self))?;
        map.end()
    }
}

/// The time of two overlapped activities: the longer, and up to 9% more when they are equal and so keep
/// stalling each other.
pub fn overlapped(a: f64, b: f64) -> f64 {
    let eighth = |x: f64| ((x * x) * (x * x)) * ((x * x) * (x * x));
    (eighth(a) + eighth(b)).sqrt().sqrt().sqrt()
}
