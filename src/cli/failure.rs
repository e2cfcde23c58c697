//! How a command ends badly.

use std::time::Duration;

use crate::blame::Blame;
use crate::runtime::ranks::Job;

/// A launcher ends the job when a rank fails. Most failures befall every rank, so the others give rank 0 this long
/// to say it once.
const RANK_ZEROS_TURN: Duration = Duration::from_secs(2);

pub struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// The work failed, or a check did not hold.
    pub fn failed(message: impl ToString) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    pub fn bad_input(message: impl ToString) -> Self {
        Self { message: message.to_string(), status: 2 }
    }

    /// For the exit status of a program that we ran.
    pub fn with_status(message: String, status: u8) -> Self {
        Self { message, status }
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

impl<E: Blame> From<E> for Failure {
    fn from(error: E) -> Self {
        if error.is_bad_input() { Self::bad_input(error) } else { Self::failed(error) }
    }
}
