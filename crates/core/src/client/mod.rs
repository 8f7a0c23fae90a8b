//! One connection's handle on the broker: the whole of what an adapter may do.
//!
//! A session's turn has this shape:
//!
//! 1. [`Client::begin_turn`], with the time.
//! 2. A call for each frame of the input. Publishes, settlements, notes and memos are only gathered; they
//!    take effect in bulk, in one atomic append, before anything that could tell the difference.
//! 3. [`Client::next_event`] until it has none.
//! 4. [`Client::next_delivery`] while the output has room.
//! 5. [`Client::end_turn`], which gives the client's deadline.
//!
//! Dropping a client completes what it published, requeues what it had not settled and deletes its
//! exclusive queues.

mod acceptance;
mod access;
mod bind;
mod brakes;
mod channel;
mod consume;
mod declaration;
mod deliver;
mod exchanges;
mod held;
mod mailbox;
mod manage;
mod pending;
mod presence;
mod profile;
mod publish;
mod queues;
mod renewal;
mod screen;
mod settle;
mod transaction;

use std::mem::take;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use slab::Slab;
use smallvec::SmallVec;

use self::acceptance::Acceptance;
pub use self::acceptance::{Outcome, Scope};
pub use self::bind::{BindTarget, Retained};
use self::channel::Channel;
pub use self::channel::ChannelId;
use self::consume::Source;
pub use self::consume::{ConsumeOptions, ConsumerId};
pub use self::deliver::{Delivery, DeliveryTag};
pub(crate) use self::mailbox::Mailbox;
use self::pending::Pending;
pub use self::presence::Departure;
pub use self::profile::{ChannelDetails, ConnectionDetails};
use self::publish::Publishing;
pub use self::queues::SubscriptionOptions;
pub use self::settle::{Selection, Verdict};
pub use self::transaction::Transaction;
use crate::access::Seat;
use crate::queue::{Queue, QueueHandle};
use crate::storage::Position;
use crate::vhost::{Changes, Edit, Publisher, Report, Vhost, Work};
use crate::{Error, OnDemand, Protocol, Settings, Timestamp, User};

/// How often a client that is held up by the state of the machine looks at it again.
const REVIEW_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default)]
pub struct ClientInfo {
    pub protocol: Protocol,
    /// The client id or connection name, if it gave one.
    pub name: Option<Arc<str>>,
    pub peer: Option<SocketAddr>,
    /// Whether [`Event::Accepted`] must come in the order of the calls, though one then waits for another's sync.
    pub ordered: bool,
}

#[derive(Debug)]
pub enum Event {
    /// The answer to a publish or a barrier that carried `token`.
    Accepted {
        token: u64,
        outcome: Outcome,
    },
    /// Its queue was deleted. Its unsettled deliveries can still be settled.
    Cancelled(ConsumerId),
    /// A delivery on this channel was not settled in time. The adapter closes the channel.
    TimedOut {
        channel: ChannelId,
        after: std::time::Duration,
    },
    /// An alarm has paused this publisher, for the reason given.
    Blocked(&'static str),
    Unblocked,
    /// The adapter tells its peer why, and closes the connection.
    Closed(Error),
}

pub struct Client {
    vhost: Arc<Vhost>,
    /// `None` for the broker itself.
    user: Option<Arc<User>>,
    /// Its place within the limits on connections.
    _seat: Option<Seat>,
    mailbox: Arc<Mailbox>,
    now: Timestamp,
    /// From its first message on.
    publishing: OnDemand<Publishing>,
    /// The id of the queue whose no-local bindings skip what it publishes.
    own_subscription: Option<u64>,
    acceptance: Acceptance,
    channels: Slab<Channel>,
    sources: Slab<Source>,
    pending: OnDemand<Pending>,
    /// No delivery times out before this.
    timeout_at: Timestamp,
    /// Whether a channel may be stalled only because memory is tight.
    awaits_memory: bool,
    exclusive_queues: SmallVec<[Arc<Queue>; 1]>,
}

impl Client {
    pub(crate) fn new(
        vhost: Arc<Vhost>,
        user: Option<Arc<User>>,
        info: ClientInfo,
        waker: Waker,
    ) -> Result<Self, Error> {
        // A call of the management API is no connection.
        let counted = user.as_ref().filter(|_| info.protocol != Protocol::Internal);
        let seat = counted.map(|user| Seat::take(&vhost, user)).transpose()?;
        let login = user.as_ref().map(|user| user.name.clone());
        let mailbox = Arc::new(Mailbox::new(vhost.node.new_id(), login, info, waker));
        if user.is_some() {
            vhost.clients.lock().insert(mailbox.id, mailbox.clone());
        }
        // A change just before it was listed would not have woken it.
        if user.as_ref().is_some_and(|user| user.is_replaced()) {
            mailbox.wake();
        }
        Ok(Self {
            vhost,
            user,
            _seat: seat,
            mailbox,
            now: Timestamp::default(),
            publishing: OnDemand::default(),
            own_subscription: None,
            acceptance: Acceptance::default(),
            channels: Slab::with_capacity(1),
            sources: Slab::with_capacity(1),
            pending: OnDemand::default(),
            timeout_at: Timestamp::NEVER,
            awaits_memory: false,
            exclusive_queues: SmallVec::new(),
        })
    }

