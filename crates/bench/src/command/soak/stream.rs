//! A publisher and a subscriber that dawdle, vanish and come back, and the account of what they are owed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::address::{Address, Protocol};
use crate::client::{Batch, Role};
use crate::fleet::Fleet;
use crate::load::Load;
use crate::stamp::Stamp;

const SUBSCRIBER: usize = 0;
const PUBLISHER: usize = 1;
/// The subscriber reads nothing for the last quarter of each cycle. After every second one, both clients vanish.
const CYCLE: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: u64 = 5000;

/// The publisher's and the subscriber's protocol, and options of `run`.
#[rustfmt::skip]
const STREAMS: [(Protocol, Protocol, &str); 9] = {
    use Protocol::{Amqp, Mqtt, Stomp};
    [
        (Amqp,  Amqp,  "--durable --persistent --confirm --ack cumulative"),
        (Mqtt,  Mqtt,  "--durable --qos 2 --mqtt-version 5 --headers 2"),
        (Stomp, Stomp, "--durable --persistent --confirm --ack each"),
        (Mqtt,  Amqp,  "--durable --qos 1 --ack each"),
        (Amqp,  Stomp, "--durable --persistent --confirm --ack cumulative --headers 2"),
        (Stomp, Mqtt,  "--durable --persistent --confirm --qos 1"),
        (Amqp,  Amqp,  ""),
        (Mqtt,  Mqtt,  "--topics 1000000"),
        (Stomp, Stomp, ""),
    ]
};

pub(super) struct Plan<'a> {
    load: Load,
    from: &'a Address,
    to: &'a Address,
    /// Keeps the streams from dawdling all at once.
    head_start: Duration,
}

pub(super) fn plans<'a>(base: &Load, addresses: &'a [Address], rate: u32) -> Result<Vec<Plan<'a>>> {
    let address =
        |protocol| addresses.iter().find(|at| at.protocol == protocol).context("a protocol has no address");
    // Each connection publishes under a number of its own.
    let connections = base.time_limit.as_secs() / CYCLE.as_secs();
    let plan = |(index, (from, to, options))| {
        let options = format!("--size 1024 --rate {rate} --publishers {connections} {options}");
        let load = base.companion(&format!("-{from:?}-{to:?}-{index}"), &options)?;
        load.check(from, to)?;
        Ok(Plan {
            load,
            from: address(from)?,
            to: address(to)?,
            head_start: CYCLE * index / STREAMS.len() as u32,
        })
    };
    (0..).zip(STREAMS).map(plan).collect()
}

#[derive(Default, Serialize)]
pub(super) struct Count {
    pub(super) confirmed: u64,
    pub(super) missing: u64,
    pub(super) delivered: u64,
    pub(super) duplicated: u64,
    pub(super) reordered: u64,
    pub(super) unexpected: u64,
}

pub(super) struct Stream<'a> {
    plan: &'a Plan<'a>,
    fleet: Fleet<'a>,
    /// How many messages the broker confirmed on each earlier connection.
    confirmed: Vec<u64>,
    /// On how many of those connections they are due.
    due: usize,
    connected: Instant,
}

impl<'a> Stream<'a> {
    pub(super) fn open(plan: &'a Plan<'a>) -> Result<Self> {
        let mut stream = Self {
            plan,
            fleet: Fleet::new(&plan.load)?,
            confirmed: Vec::new(),
            due: 0,
            connected: Instant::now(),
        };
        stream.connect()?;
        Ok(stream)
    }

    pub(super) fn name(&self) -> &'a str {
        &self.plan.load.name
    }

    fn connect(&mut self) -> Result<()> {
        self.fleet.open(self.plan.to, [Role::Subscriber(0)].into_iter()).context(self.name().to_owned())?;
        self.fleet.open(self.plan.from, [Role::Publisher(self.confirmed.len())].into_iter())?;
        self.connected = Instant::now();
        Ok(())
    }

    /// Drops both connections without a word, and makes new ones.
    pub(super) fn reconnect(&mut self) -> Result<()> {
        self.confirmed.push(self.fleet.status(PUBLISHER).confirmed.unwrap_or(0));
        self.fleet.abandon();
        self.connect()
    }

    pub(super) fn step(&mut self, piling_up: bool) -> Result<()> {
        let cycles = (self.connected.elapsed() + self.plan.head_start).div_duration_f64(CYCLE);
        if cycles >= 2.0 {
            return self.reconnect();
        }
        self.fleet.set_deaf(SUBSCRIBER, piling_up || cycles.fract() >= 0.75);
        self.fleet.turn(Duration::ZERO).with_context(|| self.name().to_owned())?;
        self.fleet.stirred.clear();
        self.fleet.tally.ledger.advanced.clear();
        self.publish()
    }

    fn publish(&mut self) -> Result<()> {
        let (connection, status) = (self.confirmed.len(), self.fleet.status(PUBLISHER));
        let sent = self.fleet.tally.ledger.sent(connection);
        let due = self.connected.elapsed().as_millis() as u64 * self.plan.load.rate.unwrap_or(0) / 1000;
        let count = (due - sent).min(status.room(sent)).min(MOST_AT_ONCE);
        if count == 0 || self.fleet.is_blocked(PUBLISHER) {
            return Ok(());
        }
        self.fleet.tally.ledger.record_sent(connection, count);
        self.fleet.publish(PUBLISHER, Batch { first: Stamp::new(connection, sent, 0), count, step_ns: 0 })
    }

    /// Reads what a broker that has ended still sent. The first error is its hanging up.
    pub(super) fn read_last_confirms(&mut self) {
        self.fleet.set_deaf(SUBSCRIBER, true);
        while let Ok(true) = self.fleet.turn(Duration::ZERO) {}
    }

    /// Makes all that was confirmed on earlier connections due.
    pub(super) fn call_due(&mut self) {
        self.due = self.confirmed.len();
    }

    /// Messages that are due and have not arrived.
    pub(super) fn missing(&self) -> u64 {
        let ledger = &self.fleet.tally.ledger;
        self.confirmed[..self.due]
            .iter()
            .enumerate()
            .map(|(connection, &count)| ledger.missing(connection, 0..count))
            .sum()
    }

    /// A returning AMQP or STOMP consumer may get new messages before the broker requeues those of its lost
    /// connection. An MQTT session is taken over whole, and has no such excuse.
    pub(super) fn ensure_in_order(&self) -> Result<()> {
        let late = self.fleet.tally.ledger.faults().reordered;
        ensure!(
            late == 0 || self.plan.to.protocol != Protocol::Mqtt,
            "{} got {late} messages late",
            self.name()
        );
        Ok(())
    }

    pub(super) fn add_to(&self, count: &mut Count) {
        let ledger = &self.fleet.tally.ledger;
        count.confirmed += self.confirmed[..self.due].iter().sum::<u64>();
        count.missing += self.missing();
        count.delivered += ledger.delivered();
        count.duplicated += ledger.faults().duplicated;
        count.reordered += ledger.faults().reordered;
        count.unexpected += ledger.faults().unexpected;
    }
}
