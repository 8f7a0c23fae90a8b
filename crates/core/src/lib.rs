//! CrossMQ's message model, exchanges and queues.

mod message;
pub mod session;
pub mod storage;
mod time;

pub use message::{
    Array, ArrayBuf, Draft, Message, Properties, PropertiesBuf, Property, Protocol, Qos, TOPIC_REPLY_PREFIX,
    Table, TableBuf, Value, text,
};
pub use time::Timestamp;
