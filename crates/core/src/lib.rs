//! CrossMQ's message model, exchanges and queues. It knows no socket and no wire format.
//!
//! An adapter logs in through the [`Broker`] and does everything else through its [`Client`]. Locks are
//! taken in one order: a vhost's topology, the journal, a queue.

mod access;
mod broker;
mod client;
mod counters;
mod definition;
mod error;
mod exchange;
mod heartbeat;
pub mod inspect;
mod loopback;
mod message;
mod node;
mod numbered;
mod on_demand;
mod policy;
mod queue;
mod recovery;
pub mod session;
mod settings;
mod status;
pub mod storage;
mod time;
mod timers;
mod traffic;
mod vhost;
mod wakes;

#[cfg(feature = "fuzzing")]
pub use self::access::fuzzing;
pub use access::{
    Account, Authenticator, Credentials, Declared, EVERY_VHOST, GUEST, Grant, HashAlgorithm, Login,
    LoginRequest, Origin, PasswordHash, Permissions, Quota, Right, Synced, TopicPermissions, User,
};
pub use broker::{Broker, DEFAULT_VHOST};
pub use client::{
    BindTarget, ChannelId, Client, ClientInfo, ConsumeOptions, ConsumerId, Delivery, DeliveryTag, Event,
    Outcome, Retained, Scope, Selection, SubscriptionOptions, Transaction, Verdict,
};
pub use client::{ChannelDetails, ConnectionDetails, Departure};
pub use counters::Counter;
pub use definition::{BindingOptions, ExchangeOptions, QueueOptions};
pub use error::{Error, Resource};
pub use exchange::{Pattern, SYSTEM_EXCHANGE, TOPIC_EXCHANGE};
pub use heartbeat::Heartbeat;
pub use loopback::Loopback;
pub use message::{
    Array, ArrayBuf, Draft, Message, Properties, PropertiesBuf, Property, Protocol, Qos, TOPIC_REPLY_PREFIX,
    Table, TableBuf, Value, text,
};
pub use node::{MemoryLevel, Pressure};
pub use on_demand::OnDemand;
pub use policy::{Governance, Policy, PolicyKind, PolicyOptions};
pub use queue::{AckMode, QueueCounts, QueueHandle};
pub use settings::{Limits, Settings};
pub use status::Census;
pub use time::Timestamp;
pub use traffic::Traffic;
pub use vhost::{Explanation, Tap, random_name};
pub use wakes::Wakes;
