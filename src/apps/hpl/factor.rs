//! The LU factorisation: the schedule's products, around the inversion of each diagonal block.

use std::time::Duration;

use super::HplError;
use super::inverter::Inverter;
use super::local::HEADROOM;
use super::rank::Rank;
use crate::device::Dtype;

/// L is stored times [`HEADROOM`], so this subtracts its product with anything.
pub(super) const MINUS_LOWER: f64 = -1.0 / HEADROOM;

/// What the host keeps of the factors, which stay on the device.
pub(super) struct Factors {
    /// For each diagonal block of this rank's, what scales its two inverses back.
    pub scales: Vec<[f64; 2]>,
    /// For each local row, what undoes the rounding of its entry on the diagonal of U's inverse. With a dominant
    /// diagonal that is most of the factors' error, so putting it right saves an iteration.
    pub roundings: Vec<f64>,
    /// The host's time on diagonal blocks.
    pub inverting: Duration,
}

/// `progress` is told the share of the arithmetic that is done.
pub(super) fn factor(
    rank: &mut Rank,
    inverter: &mut dyn Inverter,
    mut progress: impl FnMut(f64),
) -> Result<Factors, HplError> {
    let (layout, mut all_scales) = (rank.layout, Vec::new());
    for k in 0..layout.blocks {
        let [behind_host, behind_broadcasts] = layout.trailing_updates(k, inverter.place());
        let own = layout.diagonal(k).map(|(row, column)| layout.block(row, column));
        let own = own.map(|at| rank.blocks(rank.matrix, at..at + 1)).transpose()?;
        rank.multiply(layout.diagonal_update(k), MINUS_LOWER);
        inverter.start(rank, k, own)?;
        for product in layout.panel_updates(k).into_iter().chain([behind_host]) {
            rank.multiply(product, MINUS_LOWER);
        }
        let scales = inverter.finish(rank, k)?;
        if let Some(block) = own {
            let inverses = rank.blocks(rank.panels, layout.inverses()..layout.inverses() + 2)?;
            rank.queue.copy(block.viewed_as(Dtype::Fp16)?, inverses)?;
        }

        let [lower, upper] = layout.panel_solves(k);
        rank.multiply(lower, HEADROOM * scales[1]);
        rank.multiply(upper, scales[0]);
        all_scales.push(scales);

        let [lower, upper] = layout.broadcasts(k).map(|blocks| rank.blocks(rank.panels, blocks));
        let across = rank.start_broadcast(&rank.row.clone(), layout.columns.owner(k), lower?)?;
        let down = rank.start_broadcast(&rank.column.clone(), layout.rows.owner(k), upper?)?;
        rank.multiply(behind_broadcasts, MINUS_LOWER);
        rank.wait(across)?;
        rank.wait(down)?;
        progress(1.0 - (1.0 - (k + 1) as f64 / layout.blocks as f64).powi(3));
    }
    Ok(Factors { scales: all_scales, roundings: inverter.roundings(rank)?, inverting: inverter.host_time() })
}
