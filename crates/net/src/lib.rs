//! CrossMQ's listeners, and the one driver that does every protocol's reading, writing and waiting.

mod buffer;
mod connection;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gather;
mod input;
mod listener;
mod origin;
mod output;
mod proxy;
mod read_ahead;
mod roster;
#[cfg(test)]
mod tests;
mod timer;
mod tls;
mod transport;
mod websocket;
mod wire;

pub use listener::{Port, bind};
pub use origin::Origin;
pub use roster::Roster;
pub use timer::Timer;
pub use tls::{Certificates, ClientCertificates, NameField, Tls, TlsSettings};
pub use transport::{Stream, Transport};
pub use websocket::Framing;
