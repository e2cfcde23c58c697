//! PQSim: state-vector simulation of quantum circuits.
//!
//! A [`Circuit`] becomes a [`Plan`] for a chip, which runs to a [`State`]:
//!
//! ```no_run
//! use ascend_tune::Workbench;
//! use ascend_tune::pqsim::{Circuit, Options, Pauli, Plan};
//!
//! let circuit = Circuit::ghz(12)?;
//! let mut bench = Workbench::open("910b", None, None)?;
//! let mut state = Plan::new(&bench, &circuit, &Options::default())?.run(&mut bench, |_| ())?;
//! println!("{}", state.expectation(&Pauli::parse("Z0 Z11", 12)?)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod circuit;
mod dynamic;
mod error;
mod exchange;
mod execute;
mod gates;
mod generate;
mod pauli;
mod plan;
mod qasm;
mod sample;
mod schedule;
mod split;
mod state;
mod tables;
mod tuning;
mod unitary;

pub use circuit::Circuit;
pub use error::PqsimError;
pub use pauli::Pauli;
pub use plan::{Options, PassTime, Plan, Report};
pub(crate) use plan::{check_memory, project};
pub(crate) use sample::MAX_SHOTS;
pub use state::State;
