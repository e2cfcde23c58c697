//! What is asked for, checked against the matrix's shape.

use super::LrsvdError;
use super::kernels::{MAX_LANCZOS_LOOPS, Padded};
use crate::apps::matrix::resident::{MemoryLimit, split_bytes};

/// The `lanczos` kernel holds whole rows of the projected matrix.
pub(super) const MAX_WIDTH: usize = 4096;
/// Of the largest singular value: what FP32's rounding hides.
pub(super) const RESOLUTION: f64 = 1e-6;
/// Where the search for a tolerance's rank begins: one panel.
const INITIAL_RANK: usize = 64;
/// Halko, Martinsson and Tropp's.
const MIN_OVERSAMPLING: usize = 10;

/// Which singular values to find.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Keep {
    /// This many of the largest.
    Rank(usize),
    /// Those above this share of the largest, which then bounds the relative error in the 2-norm.
    Above(f64),
}

/// How to decompose. By default it iterates until the values are as good as a full SVD's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Vectors beyond the rank. By default half as many again, and more if convergence is slow.
    pub oversample: Option<usize>,
    /// Exactly this many power iterations, with no check of the accuracy.
    pub iterations: Option<usize>,
    /// The relative error allowed in each value, beyond a millionth of the largest.
    pub accuracy: f64,
    /// How often a vector is projected off the earlier ones, 1 to 4. If that proves too few, more follow.
    pub n_loop: usize,
    pub seed: u64,
    /// Leave U and V on the device.
    pub values_only: bool,
    /// Decompose this many times, and report the run of the median time.
    pub repeat: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            oversample: None,
            iterations: None,
            accuracy: 1e-5,
            n_loop: 2,
            seed: 0,
            values_only: false,
            repeat: 1,
        }
    }
}

pub(crate) struct Request<'a> {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) keep: Keep,
    pub(super) options: &'a Options,
}

impl<'a> Request<'a> {
    pub fn new(rows: usize, columns: usize, keep: Keep, options: &'a Options) -> Result<Self, LrsvdError> {
        let request = Self { rows, columns, keep, options };
        let (full, extra) = (request.full(), options.oversample.unwrap_or(0));
        let problem = match keep {
            _ if full == 0 => format!("the matrix is empty: {rows} x {columns}"),
            Keep::Rank(rank) if !(1..=full).contains(&rank) => {
                format!("the rank is {rank}, and that of a {rows} x {columns} matrix runs from 1 to {full}")
            }
            Keep::Rank(rank) if rank.saturating_add(extra).min(full) > MAX_WIDTH => {
                format!("the rank and its oversampling may come to at most {MAX_WIDTH}; lower them")
            }
            Keep::Above(share) if !(RESOLUTION..1.0).contains(&share) => {
                format!(
                    "the tolerance is {share:e}; it must be below 1 and, in FP32, at least {RESOLUTION:e}"
                )
            }
            _ if !(RESOLUTION..1.0).contains(&options.accuracy) => {
                format!(
                    "the accuracy is {:e}; it must be below 1 and, in FP32, at least {RESOLUTION:e}",
                    options.accuracy
                )
            }
            _ if !(1..=MAX_LANCZOS_LOOPS).contains(&options.n_loop) => {
                format!("n_loop is {}, and runs from 1 to {MAX_LANCZOS_LOOPS}", options.n_loop)
            }
            _ if options.repeat == 0 => "repeat is 0, and the least is 1".to_owned(),
            _ => return Ok(request),
        };
        Err(LrsvdError::Request(problem))
    }

    /// Refuses a matrix whose first subspace would not fit.
    pub fn check(&self, room: &MemoryLimit) -> Result<(), LrsvdError> {
        Ok(room.check(self.bytes(self.first_width()))?)
    }

    /// How many singular values the matrix has.
    pub(super) fn full(&self) -> usize {
        self.rows.min(self.columns)
    }

    pub(super) fn first_width(&self) -> usize {
        match self.keep {
            Keep::Rank(rank) => self.width_for(rank),
            Keep::Above(_) => INITIAL_RANK.min(self.full()),
        }
    }

    pub(super) fn width_for(&self, rank: usize) -> usize {
        // The rest of a panel costs nothing.
        let usual = || Padded::height(rank + MIN_OVERSAMPLING.max(rank / 2));
        let width = self.options.oversample.map_or_else(usual, |extra| rank.saturating_add(extra));
        width.min(self.full()).min(MAX_WIDTH)
    }

    /// The next subspace to try after one of `width`, if a wider one is possible.
    pub(super) fn wider(&self, width: usize, room: &MemoryLimit) -> Option<usize> {
        let next = (2 * width).min(self.full()).min(MAX_WIDTH);
        (next > width && room.check(self.bytes(next)).is_ok()).then_some(next)
    }

    /// The matrix, five bases, the small matrices and the kernels' workspaces.
    fn bytes(&self, width: usize) -> f64 {
        let (rows, columns, height) = (self.rows, self.columns, Padded::height(width));
        let longest = rows.max(columns);
        let bases: f64 = [rows, rows, columns, columns, longest].iter().map(|side| *side as f64 + 64.0).sum();
        // Each `gram_schmidt` has up to 33 blocks of 64 by 64 for each panel.
        let small = 5.0 * height as f64 + 3.0 * 33.0 * 64.0;
        let parts = split_bytes(rows, columns).max(split_bytes(width, longest)) + split_bytes(width, longest);
        4.0 * (rows as f64 * columns as f64 + height as f64 * (bases + small)) + parts
    }
}
