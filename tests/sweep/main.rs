//! The sweep as its users meet it: through the binary, the real Ascend compiler and the simulator.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod compiler;
mod devices;
mod energy;
mod limits;
mod modelled;
mod numerics;
mod on_chip;
mod setup;
mod shards;
mod simulated;
mod toolchains;
mod workload;
