//! What an AMQP client declares, binds and consumes before it is ready.

use super::wire::*;
use super::{Amqp, REJECTER, RESERVED, ROUTING_HEADER};
use crate::client::Role;
use crate::load::{Ack, Detour, Route};

const CONSUMER: &str = "c";
const DURABLE: u8 = 2;
const EXCLUSIVE: u8 = 4;
const AUTO_DELETE: u8 = 8;

impl Amqp<'_> {
    fn request<'o>(&mut self, out: &'o mut Vec<u8>, method: Method) -> Frame<'o> {
        self.replies_due += 1;
        Frame::method(out, method)
    }

    fn declare_queue(&mut self, out: &mut Vec<u8>) {
        let load = self.part.load;
        let flags = match (load.durable, load.competing()) {
            (true, _) => DURABLE,
            (false, true) => AUTO_DELETE,
            (false, false) => EXCLUSIVE | AUTO_DELETE,
        };
        let arguments = load.queue_args.iter().map(|(name, value)| (name.as_str(), Value::guess(value)));
        self.request(out, QUEUE_DECLARE)
            .bytes(&RESERVED)
            .short_string(&self.queue())
            .bytes(&[flags])
            .table(arguments);
    }

    fn bind(&mut self, out: &mut Vec<u8>, queue: &str, filter: &str) {
        let by_header = self.part.load.route == Route::Headers;
        self.request(out, QUEUE_BIND)
            .bytes(&RESERVED)
            .short_string(queue)
            .short_string(self.exchange())
            .short_string(if by_header { "" } else { filter })
            .bytes(&[0])
            .table(by_header.then_some((ROUTING_HEADER, Value::Text(filter))));
    }

    pub(super) fn set_up(&mut self, out: &mut Vec<u8>) {
        let load = self.part.load;
        self.request(out, CHANNEL_OPEN).short_string("");
        if let Role::Publisher(_) = self.part.role {
            if load.route == Route::Queue && load.subscribers == 0 {
                self.declare_queue(out);
            }
            if load.confirm {
                self.request(out, CONFIRM_SELECT).bytes(&[0]);
            }
            if load.transaction.is_some() {
                self.request(out, TX_SELECT);
            }
            return;
        }
        self.declare_queue(out);
        self.request(out, QOS).bytes(&[0; 4]).bytes(&load.prefetch.to_be_bytes()).bytes(&[0]);
        let bound_queue = self.set_up_detour(out);
        if load.route != Route::Queue {
            for filter in self.part.other_filters('.', '*').chain([self.part.filter('.', "#")]) {
                self.bind(out, &bound_queue, &filter);
            }
        }
        self.consume(out, &self.queue(), CONSUMER, load.ack != Ack::Auto);
    }

    /// Returns the queue at which messages arrive first.
    fn set_up_detour(&mut self, out: &mut Vec<u8>) -> String {
        const AUTO_DELETE_EXCHANGE: u8 = 4;
        let (load, queue) = (self.part.load, self.queue());
        let Some(detour) = load.detour else { return queue };
        if detour == Detour::Delay {
            self.request(out, EXCHANGE_DECLARE)
                .bytes(&RESERVED)
                .short_string(self.exchange())
                .short_string("x-delayed-message")
                .bytes(&[AUTO_DELETE_EXCHANGE])
                .table([("x-delayed-type", Value::Text("topic"))]);
            return queue;
        }
        let first = format!("{queue}-first");
        let onward =
            [("x-dead-letter-exchange", Value::Text("")), ("x-dead-letter-routing-key", Value::Text(&queue))];
        let ttl =
            (detour == Detour::Expire).then_some(("x-message-ttl", Value::Integer(load.detour_ms.into())));
        self.request(out, QUEUE_DECLARE)
            .bytes(&RESERVED)
            .short_string(&first)
            .bytes(&[EXCLUSIVE])
            .table(onward.into_iter().chain(ttl));
        if detour == Detour::Reject {
            self.consume(out, &first, REJECTER, true);
        }
        first
    }

    fn consume(&mut self, out: &mut Vec<u8>, queue: &str, tag: &str, acknowledges: bool) {
        const NO_ACK: u8 = 2;
        let flags = if acknowledges { 0 } else { NO_ACK };
        self.request(out, CONSUME)
            .bytes(&RESERVED)
            .short_string(queue)
            .short_string(tag)
            .bytes(&[flags])
            .table([]);
    }
}
