//! CrossMQ's MQTT 3.1, 3.1.1 and 5 adapter.
//!
//! A session is a subscription queue of the core, its filters are that queue's bindings, and whatever else
//! must outlast a connection is in the queue's notes. A [`Connection`] holds a session by a lease.
//!
//! Clause numbers are those of MQTT 5.0, unless a comment names another version.

mod adapter;
mod address;
mod alias;
mod codec;
mod connection;
mod failure;
mod filter;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod groups;
mod incoming;
mod leases;
mod notes;
mod offline;
mod outgoing;
mod oversight;
mod properties;
mod session_id;
mod settings;
#[cfg(test)]
mod tests;
mod topic;
mod will;

pub use adapter::Mqtt;
pub use connection::Connection;
pub use oversight::SessionState;
pub use settings::Settings;
