//! CrossMQ's listeners, and the one driver that does every protocol's reading, writing and waiting.

mod buffer;
mod connection;
mod gather;
mod input;
mod listener;
mod output;
mod roster;
#[cfg(test)]
mod tests;
mod timer;
mod wire;

pub use listener::{bind, serve};
pub use roster::Roster;
pub use timer::Timer;
