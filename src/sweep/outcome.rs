//! From a worker's answer to a trial's outcome.

use crate::db::Outcome;
use crate::runtime::{Fault, RuntimeError};
pub use crate::tune::misfit;

/// What a fault makes of a trial, unless it ends the sweep.
pub fn outcome_of(fault: Fault) -> Result<Outcome, RuntimeError> {
    match fault {
        Fault::Raised(reason) => Ok(Outcome::Error { reason }),
        Fault::Wrong(reason) => Ok(Outcome::Wrong { reason }),
        Fault::Hung(limit) => Ok(Outcome::Hung { seconds: limit.as_secs() }),
        Fault::Crashed(reason) => Ok(Outcome::Crashed { reason }),
        Fault::Fatal(error) => Err(error),
    }
}
