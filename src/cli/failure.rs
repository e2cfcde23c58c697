//! How a command ends badly.

use std::time::Duration;

use crate::error_class::ErrorClass;
use crate::runtime::ranks::Job;

/// A launcher ends the job when a rank fails. Most failures befall every rank, so the others give rank 0 this long
/// to say it once.
const RANK_ZEROS_TURN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Failed,
    BadInput,
    NoWinner,
}

#[derive(serde::Serialize)]
#[serde(tag = "event", rename = "error")]
pub struct Failure {
    kind: Kind,
    message: String,
    status: u8,
}

impl Failure {
    /// The work failed, or a check did not hold.
    pub fn failed(message: impl ToString) -> Self {
        Self { kind: Kind::Failed, message: message.to_string(), status: 1 }
    }

    pub fn no_winner(message: String) -> Self {
        Self { kind: Kind::NoWinner, message, status: 1 }
    }

    pub fn bad_input(message: impl ToString) -> Self {
        Self { kind: Kind::BadInput, message: message.to_string(), status: 2 }
    }

    /// For the exit status of a program that we ran.
    pub fn with_status(message: String, status: u8) -> Self {
        Self { kind: Kind::Failed, message, status }
    }

    pub fn report(self) -> u8 {
        match Job::current() {
            Job { rank: 0, .. } => say!("error: {}", self.message),
            Job { rank, size, .. } => {
                std::thread::sleep(RANK_ZEROS_TURN);
                say!("error: rank {rank} of {size}: {}", self.message);
            }
        }
        self.status
    }
}

impl<E: ErrorClass> From<E> for Failure {
    fn from(error: E) -> Self {
        if error.is_bad_input() { Self::bad_input(error) } else { Self::failed(error) }
    }
}
