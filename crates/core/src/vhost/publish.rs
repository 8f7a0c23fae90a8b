//! Carries out a routing plan: each queue is locked once for the whole batch.

use std::sync::Arc;

use super::routing::{Arrival, Plan, Rewrite};
use super::{Publisher, Work};
use crate::definition::Key;
use crate::exchange::Exchange;
use crate::message::{Copies, Notable};
use crate::queue::{Admission, Queue};
use crate::{Counter, Draft, Message, Property};

/// What became of one message.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fate {
    pub(crate) routed: bool,
    pub(crate) stored: bool,
    pub(crate) refused: bool,
}

#[derive(Default)]
pub(crate) struct Report {
    /// In the order of the batch. An unroutable message is still there to be taken.
    pub(crate) messages: Vec<(Copies, Fate)>,
    /// Whether any message went to disk.
    pub(crate) stored: bool,
    /// Whether any stays in memory outside a queue.
    pub(crate) kept: bool,
    /// A queue in which they pile up.
    pub(crate) backlogged: Option<Arc<Queue>>,
}

impl Work<'_> {
    /// Routes the messages, and commits them together with the changes so far.
    pub(crate) fn publish(&mut self, mut messages: Vec<Message>, publisher: Publisher) -> Report {
        let topology = self.vhost.topology();
        topology.taps.iter().for_each(|tap| tap.offer(&messages));
        let mut plan = Plan::new(&topology, publisher, &messages);
        let mut report = Report { messages: Vec::with_capacity(messages.len()), ..Report::default() };
        let (mut any_persistent, mut unroutable) = (false, 0);
        for (index, mut message) in messages.drain(..).enumerate() {
            let copies = plan.copies[index];
            let mut fate = Fate { routed: copies > 0, ..Fate::default() };
            if fate.routed && message.properties().has(Notable::COPIES) {
                message = without_blind_copies(&message);
            }
            if message.is_retain()
                && let Some(exchange) = plan.exchange_of(&message)
            {
                fate.stored = self.retain(exchange, &message);
                report.stored |= fate.stored;
                report.kept = true;
            }
            any_persistent |= message.is_persistent();
            unroutable += u64::from(!fate.routed);
            report.messages.push((message.split(copies), fate));
        }
        for (slot, arrivals) in &plan.queues {
            self.enqueue(&topology.queues[*slot as usize].queue, arrivals, any_persistent, &mut report);
        }
        for (exchange, index) in plan.delayed {
            self.delay(exchange, index as usize, &mut report);
        }
        if unroutable > 0 {
            self.node().counters.add(Counter::Unroutable, unroutable);
        }
        self.commit();
        report
    }

    fn enqueue(
        &mut self,
        queue: &Arc<Queue>,
        arrivals: &[Arrival<'_>],
        any_persistent: bool,
        report: &mut Report,
    ) {
        let mut intake = queue.intake(any_persistent, self);
        for Arrival { messages, grant, rewrite } in arrivals {
            for (copies, fate) in &mut report.messages[messages.start as usize..messages.end as usize] {
                let Some(mut message) = copies.next() else { continue };
                if let Some(rewrite) = rewrite {
                    message = rewritten(&message, rewrite);
                }
                match intake.push(message, *grant) {
                    Admission::Kept => {}
                    Admission::Stored => (fate.stored, report.stored) = (true, true),
                    Admission::Refused => fate.refused = true,
                }
            }
        }
        if intake.finish() && report.backlogged.is_none() {
            report.backlogged = Some(queue.clone());
        }
    }

    fn delay(&mut self, exchange: &Exchange, index: usize, report: &mut Report) {
        let (copies, fate) = &mut report.messages[index];
        let (Some(delayed), Some(message)) = (&exchange.delayed, copies.next()) else { return };
        if delayed.stores(&message) {
            (fate.stored, report.stored) = (true, true);
            self.hold_journal();
        }
        report.kept = true;
        delayed.hold(message, self);
    }

    /// Tells whether that is a change on disk.
    pub(crate) fn retain(&mut self, exchange: &Exchange, message: &Message) -> bool {
        let key = Key::Retained { exchange: exchange.id, routing_key: message.routing_key() };
        // The broker's own topics describe this run alone.
        let durable = exchange.options.durable && !exchange.options.internal;
        if durable {
            self.hold_journal();
        }
        let mut retained = exchange.retained.lock();
        if message.body().is_empty() {
            retained.clear(message.routing_key());
            if durable {
                self.changes.delete(key);
            }
        } else {
            retained.set(message.clone());
            if durable {
                let mut record = Vec::new();
                message.encode(&mut record);
                self.changes.put(key, record);
            }
        }
        durable
    }
}

pub(crate) fn without_blind_copies(message: &Message) -> Message {
    let properties = message.properties().without_headers(&["BCC"]);
    Message::new(&Draft { properties: properties.as_properties(), ..message.draft() }, message.published_at())
}

fn rewritten(message: &Message, rewrite: &Rewrite<'_>) -> Message {
    let labels = rewrite.more_labels.iter().map(|label| Property::Label(*label));
    let properties: crate::PropertiesBuf = message.properties().iter().chain(labels).collect();
    let exchange = rewrite.exchange.map_or(message.exchange(), str::as_bytes);
    Message::new(
        &Draft { exchange, properties: properties.as_properties(), ..message.draft() },
        message.published_at(),
    )
}
