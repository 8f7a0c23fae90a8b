//! The CrossMQ daemon: its configuration, and the wiring of store, broker, adapters and listeners.

mod access;
pub mod cli;
pub mod config;
mod daemon;
mod keys;
mod listen;
mod management;
mod monitor;
mod process;
mod threads;

pub use config::Config;
pub use daemon::Daemon;