    pub fn vhost(&self) -> &Arc<str> {
        &self.vhost.name
    }

    /// Empty for the broker itself.
    pub fn login(&self) -> &str {
        self.mailbox.login.as_deref().unwrap_or_default()
    }

    pub fn info(&self) -> &ClientInfo {
        &self.mailbox.info
    }

    pub fn waker(&self) -> &Waker {
        &self.mailbox.waker
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.vhost.node.settings
    }

    pub fn count(&self, counter: crate::Counter, count: u64) {
        self.vhost.node.counters.add(counter, count);
    }

    /// Tells the time for all calls until the next turn.
    #[inline]
    pub fn begin_turn(&mut self, now: Timestamp) {
        self.now = now;
        self.review_access();
        if self.awaits_memory {
            self.review_stalls();
        }
    }

    #[inline(always)]
    pub fn next_event(&mut self) -> Option<Event> {
        if self.pending.get().answers.is_empty() {
            self.look_for_events();
        }
        let Pending { answers, events, .. } = self.pending.get();
        answers
            .pop_front()
            .map(|(token, outcome)| Event::Accepted { token, outcome })
            .or_else(|| events.pop_front())
    }

    fn look_for_events(&mut self) {
        self.flush();
        self.review_pause();
        self.pending.get().events.extend(self.mailbox.take_dismissal().map(Event::Closed));
        if self.timeout_at <= self.now {
            self.find_timeouts();
        }
        self.release_synced();
    }

    /// Completes what was gathered and gives back every buffer. Gives the time by which it needs a turn.
    pub fn end_turn(&mut self) -> Timestamp {
        self.flush();
        self.release_synced();
        self.report_traffic();
        let pending = self.pending.get();
        pending.in_hand = None;
        if pending.has_events() {
            self.mailbox.waker.wake_by_ref();
        }
        self.pending.release_if(Pending::is_idle);
        let is_held_up = self.awaits_memory || self.is_paused();
        let review_at = if is_held_up { self.now + REVIEW_EVERY } else { Timestamp::NEVER };
        self.timeout_at
            .min(review_at)
            .min(self.login_expires_at())
            .min(self.paced_until().unwrap_or(Timestamp::NEVER))
    }

    /// Makes all that was gathered take effect.
    #[inline]
    pub fn flush(&mut self) {
        if self.pending.peek().is_some_and(Pending::has_gathered) {
            self.flush_gathered();
        }
    }

    fn flush_gathered(&mut self) {
        let Self { vhost, sources, channels, .. } = self;
        let Pending { staged, settled, changes, due, unreported, .. } = self.pending.get();
        let mut work = Work::new(vhost, self.now, take(changes));
        settle::tell_queues(take(settled), sources, channels, due, &mut work);
        let report = match take(staged) {
            messages if messages.is_empty() => Report::default(),
            messages => work.publish(messages, Publisher::Client(self.own_subscription)),
        };
        work.finish();
        let (position, wrote) = (work.position, work.wrote);
        drop(work);
        if !report.messages.is_empty() {
            unreported.published += report.messages.len() as u64;
            self.review_batch(&report, wrote);
        }
        self.answer(report, position);
    }

    /// Does a job on queues, after all that was gathered.
    fn work<T>(&mut self, job: impl FnOnce(&mut Work<'_>) -> T) -> T {
        self.flush();
        let (result, position) = self.work_now(job);
        self.acceptance.written = self.acceptance.written.max(position);
        result
    }

    fn work_now<T>(&self, job: impl FnOnce(&mut Work<'_>) -> T) -> (T, Position) {
        let mut work = Work::new(&self.vhost, self.now, Changes::default());
        let result = job(&mut work);
        work.finish();
        (result, work.position)
    }

    /// Changes the topology. `job` tells whether it concerned something durable, whose definition is then
    /// waited for even if another client made it.
    fn edit<T>(
        &mut self,
        job: impl FnOnce(&mut crate::vhost::Topology, &mut Work<'_>) -> Result<(T, bool), Error>,
    ) -> Result<T, Error> {
        let (result, position) = self.work(|work| {
            let mut others = Position::default();
            let result = work.edit(|topology, work| {
                others = topology.edited_at;
                job(topology, work)
            });
            result.map(|(result, durable)| {
                (result, if durable { others.max(work.position) } else { work.position })
            })
        })?;
        self.acceptance.defined = self.acceptance.defined.max(position);
        Ok(result)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.vhost.clients.lock().remove(&self.mailbox.id);
        let channels: Vec<_> = self.channels.iter().map(|(key, _)| ChannelId(key as u32)).collect();
        channels.into_iter().for_each(|channel| self.close_channel(channel));
        self.flush();
        self.report_traffic();
        for queue in take(&mut self.exclusive_queues) {
            self.work(|work| work.edit(|topology, work| topology.remove(Edit::DeleteQueue(&queue), work)));
        }
        self.announce_departure();
    }
}
