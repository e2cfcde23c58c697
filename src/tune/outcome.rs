//! What a trial's outcome means for the tuning, and in words.

use crate::db::Outcome;
use crate::model::Fit;

impl Outcome {
    /// Its kind and its reason. None for a configuration that earned a time.
    pub(crate) fn why_dropped(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Measured { .. } | Self::Modelled { .. } => return None,
            Self::Fallback => ("fallback", Fit::Fallback.to_string()),
            &Self::Overflow { memory, needed, available } => {
                ("overflow", Fit::Overflow { memory, needed, available }.to_string())
            }
            Self::Illegal { reason } => ("illegal", reason.clone()),
            Self::Error { reason } => ("error", reason.clone()),
            Self::Wrong { reason } => ("wrong", reason.clone()),
            Self::Hung { seconds } => (
                "hung",
                format!(
                    "it gave no answer in {seconds} s (`sweep --trial-time` sets the limit, and a check gets four times that)"
                ),
            ),
            Self::Crashed { reason } => ("crashed", format!("its worker died: {reason}")),
        })
    }

    /// The compiler found that it does not fit the chip's buffers as asked.
    pub(crate) fn is_misfit(&self) -> bool {
        matches!(self, Self::Fallback | Self::Overflow { .. })
    }
}

/// None for a configuration that fits as asked.
pub fn misfit(fit: &Fit) -> Option<Outcome> {
    match *fit {
        Fit::Fits => None,
        Fit::Fallback => Some(Outcome::Fallback),
        Fit::Overflow { memory, needed, available } => Some(Outcome::Overflow { memory, needed, available }),
    }
}
