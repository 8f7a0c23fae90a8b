//! The mapping between STOMP's headers and the core's message.

mod correlation;
mod field;
mod inbound;
mod outbound;
mod reply;
#[cfg(test)]
mod tests;

pub(crate) use inbound::read_send;
pub(crate) use outbound::write_properties;
