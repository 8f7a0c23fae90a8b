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
mod segments;
#[cfg(any(test, feature = "fuzzing"))]
mod simulation;
mod stats;
mod store;
mod volume;

pub use engine::Options;
pub use error::Error;
pub use inspect::{Report, backup, check, salvage};
#[cfg(feature = "fuzzing")]
pub use simulation::sample as fuzzing;
pub use stats::Stats;
pub use store::Store;
