//! One flow of messages: paces the publishers by window or by schedule, and measures between warm-up and end.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;

use crate::address::{Address, Protocol};
use crate::client::{Batch, Role};
use crate::fleet::{Fleet, TICK};
use crate::load::Load;
use crate::process::{Meter, Usage};
use crate::report::{Checked, Meanwhile, Measured, Report};
use crate::stamp::Stamp;

/// About the most that one publisher writes before the others get a turn.
const BATCH_BYTES: u64 = 256 * 1024;
const SECOND_NS: u128 = 1_000_000_000;

/// Runs the flows on this thread for as long as the first one's load says, and measures that. `pid` is the broker's.
pub(crate) fn drive(team: &mut [Traffic], pid: Option<u32>) -> Result<Usage> {
    let load = team[0].load;
    team.iter_mut().for_each(|traffic| traffic.start_ns = traffic.fleet.tally.now_ns());
    if load.messages.is_none() {
        publish_for(team, load.warmup)?;
    }
    for traffic in &mut *team {
        traffic.fleet.tally.latency_ns.reset();
        traffic.counted = traffic.count();
    }
    let meter = Meter::start(pid)?;
    publish_for(team, if load.messages.is_some() { Duration::MAX } else { load.duration })?;
    let usage = meter.stop()?;
    // The stragglers are checked and timed too, but add nothing to the rate.
    for traffic in &mut *team {
        (traffic.counted, traffic.allowed) = (traffic.count() - traffic.counted, 0);
    }
    let longest_wait = longest_wait(team);
    while team.iter_mut().any(|traffic| traffic.settled < traffic.sent && !traffic.has_stalled()) {
        team.iter_mut().try_for_each(|traffic| traffic.step(longest_wait))?;
    }
    Ok(usage)
}

fn publish_for(team: &mut [Traffic], duration: Duration) -> Result<()> {
    let (begun, longest_wait) = (Instant::now(), longest_wait(team));
    while Some(team[0].settled) != team[0].load.messages && !team[0].has_stalled() {
        let Some(left) = duration.checked_sub(begun.elapsed()) else { break };
        for traffic in &mut *team {
            let until_next = traffic.follow_schedule();
            traffic.step(until_next.min(left).min(longest_wait))?;
        }
    }
    Ok(())
}

/// Flows that share a thread poll in turn. As threads on one core, they would wait out each other's time slices.
fn longest_wait(team: &[Traffic]) -> Duration {
    if team.len() == 1 { TICK } else { Duration::ZERO }
}

/// Receives the `count` messages that the one publisher of an earlier run left with the broker.
pub(crate) fn collect(load: &Load, to: &Address, count: u64, pid: Option<u32>) -> Result<Report> {
    load.check(to.protocol, to.protocol)?;
    ensure!(load.publishers == 1 && load.subscribers > 0, "this step needs one publisher and a subscriber");
    let mut traffic = Traffic::new(load, to)?;
    traffic.fleet.tally.ledger.record_sent(0, count);
    traffic.sent = count;
    let meter = Meter::start(pid)?;
    traffic.fleet.open(to, subscribers(load))?;
    while traffic.fleet.tally.ledger.arrived(0) < count && !traffic.has_stalled() {
        traffic.fleet.turn(TICK)?;
    }
    let measured = Measured::new(traffic.count(), meter.stop()?, None);
    Ok(Report { measured, checked: traffic.finish()?, meanwhile: Meanwhile::default() })
}

fn subscribers(load: &Load) -> impl Iterator<Item = Role> {
    (0..load.subscribers as usize).map(Role::Subscriber)
}

pub(crate) struct Traffic<'a> {
    load: &'a Load,
    to: &'a Address,
    fleet: Fleet<'a>,
    /// What `count` grew by in the measured interval.
    pub(crate) counted: u64,
    start_ns: u64,
    /// How many messages may have been sent by now. Message `n` belongs to publisher `n % publishers`.
    allowed: u64,
    sent: u64,
    /// Messages that are confirmed and have reached every subscriber.
    settled: u64,
    settled_by_publisher: Vec<u64>,
    /// Publishers that may be able to send.
    woken: Vec<usize>,
    /// A count that grows with any progress, and when it last did.
    progress: (u64, u64),
    stalled: bool,
}

impl<'a> Traffic<'a> {
    /// Connects the subscribers at `to`, and the publishers at `from`.
    pub(crate) fn open(load: &'a Load, from: &'a Address, to: &'a Address) -> Result<Self> {
        load.check(from.protocol, to.protocol)?;
        ensure!(load.publishers > 0, "--publishers must be at least 1");
        let mut traffic = Self::new(load, to)?;
        traffic.fleet.open(to, subscribers(load))?;
        traffic.fleet.open(from, (0..load.publishers as usize).map(Role::Publisher))?;
        traffic.set_subscribers_deaf(load.burst);
        Ok(traffic)
    }

    fn new(load: &'a Load, to: &'a Address) -> Result<Self> {
        Ok(Self {
            load,
            to,
            fleet: Fleet::new(load)?,
            counted: 0,
            start_ns: 0,
            allowed: 0,
            sent: 0,
            settled: 0,
            settled_by_publisher: vec![0; load.publishers as usize],
            woken: Vec::new(),
            progress: (u64::MAX, 0),
            stalled: false,
        })
    }

    pub(crate) fn latency_ns(&self) -> &Histogram<u64> {
        &self.fleet.tally.latency_ns
    }

