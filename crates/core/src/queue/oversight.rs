//! What an operator sees of a queue, and how a policy changes its rules.

use std::sync::Arc;

use super::Queue;
use super::rules::Rules;
use crate::inspect::{ConnectionView, ConsumerView};
use crate::vhost::Work;
use crate::{Timestamp, Traffic, Value};

impl Queue {
    /// Takes no lock.
    pub(crate) fn is_quorum(&self) -> bool {
        self.options.arguments.as_table().get("x-queue-type").and_then(Value::as_str) == Some("quorum")
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.state.lock().traffic
    }

    pub(crate) fn consumers(&self) -> Vec<ConsumerView> {
        let consumers = &self.state.lock().consumers;
        let views = consumers.seats.iter().filter_map(|(key, seat)| {
            let consumer = &seat.consumer;
            Some(ConsumerView {
                connection: ConnectionView::new(&consumer.mailbox)?,
                channel: consumer.window.details.lock().number,
                tag: seat.tag.peek().cloned(),
                ack: consumer.ack,
                prefetch: consumer.prefetch,
                priority: consumer.priority,
                exclusive: consumer.exclusive,
                active: consumers.may_consume(key as u32),
            })
        });
        views.collect()
    }

    pub(crate) fn name_consumer(&self, seat: u32, tag: Box<str>) {
        if let Some(seat) = self.state.lock().consumers.seats.get_mut(seat as usize) {
            *seat.tag.get() = tag;
        }
    }

    /// They apply at once, to what already waits too.
    pub(crate) fn set_rules(self: &Arc<Self>, rules: Rules, work: &mut Work<'_>) {
        let mut locked = self.lock(work);
        if *locked.state.rules != rules {
            if locked.state.rules.expires != rules.expires {
                // Idle time from before the policy does not count against the queue.
                locked.state.used_at = locked.work.now;
            }
            locked.state.rules = Arc::new(rules);
            // A parked head may expire at another time now.
            locked.state.backlog.lanes.iter_mut().for_each(|lane| lane.set_parked_until(Timestamp(0)));
            locked.advance();
        }
    }
}
