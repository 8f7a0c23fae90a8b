//! Who holds which session. One connection or timer does at a time, and a newer connection evicts an older.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Poll, Waker};

use crossmq_core::{OnDemand, Qos, Timestamp};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::codec::Reason;
use crate::failure::Failure;
use crate::session_id::SessionId;

#[derive(Default)]
pub(crate) struct Leases {
    state: Mutex<State>,
    /// No timer is due before this.
    quiet_until: AtomicU64,
}

#[derive(Default)]
struct State {
    held: HashSet<BySession>,
    /// Of sessions that nobody holds.
    timers: HashMap<SessionId, Timestamp>,
    by_time: BTreeSet<(Timestamp, SessionId)>,
}

struct Holder {
    session: SessionId,
    /// `None` for a timer.
    login: Option<Box<str>>,
    waker: Waker,
    evicted: AtomicBool,
    /// Whether it is an operator who wants the session, to end it.
    condemned: AtomicBool,
    extras: Mutex<OnDemand<Extras>>,
}

/// What few holders have.
#[derive(Default)]
struct Extras {
    successors: Vec<Waker>,
    /// The subscriptions that are more than a binding, for an operator to see.
    filters: Filters,
}

struct BySession(Arc<Holder>);

impl Borrow<SessionId> for BySession {
    fn borrow(&self) -> &SessionId {
        &self.0.session
    }
}

impl Hash for BySession {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.session.hash(state);
    }
}

impl PartialEq for BySession {
    fn eq(&self, other: &Self) -> bool {
        self.0.session == other.0.session
    }
}

impl Eq for BySession {}

pub(crate) type Filters = BTreeMap<String, Qos>;

/// The right to use a session, until it is dropped.
pub(crate) struct Lease {
    leases: Arc<Leases>,
    holder: Arc<Holder>,
    /// When the session will next need attention, if no client takes it up before.
    pub(crate) due_at: Timestamp,
}

impl Leases {
    /// Asks the present holder to leave, if there is one, and wakes `waker` once it has.
    pub(crate) fn claim(
        self: &Arc<Self>,
        session: &SessionId,
        login: &str,
        waker: &Waker,
    ) -> Poll<Result<Lease, Failure>> {
        let mut state = self.state.lock();
        let Some(BySession(holder)) = state.held.get(session) else {
            return Poll::Ready(Ok(self.grant(&mut state, session.clone(), Some(login), waker)));
        };
        if holder.login.as_deref().is_some_and(|other| other != login) {
            return Poll::Ready(Err(Failure::new(
                Reason::NotAuthorized,
                "the client id belongs to another user",
            )));
        }
        let mut extras = holder.extras.lock();
        let successors = &mut extras.get().successors;
        if !successors.iter().any(|successor| successor.will_wake(waker)) {
            successors.push(waker.clone());
        }
        holder.evicted.store(true, Ordering::Relaxed);
        holder.waker.wake_by_ref();
        Poll::Pending
    }

    pub(crate) fn condemn(&self, session: &SessionId) {
        if let Some(BySession(holder)) = self.state.lock().held.get(session) {
            holder.condemned.store(true, Ordering::Relaxed);
        }
    }

    /// The ids of the clients that are connected.
    pub(crate) fn online(&self, vhost: &str) -> Vec<Arc<str>> {
        let state = self.state.lock();
        let clients =
            state.held.iter().filter(|held| held.0.login.is_some() && *held.0.session.vhost == *vhost);
        clients.map(|held| held.0.session.client_id.clone()).collect()
    }

    /// The login of a session's client, and the filters that it has [shown](Lease::show_filter).
    pub(crate) fn holder(&self, session: &SessionId) -> Option<(Arc<str>, Filters)> {
        let holder = self.state.lock().held.get(session)?.0.clone();
        let filters = holder.extras.lock().peek().map(|extras| extras.filters.clone());
        Some((holder.login.as_deref()?.into(), filters.unwrap_or_default()))
    }

    /// A session whose time has come.
    pub(crate) fn claim_due(self: &Arc<Self>, now: Timestamp) -> Option<Lease> {
        if now.0 < self.quiet_until.load(Ordering::Relaxed) {
            return None;
        }
        let mut state = self.state.lock();
        let first = state.by_time.first().cloned();
        self.quiet_until.store(first.as_ref().map_or(Timestamp::NEVER, |first| first.0).0, Ordering::Relaxed);
        let (_, session) = first.filter(|(at, _)| *at <= now)?;
        Some(self.grant(&mut state, session, None, Waker::noop()))
    }

    /// For a session that nobody holds and that has no timer.
    pub(crate) fn schedule(&self, session: SessionId, at: Timestamp) {
        self.set_timer(&mut self.state.lock(), session, at);
    }

    fn set_timer(&self, state: &mut State, session: SessionId, at: Timestamp) {
        if at != Timestamp::NEVER {
            state.timers.insert(session.clone(), at);
            state.by_time.insert((at, session));
            self.quiet_until.fetch_min(at.0, Ordering::Relaxed);
        }
    }

    fn grant(
        self: &Arc<Self>,
        state: &mut State,
        session: SessionId,
        login: Option<&str>,
        waker: &Waker,
    ) -> Lease {
        let due_at = state.timers.remove(&session).unwrap_or(Timestamp::NEVER);
        state.by_time.remove(&(due_at, session.clone()));
        let holder = Arc::new(Holder {
            session,
            login: login.map(Box::from),
            waker: waker.clone(),
            evicted: AtomicBool::new(false),
            condemned: AtomicBool::new(false),
            extras: Mutex::default(),
        });
        state.held.insert(BySession(holder.clone()));
        Lease { leases: self.clone(), holder, due_at }
    }
}

impl Lease {
    pub(crate) fn session(&self) -> &SessionId {
        &self.holder.session
    }

    /// Without a QoS, the filter is gone.
    pub(crate) fn show_filter(&self, filter: &str, qos: Option<Qos>) {
        let mut extras = self.holder.extras.lock();
        let filters = &mut extras.get().filters;
        match qos {
            Some(qos) => filters.insert(filter.into(), qos),
            None => filters.remove(filter),
        };
    }

    pub(crate) fn is_condemned(&self) -> bool {
        self.holder.condemned.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_evicted(&self) -> bool {
        self.holder.evicted.load(Ordering::Relaxed)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.leases.state.lock();
        state.held.remove(self.session());
        self.leases.set_timer(&mut state, self.session().clone(), self.due_at);
        drop(state);
        std::mem::take(&mut *self.holder.extras.lock())
            .into_inner()
            .successors
            .into_iter()
            .for_each(Waker::wake);
    }
}
