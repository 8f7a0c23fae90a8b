//! What the management API asks of this adapter.

mod sessions;
mod topics;

pub use self::sessions::SessionState;
