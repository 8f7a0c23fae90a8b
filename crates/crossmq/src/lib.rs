//! The CrossMQ daemon: its configuration, and the wiring of store, broker, adapters and listeners.

mod access;
pub mod cli;
pub mod config;
mod daemon;
mod listen;
mod management;
mod monitor;
mod process;

pub use config::Config;
pub use daemon::Daemon;
pub use process::run;
