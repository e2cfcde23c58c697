//! The database, lookups and exports, through real processes and the public API.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod durability;
mod exports;
mod formats;
mod lookup;
mod support;
mod trust;
