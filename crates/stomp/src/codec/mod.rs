//! STOMP's wire format: frames borrowed from the input, and frames appended to the output.

mod decoder;
mod frame;
#[cfg(test)]
mod tests;
mod version;
mod writer;

pub(crate) use decoder::{Decoder, FrameLimits};
pub(crate) use frame::{Command, Frame, parse_bool, parse_number};
pub(crate) use version::Version;
pub(crate) use writer::Writer;
pub use writer::written_frame_len;
