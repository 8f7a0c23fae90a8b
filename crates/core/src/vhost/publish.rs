//! Carries out a routing plan: each queue is locked once for the whole batch.

use std::sync::Arc;

use super::routing::{Arrival, Plan, Rewrite};
use super::{Publisher, Work};
use crate::exchange::Exchange;
use crate::message::{Copies, Notable};
use crate::queue::entry::STORED;
use crate::queue::{Intake, Queue};
use crate::{Counter, Draft, Message, Property};

/// What became of one message.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fate {
    pub(crate) routed: bool,
    pub(crate) stored: bool,
    pub(crate) refused: bool,
    /// The message's, where a scan finds it without leaving the batch.
    class: u8,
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
        let mut report = Report::default();
        let (mut any_persistent, mut unroutable) = (false, 0);
        for (index, message) in messages.iter_mut().enumerate() {
            let routed = plan.copies[index] > 0;
            if message.properties().has(Notable::COPIES) {
                *message = without_blind_copies(message);
            }
            any_persistent |= message.is_persistent();
            report.kept |= message.is_retain();
            unroutable += u64::from(!routed);
        }
        let prepared = |(message, &copies): (Message, _)| {
            let fate = Fate { routed: copies > 0, class: message.class(), ..Fate::default() };
            (Copies::new(message, copies), fate)
        };
        report.messages = messages.into_iter().zip(&plan.copies).map(prepared).collect();
        if report.kept {
            self.retain_all(&mut plan, &mut report);
        }
        for (slot, arrivals) in &plan.queues {
            let queue = &topology.queues[*slot as usize].queue;
            let mut intake = queue.intake(any_persistent, self);
            if publisher == (Publisher::DeadLetters { at_least_once: true }) {
                intake.never_refuse();
            }
            enqueue(&mut intake, arrivals, &mut report);
            if intake.finish() && report.backlogged.is_none() {
                report.backlogged = Some(queue.clone());
            }
        }
        for (exchange, index) in plan.delayed {
            self.delay(exchange, index as usize, &mut report);
        }
        if unroutable > 0 && publisher != Publisher::Monitoring {
            self.node().counters.add(Counter::Unroutable, unroutable);
        }
        self.commit();
        report
    }

    fn retain_all(&mut self, plan: &mut Plan<'_>, report: &mut Report) {
        for (copies, fate) in &mut report.messages {
            if let Some(message) = copies.peek().filter(|message| message.is_retain())
                && let Some(exchange) = plan.exchange_of(message)
            {
                fate.stored = self.retain(exchange, message);
                report.stored |= fate.stored;
            }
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
}

fn enqueue(intake: &mut Intake<'_, '_, '_>, arrivals: &[Arrival<'_>], report: &mut Report) {
    let joins = |one: &Arrival<'_>, next: &Arrival<'_>| {
        (one.messages.end, one.grant) == (next.messages.start, next.grant)
            && one.rewrite.is_none()
            && next.rewrite.is_none()
    };
    for joined in arrivals.chunk_by(joins) {
        let (Some(first), Some(last)) = (joined.first(), joined.last()) else { continue };
        let in_runs = intake.takes_runs() && first.rewrite.is_none();
        let messages = &mut report.messages[first.messages.start as usize..last.messages.end as usize];
        for run in messages.chunk_by_mut(|one, next| in_runs && one.1.class == next.1.class) {
            report.stored |= enqueue_run(intake, first, run);
        }
    }
}

/// Enqueues messages that all get the same answer from the queue. Tells whether they are stored.
#[inline]
fn enqueue_run(intake: &mut Intake<'_, '_, '_>, arrival: &Arrival<'_>, run: &mut [(Copies, Fate)]) -> bool {
    let first = run.first().and_then(|(copies, _)| copies.peek());
    let Some(marks) = first.and_then(|first| intake.admit(first, arrival.grant)) else {
        run.iter_mut().for_each(|(_, fate)| fate.refused = true);
        return false;
    };
    let stored = marks.has(STORED);
    let copies = run.iter_mut().map(|(copies, fate)| {
        fate.stored |= stored;
        copies.next().expect("the plan has counted each arrival")
    });
    match &arrival.rewrite {
        None => intake.extend(marks, copies),
        Some(rewrite) => intake.extend(marks, copies.map(|message| rewritten(&message, rewrite))),
    }
    stored
}

pub(crate) fn without_blind_copies(message: &Message) -> Message {
    let mut properties = message.properties().without_headers(&["BCC"]);
    if message.properties().header("BCC").is_some() && properties.as_properties().headers().next().is_none() {
        properties.push(Property::EmptyHeaders);
    }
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
