//! The client side of each protocol, without I/O: bytes in, bytes out.

mod amqp;
mod mqtt;
mod stomp;
mod template;
#[cfg(test)]
mod tests;

use anyhow::Result;

use crate::address::{Address, Protocol};
use crate::load::Load;
use crate::stamp::Stamp;
use crate::tally::Inbox;

pub(crate) trait Client: Send {
    fn open(&mut self, out: &mut Vec<u8>);
    /// Handles every whole frame of `input`, and returns how many bytes they took.
    fn receive(&mut self, input: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Result<usize>;
    /// Returns the bytes that send the batch.
    fn publish(&mut self, batch: Batch) -> &[u8];
    fn close(&mut self, out: &mut Vec<u8>);
    fn status(&self) -> Status;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Opening,
    Ready,
    Closing,
    Closed,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Status {
    pub(crate) phase: Phase,
    /// Messages that the broker has accepted, if it was asked to say so.
    pub(crate) confirmed: Option<u64>,
    /// The most unconfirmed messages that the protocol or the broker allows.
    unconfirmed_limit: Option<u64>,
    /// The broker still had this MQTT session.
    pub(crate) resumed: bool,
}

impl Status {
    /// How many messages the broker allows after `sent`.
    pub(crate) fn room(self, sent: u64) -> u64 {
        let unconfirmed = sent.saturating_sub(self.confirmed.unwrap_or(sent));
        self.unconfirmed_limit.map_or(u64::MAX, |limit| limit.saturating_sub(unconfirmed))
    }
}

/// Consecutive messages of one publisher.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub(crate) first: Stamp,
    pub(crate) count: u64,
    pub(crate) step_ns: u64,
}

impl Batch {
    fn chunks(self, size: u64) -> impl Iterator<Item = Self> {
        (0..self.count).step_by(size as usize).map(move |offset| Self {
            first: self.first.after(offset, self.step_ns),
            count: size.min(self.count - offset),
            ..self
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Publisher(usize),
    Subscriber(usize),
    /// Subscribes to a topic of its own, to which nobody publishes.
    Device(usize),
}

/// What one connection is for.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) load: &'a Load,
    pub(crate) address: &'a Address,
    pub(crate) role: Role,
}

impl<'a> Part<'a> {
    pub(crate) fn client(self) -> Box<dyn Client + 'a> {
        match self.address.protocol {
            Protocol::Amqp => Box::new(amqp::Amqp::new(self)),
            Protocol::Mqtt => Box::new(mqtt::Mqtt::new(self)),
            Protocol::Stomp => Box::new(stomp::Stomp::new(self)),
        }
    }

    fn client_id(&self) -> String {
        match self.role {
            Role::Publisher(index) => format!("{}p{index}", self.load.name),
            Role::Subscriber(index) => format!("{}s{index}", self.load.name),
            Role::Device(index) => format!("{}s{}", self.load.name, self.load.subscribers as usize + index),
        }
    }

    /// Each publisher keeps to one priority, so that its messages stay in order.
    fn priority(&self) -> Option<u8> {
        let (Role::Publisher(index), Some(highest)) = (self.role, self.load.priority) else { return None };
        Some(highest - (index % (usize::from(highest) + 1)) as u8)
    }

    /// A subscriber's filter, in the words of its protocol.
    fn filter(&self, separator: char, any_words: &str) -> String {
        let name = &self.load.name;
        match self.role {
            Role::Device(index) => format!("{name}{separator}device{index}{separator}{any_words}"),
            _ => format!("{name}{separator}{any_words}"),
        }
    }

    /// The filters that match nothing, which the bystanders hold, or else the first subscriber.
    fn other_filters(&self, separator: char, one_word: char) -> impl Iterator<Item = String> + use<'a> {
        let Load { name, other_bindings, bystanders, .. } = self.load;
        let first = match self.role {
            Role::Subscriber(0) if *bystanders == 0 => 0,
            Role::Device(index) if index < *bystanders as usize => index as u32,
            _ => *other_bindings,
        };
        (first..*other_bindings)
            .step_by(*bystanders.max(&1) as usize)
            .map(move |n| format!("{name}{separator}other{n}{separator}{one_word}"))
    }
}
