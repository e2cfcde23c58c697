//! The sweep as its users meet it: through the binary, the real Ascend compiler and Triton's interpreter.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod compiler;
mod devices;
mod energy;
mod modelled;
mod numerics;
mod on_chip;
mod setup;
mod shards;
mod toolchains;
mod workload;