    fn set_subscribers_deaf(&mut self, deaf: bool) {
        (0..self.load.subscribers as usize).for_each(|link| self.fleet.set_deaf(link, deaf));
    }

    /// Deliveries, or with no subscriber the messages that the broker has taken.
    fn count(&self) -> u64 {
        if self.load.subscribers == 0 { self.settled } else { self.fleet.tally.ledger.delivered() }
    }

    /// Allows the messages that are due, and returns how long to wait for the next.
    fn follow_schedule(&mut self) -> Duration {
        let now_ns = self.fleet.tally.now_ns();
        let publishers = u64::from(self.load.publishers);
        let due = |rate| (u128::from(now_ns - self.start_ns) * u128::from(rate) / SECOND_NS) as u64 + 1;
        let limit = self.load.messages.unwrap_or(u64::MAX / 2);
        let allowed = self.load.rate.map_or(limit, due).min(limit);
        let newly_allowed = self.allowed..allowed.min(self.allowed + publishers);
        self.woken.extend(newly_allowed.map(|message| (message % publishers) as usize));
        self.allowed = allowed;
        match self.load.rate {
            // The kernel's wait is only good to a millisecond or so, and the rest is spent polling.
            Some(rate) if allowed < limit => {
                let wait_ns = self.scheduled_ns(allowed, rate).saturating_sub(now_ns);
                Duration::from_millis((wait_ns / 1_000_000).saturating_sub(1)).min(TICK)
            }
            _ => TICK,
        }
    }

    fn scheduled_ns(&self, message: u64, rate: u64) -> u64 {
        self.start_ns + (u128::from(message) * SECOND_NS / u128::from(rate)) as u64
    }

    fn step(&mut self, timeout: Duration) -> Result<()> {
        self.fleet.turn(if self.woken.is_empty() { timeout } else { Duration::ZERO })?;
        let mut woken = mem::take(&mut self.woken);
        woken.append(&mut self.fleet.stirred);
        woken.append(&mut self.fleet.tally.ledger.advanced);
        woken.sort_unstable();
        woken.dedup();
        let mut kept = 0;
        for index in 0..woken.len() {
            if self.serve_publisher(woken[index])? {
                woken[kept] = woken[index];
                kept += 1;
            }
        }
        woken.truncate(kept);
        self.woken = woken;
        Ok(())
    }

    /// Sends what the publisher may, and returns whether it needs another turn without waiting for an event.
    fn serve_publisher(&mut self, publisher: usize) -> Result<bool> {
        let load = self.load;
        let link = load.subscribers as usize + publisher;
        let status = self.fleet.status(link);
        let ledger = &self.fleet.tally.ledger;
        let sent = ledger.sent(publisher);
        let confirmed = status.confirmed.unwrap_or(sent).min(sent);
        let settled = ledger.arrived(publisher).min(confirmed);
        self.settled += settled - mem::replace(&mut self.settled_by_publisher[publisher], settled);

        let publishers = u64::from(load.publishers);
        let due = self.allowed.saturating_sub(publisher as u64).div_ceil(publishers).saturating_sub(sent);
        let window = if load.rate.is_some() { u64::MAX } else { load.window - (sent - settled) };
        let room = window.min(status.room(sent));
        let transaction = load.transaction.unwrap_or(1);
        let mut count = due.min(room).min((BATCH_BYTES / u64::from(load.size)).max(transaction));
        let is_last = count == due && Some(self.allowed) == load.messages;
        if !is_last {
            count -= count % transaction;
        }
        if count == 0 || self.fleet.is_blocked(link) {
            return Ok(false);
        }

        let (time_ns, step_ns) = match load.rate {
            Some(rate) => (
                self.scheduled_ns(sent * publishers + publisher as u64, rate),
                publishers * SECOND_NS as u64 / rate,
            ),
            None => (self.fleet.tally.now_ns(), 0),
        };
        self.fleet.tally.ledger.record_sent(publisher, count);
        self.sent += count;
        if load.burst && Some(self.sent) == load.messages {
            self.set_subscribers_deaf(false);
        }
        self.fleet.publish(link, Batch { first: Stamp::new(publisher, sent, time_ns), count, step_ns })?;
        Ok(count < due.min(room) || load.subscribers == 0)
    }

    fn has_stalled(&mut self) -> bool {
        let now_ns = self.fleet.tally.now_ns();
        let progress = self.sent + self.settled + self.fleet.tally.ledger.delivered();
        if progress != self.progress.0 {
            self.progress = (progress, now_ns);
        }
        self.stalled |= Duration::from_nanos(now_ns - self.progress.1) > self.load.stall_timeout;
        self.stalled
    }

    pub(crate) fn finish(mut self) -> Result<Checked> {
        let closed = self.fleet.close();
        // After a stall, the report says more than a failure to close would.
        if !self.stalled {
            closed?;
            self.end_mqtt_sessions()?;
        }
        let mut faults = self.fleet.tally.ledger.faults();
        if self.load.retain {
            faults.reordered = 0;
        }
        let delivered = self.fleet.tally.ledger.delivered();
        Ok(Checked { sent: self.sent, delivered, faults, stalled: self.stalled })
    }

    /// Connecting with a clean session is the only way to end one in MQTT 3.1.1.
    fn end_mqtt_sessions(&self) -> Result<()> {
        if self.to.protocol != Protocol::Mqtt || !self.load.durable || self.load.keep {
            return Ok(());
        }
        let clean = self.load.companion("", "")?;
        let mut fleet = Fleet::new(&clean)?;
        fleet.open(self.to, subscribers(self.load))?;
        fleet.close()
    }
}
