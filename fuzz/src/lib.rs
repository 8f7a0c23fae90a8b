//! What the fuzz targets share: choices read from the input, a bound on memory, and a broker with clients.

mod choices;
mod client;
mod link;
mod log;
mod script;
mod world;

use peak_alloc::PeakAlloc;

pub use choices::Choices;
pub use script::play;
pub use world::World;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// Runs `job`, and fails if the heap ever grew by more than `limit_bytes`.
pub fn within_memory(limit_bytes: usize, job: impl FnOnce()) {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    job();
    let taken = HEAP.peak_usage().saturating_sub(before);
    assert!(taken <= limit_bytes, "took {taken} bytes of memory, and may take {limit_bytes}");
}

/// Runs a parser, whose memory must follow the length of its input and not the lengths claimed in it.
pub fn parse(input: &[u8], job: impl FnOnce(Choices<'_>)) {
    within_memory((64 << 10) + 256 * input.len(), || job(Choices::new(input)));
}
