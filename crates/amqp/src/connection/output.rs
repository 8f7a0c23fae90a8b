//! What the core has for a connection: answers, notices and deliveries.

use std::time::Duration;

use amq_protocol::types::ShortString;
use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{ChannelId, ConsumerId, Counter, Event, Outcome};

use super::confirms::{Subject, Ticket};
use super::{Address, Connection, Mode};
use crate::exception::{Exception, Result};
use crate::wire::method::{Envelope, MethodId, method, write_control};

impl Connection {
    /// Ends a turn's work.
    pub(crate) fn write(&mut self, out: &mut Vec<u8>) -> Result {
        self.answer(out)?;
        self.deliver(out);
        // Delivering finds the consumers whose queues are gone, and the next turn may reuse their ids.
        self.answer(out)
    }

    fn deliver(&mut self, out: &mut Vec<u8>) {
        let mut left_out = 0;
        while out.len() < OUTPUT_BATCH_BYTES
            && let Some(delivery) = self.client.next_delivery()
        {
            let Some(Address { channel, tag }) = self.consumers.get(delivery.consumer) else { continue };
            let (consumer_tag, redelivered) = (tag.as_bytes(), delivery.redelivered);
            let envelope = Envelope::Deliver { consumer_tag, tag: delivery.tag.0, redelivered };
            left_out += u64::from(self.writer.write(out, *channel, envelope, &delivery.message.draft()));
        }
        if left_out > 0 {
            self.client.count(Counter::HeaderLeftOut, left_out);
        }
    }

    /// Makes all that was read take effect, and writes the confirms, returns, replies and notices that are due.
    pub(crate) fn answer(&mut self, out: &mut Vec<u8>) -> Result {
        let mut unflushed = Vec::new();
        let mut result = Ok(());
        while result.is_ok()
            && let Some(event) = self.client.next_event()
        {
            match event {
                Event::Accepted { token, outcome } => {
                    result = self.accepted(Ticket(token), outcome, &mut unflushed, out)
                }
                Event::Cancelled(consumer) => self.cancelled(consumer, out),
                Event::TimedOut { channel, after } => {
                    self.flush_confirms(&mut unflushed, out);
                    self.timed_out(channel, after, out);
                }
                Event::Blocked(reason) if self.terms.hears_blocked => {
                    write_control(
                        out,
                        0,
                        &method!(Connection, connection::Blocked { reason: reason.into() }),
                    );
                }
                Event::Unblocked if self.terms.hears_blocked => {
                    write_control(out, 0, &method!(Connection, connection::Unblocked {}));
                }
                Event::Blocked(_) | Event::Unblocked => {}
                Event::Closed(error) => result = Err(error.into()),
            }
        }
        self.flush_confirms(&mut unflushed, out);
        result
    }

    /// Adds the channel to `unflushed` if it leaves a run of confirms to be written.
    #[inline]
    fn accepted(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        unflushed: &mut Vec<u16>,
        out: &mut Vec<u8>,
    ) -> Result {
        let number = ticket.channel();
        let Some(channel) = self.channels.open(number) else { return Ok(()) };
        let Some(subject) = channel.tickets.subject(ticket) else { return Ok(()) };
        if let (Outcome::Unroutable(message), true) = (&outcome, ticket.is_mandatory()) {
            let left_out = self.writer.write(out, number, Envelope::Unroutable, &message.draft());
            self.client.count(Counter::HeaderLeftOut, left_out.into());
        }
        match (&mut channel.mode, subject) {
            (Mode::Confirm(confirms), Subject::Message(message)) => {
                let accepted = matches!(outcome, Outcome::Routed | Outcome::Unroutable(_));
                if confirms.answer(message, accepted, number, out) {
                    unflushed.push(number);
                }
                Ok(())
            }
            (Mode::Transaction(open), Subject::Message(message)) if open.covers(message) => {
                self.count_down(number, outcome, out)
            }
            (_, Subject::Barrier) => self.count_down(number, outcome, out),
            (_, Subject::Message(_)) => Ok(()),
        }
    }

    /// Takes one of the answers that a channel's reply waits for.
    fn count_down(&mut self, number: u16, outcome: Outcome, out: &mut Vec<u8>) -> Result {
        match outcome {
            Outcome::Failed(error) => return Err((*error).into()),
            Outcome::Refused => {
                self.fail_channel(
                    number,
                    &Exception::precondition("partial tx completion"),
                    MethodId::COMMIT,
                    out,
                );
            }
            Outcome::Routed | Outcome::Unroutable(_) => {}
        }
        let finished = self.channels.open(number).and_then(|channel| {
            channel.waiting.take_if(|waiting| {
                waiting.answers -= 1;
                waiting.answers == 0
            })
        });
        if let Some(waiting) = finished {
            out.extend_from_slice(&waiting.frames);
        }
        Ok(())
    }

    fn flush_confirms(&mut self, unflushed: &mut Vec<u16>, out: &mut Vec<u8>) {
        for number in unflushed.drain(..) {
            if let Some(Mode::Confirm(confirms)) = self.channels.open(number).map(|channel| &mut channel.mode)
            {
                confirms.flush(number, out);
            }
        }
    }

    fn cancelled(&mut self, consumer: ConsumerId, out: &mut Vec<u8>) {
        let Some(Address { channel: number, tag }) = self.consumers.remove(consumer) else { return };
        let Some(channel) = self.channels.open(number) else { return };
        channel.remove_consumer(&tag);
        if self.terms.hears_cancel {
            // A client that has deleted the queue itself expects `queue.delete-ok` first.
            let out = channel.waiting.as_mut().map_or(out, |waiting| &mut waiting.frames);
            let consumer_tag = ShortString::truncated(&*tag);
            write_control(out, number, &method!(Basic, basic::Cancel { consumer_tag, nowait: true }));
        }
    }

    fn timed_out(&mut self, channel: ChannelId, after: Duration, out: &mut Vec<u8>) {
        let Some(number) = self.channels.number_of(channel) else { return };
        let exception = Exception::precondition(format_args!(
            "delivery acknowledgement on channel {number} timed out. Timeout value used: {} ms",
            after.as_millis()
        ));
        tracing::warn!(login = self.client.login(), name = ?self.client.info().name, "{exception}");
        self.fail_channel(number, &exception, MethodId::default(), out);
    }
}
