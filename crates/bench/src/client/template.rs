//! A message encoded once, whose copies are patched in place for each send.

use super::{Batch, Part, Role};
use crate::load::Route;
use crate::stamp::Stamp;

#[derive(Default)]
pub(super) struct Template {
    pub(super) bytes: Vec<u8>,
    /// As many copies of `bytes` as the largest batch so far needed.
    copies: Vec<u8>,
    stamp_at: usize,
    /// Where the topic's number ends.
    topic_end: usize,
    topic_digits: usize,
    topic: u32,
    /// How many topics there are, when they rotate.
    rotation: Option<u32>,
}

impl Template {
    /// Starts an empty template. Publishers that rotate begin at evenly spaced topics.
    pub(super) fn new(part: &Part) -> Self {
        let (Role::Publisher(index) | Role::Subscriber(index) | Role::Device(index)) = part.role;
        let publishers = part.load.publishers.max(1);
        let topics = part.load.topics.unwrap_or(publishers);
        Self {
            topic_digits: (topics - 1).to_string().len(),
            topic: (index as u64 * u64::from(topics) / u64::from(publishers)) as u32,
            rotation: part.load.topics.filter(|_| part.load.route == Route::Topic),
            ..Self::default()
        }
    }

    /// The first topic, which ends in a number of fixed width.
    pub(super) fn topic(&self, name: &str, separator: char) -> String {
        format!("{name}{separator}{:0width$}", self.topic, width = self.topic_digits)
    }

    /// Notes that the topic ends `back` bytes before the end of what is written so far.
    pub(super) fn mark_topic_end(&mut self, back: usize) {
        self.topic_end = self.bytes.len() - back;
    }

    /// Notes that the body starts `ahead` bytes after what is written so far.
    pub(super) fn mark_body(&mut self, ahead: usize) {
        self.stamp_at = self.bytes.len() + ahead;
    }

    /// Returns the batch's messages; `patch` gets each with its sequence number.
    #[inline]
    pub(super) fn fill_in(&mut self, batch: Batch, mut patch: impl FnMut(&mut [u8], u64)) -> &[u8] {
        let total = self.bytes.len() * batch.count as usize;
        while self.copies.len() < total {
            self.copies.extend_from_slice(&self.bytes);
        }
        let messages = &mut self.copies[..total];
        let mut stamp = batch.first;
        for message in messages.chunks_exact_mut(self.bytes.len()) {
            message[self.stamp_at..][..Stamp::LEN].copy_from_slice(&stamp.to_bytes());
            patch(message, stamp.sequence());
            stamp = stamp.after(1, batch.step_ns);
        }
        if let Some(topics) = self.rotation {
            for message in messages.chunks_exact_mut(self.bytes.len()) {
                write_decimal(
                    &mut message[self.topic_end - self.topic_digits..self.topic_end],
                    self.topic.into(),
                );
                self.topic = if self.topic + 1 == topics { 0 } else { self.topic + 1 };
            }
        }
        messages
    }
}

/// Fills `digits`, with leading zeros.
#[inline]
pub(super) fn write_decimal(digits: &mut [u8], mut number: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
