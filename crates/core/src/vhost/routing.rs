//! Works out where a batch of messages goes, without touching a queue.

use std::ops::Range;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::Topology;
use crate::definition::QueueKind;
use crate::exchange::{Basis, Delayed, Exchange, Target};
use crate::message::Notable;
use crate::queue::{Grant, would_cycle};
use crate::{BindingOptions, Message, Properties, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Publisher {
    /// With the id of the subscription that its no-local bindings belong to.
    Client(Option<u64>),
    Broker,
    /// The broker's events and figures, which are not missed if no queue takes them.
    Monitoring,
    /// With `at_least_once`, a full queue takes them all the same.
    DeadLetters {
        at_least_once: bool,
    },
}

/// Neighbouring messages that one queue gets on the same terms.
pub(super) struct Arrival<'t> {
    pub(super) messages: Range<u32>,
    pub(super) grant: Grant,
    pub(super) rewrite: Option<Box<Rewrite<'t>>>,
}

/// What a queue's copy needs beyond the published message.
#[derive(Default)]
pub(super) struct Rewrite<'t> {
    pub(super) exchange: Option<&'t str>,
    pub(super) more_labels: Vec<u32>,
}

pub(super) type Arrivals<'t> = SmallVec<[Arrival<'t>; 1]>;

pub(super) struct Plan<'t> {
    topology: &'t Topology,
    publisher: Publisher,
    /// By queue slot.
    pub(super) queues: IndexMap<u32, Arrivals<'t>, RandomState>,
    /// Messages that wait in a delayed exchange.
    pub(super) delayed: Vec<(&'t Exchange, u32)>,
    /// For each message, how many places it goes to.
    pub(super) copies: Vec<u32>,
    /// The last exchange that was looked up.
    last_exchange: Option<&'t Exchange>,
    pub(super) trace: Option<Trace<'t>>,
}

/// Each match on the way: the exchange, the key that it was given, and where that led.
type Trace<'t> = Vec<(&'t Exchange, Vec<u8>, Target)>;

/// The routing of one message, which its equal neighbours share.
struct Trip<'m> {
    message: &'m Message,
    messages: Range<u32>,
    copies: u32,
    /// Exchanges still to visit. Most trips never leave the first.
    ahead: Vec<u32>,
    basis: Basis,
}

impl<'t> Plan<'t> {
    pub(super) fn new(topology: &'t Topology, publisher: Publisher, messages: &[Message]) -> Self {
        Self::make(topology, publisher, messages, None)
    }

    pub(super) fn traced(topology: &'t Topology, publisher: Publisher, messages: &[Message]) -> Self {
        Self::make(topology, publisher, messages, Some(Trace::new()))
    }

    fn make(
        topology: &'t Topology,
        publisher: Publisher,
        messages: &[Message],
        trace: Option<Trace<'t>>,
    ) -> Self {
        let copies = Vec::with_capacity(messages.len());
        let mut plan = Self {
            topology,
            publisher,
            queues: IndexMap::default(),
            delayed: Vec::new(),
            copies,
            last_exchange: None,
            trace,
        };
        let mut rest = messages;
        while let [first, later @ ..] = rest {
            // Neighbours that must go the same way are routed together, which is then nearly free.
            let basis = plan.route(first, 1);
            let alike = later.iter().take_while(|other| follows(first, other, basis)).count();
            if alike > 0 {
                plan.route(first, alike as u32);
            }
            rest = &later[alike..];
        }
        plan
    }

