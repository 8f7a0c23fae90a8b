//! CrossMQ's embedded storage: one checksummed log with group commit. See `docs/storage.md`.

mod checkpoint;
mod compaction;
mod disk;
mod engine;
mod error;
mod folder;
mod format;
mod index;
mod inspect;
mod log;
mod read;
mod recovery;
mod reserve;
#[cfg(test)]
mod simulation;
mod stats;
mod store;
mod volume;

pub use engine::Options;
pub use error::Error;
pub use inspect::{Report, backup, check, salvage};
pub use stats::Stats;
pub use store::Store;