    #[inline]
    pub(super) fn exchange_of(&mut self, message: &Message) -> Option<&'t Exchange> {
        if self.last_exchange.is_none_or(|last| last.name.as_bytes() != message.exchange()) {
            self.last_exchange = self.topology.exchanges.find(message.exchange());
        }
        self.last_exchange
    }

    /// Routes the next `count` messages as if they were `message`.
    #[inline]
    fn route(&mut self, message: &Message, count: u32) -> Basis {
        let start = self.copies.len() as u32;
        let reads_properties = matches!(self.publisher, Publisher::DeadLetters { .. })
            || message.properties().has(Notable::COPIES);
        let basis = if reads_properties { Basis::Properties } else { Basis::KeyStart(0) };
        let mut trip = Trip { message, messages: start..start + count, copies: 0, ahead: Vec::new(), basis };
        if let Some(exchange) = self.exchange_of(message) {
            self.visit(exchange, &mut trip);
            if !trip.ahead.is_empty() {
                self.visit_bound_exchanges(exchange, &mut trip);
            }
        }
        self.copies.resize(trip.messages.end as usize, trip.copies);
        trip.basis
    }

    /// Each exchange is visited once, so cycles end.
    fn visit_bound_exchanges(&mut self, first: &Exchange, trip: &mut Trip<'_>) {
        let mut seen = HashSet::from_iter([first.id]);
        while let Some(slot) = trip.ahead.pop() {
            let exchange = &self.topology.exchanges[slot as usize];
            if seen.insert(exchange.id) {
                self.visit(exchange, trip);
            }
        }
    }

    #[inline]
    fn visit(&mut self, exchange: &'t Exchange, trip: &mut Trip<'_>) {
        let message = trip.message;
        if exchange.delayed.is_some() {
            trip.basis = Basis::Properties;
            if Delayed::delay_of(message).is_some() {
                self.delayed.push((exchange, trip.messages.start));
                trip.copies += 1;
                return;
            }
        }
        let mut matched = self.route_key(exchange, message.routing_key(), trip);
        if message.properties().has(Notable::COPIES) {
            for key in copy_keys(message.properties()) {
                matched |= self.route_key(exchange, key, trip);
            }
        }
        if !matched && let Some(alternate) = &exchange.alternate {
            trip.ahead.extend(self.topology.exchanges.slot(alternate.as_bytes()));
        }
    }

    fn route_key(&mut self, exchange: &'t Exchange, key: &[u8], trip: &mut Trip<'_>) -> bool {
        let mut matched = false;
        let basis = if exchange.name.is_empty() {
            let is_reachable = |slot: &u32| {
                !matches!(self.topology.queues[*slot as usize].queue.kind, QueueKind::Subscription { .. })
            };
            if let Some(slot) = self.topology.queues.slot(key).filter(is_reachable) {
                matched = true;
                self.record(exchange, key, Target::Queue(slot));
                self.arrive(slot, &BindingOptions::default(), exchange, trip);
            }
            Basis::Key
        } else {
            exchange.route(key, trip.message.properties(), &mut |route| {
                matched = true;
                self.record(exchange, key, route.target);
                match route.target {
                    Target::Queue(slot) => self.arrive(slot, &route.options, exchange, trip),
                    Target::Exchange(slot) => trip.ahead.push(slot),
                }
            })
        };
        trip.basis = trip.basis.max(basis);
        matched
    }

    #[inline]
    fn record(&mut self, exchange: &'t Exchange, key: &[u8], target: Target) {
        if let Some(trace) = &mut self.trace {
            std::hint::cold_path();
            trace.push((exchange, key.to_vec(), target));
        }
    }

    #[inline]
    fn arrive(&mut self, slot: u32, options: &BindingOptions, source: &'t Exchange, trip: &mut Trip<'_>) {
        let queue = || &self.topology.queues[slot as usize].queue;
        let barred = match self.publisher {
            Publisher::Client(own) => options.no_local && own == Some(queue().id),
            Publisher::Broker | Publisher::Monitoring => false,
            Publisher::DeadLetters { .. } => would_cycle(trip.message, &queue().name),
        };
        if barred {
            return;
        }
        let arrivals = match self.queues.last_mut() {
            Some((last, arrivals)) if *last == slot => arrivals,
            _ => self.queues.entry(slot).or_default(),
        };
        let grant = Grant::new(options);
        let renamed =
            (options.named && source.name.as_bytes() != trip.message.exchange()).then_some(&*source.name);
        let mut of_this_trip =
            arrivals.iter_mut().rev().take_while(|arrival| arrival.messages == trip.messages);
        let same_name = |arrival: &&mut Arrival<'_>| {
            arrival.grant.named == options.named
                && arrival.rewrite.as_ref().and_then(|to| to.exchange) == renamed
        };
        if let Some(arrival) = of_this_trip.find(same_name) {
            return arrival.merge(grant);
        }
        let rewrite = renamed.map(|name| Box::new(Rewrite { exchange: Some(name), more_labels: Vec::new() }));
        arrivals.push(Arrival { messages: trip.messages.clone(), grant, rewrite });
        trip.copies += 1;
    }
}

impl Arrival<'_> {
    fn merge(&mut self, other: Grant) {
        self.grant.max_qos = self.grant.max_qos.max(other.max_qos);
        self.grant.retain |= other.retain;
        if self.grant.label == 0 {
            self.grant.label = other.label;
        } else if other.label != 0 && other.label != self.grant.label {
            let labels = &mut self.rewrite.get_or_insert_default().more_labels;
            if !labels.contains(&other.label) {
                labels.push(other.label);
            }
        }
    }
}

/// Whether `other` goes where `first` does, whose way had that basis.
#[inline]
fn follows(first: &Message, other: &Message, basis: Basis) -> bool {
    let key_bytes = match basis {
        Basis::KeyStart(bytes) => bytes,
        Basis::Key => usize::MAX,
        Basis::Properties => return false,
    };
    first.address(key_bytes) == other.address(key_bytes) && !other.properties().has(Notable::COPIES)
}

/// The further routing keys in the `CC` and `BCC` headers.
pub(crate) fn copy_keys(properties: Properties<'_>) -> impl Iterator<Item = &[u8]> {
    let lists = properties.headers().filter_map(|header| match header {
        (b"CC" | b"BCC", Value::Array(keys)) => Some(keys),
        _ => None,
    });
    lists.flat_map(|keys| keys.iter().filter_map(Value::as_bytes))
}
