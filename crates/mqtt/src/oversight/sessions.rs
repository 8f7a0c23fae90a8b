//! What an operator sees of sessions, and how an operator ends one.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use crossmq_core::inspect::QueueView;
use crossmq_core::{Error, Qos, Timestamp};

use crate::session_id::{SESSION_PREFIX, SessionId};
use crate::{Mqtt, topic};

#[derive(Clone, Debug)]
pub struct SessionState {
    pub user: Arc<str>,
    pub online: bool,
    /// A clean session has none until it subscribes.
    pub queue: Option<Arc<str>>,
    pub expiry_seconds: u32,
    /// Sorted by filter.
    pub subscriptions: Vec<(String, Qos)>,
}

impl Mqtt {
    /// The client id and queue of every session, online or offline, in no order.
    pub fn sessions(&self, vhost: &str) -> Vec<(Arc<str>, Option<QueueView>)> {
        let online = self.0.leases.online(vhost);
        let mut sessions: foldhash::HashMap<_, _> = online.into_iter().map(|id| (id, None)).collect();
        let queues = self.0.broker.vhost(vhost).map(|vhost| vhost.queues()).unwrap_or_default();
        sessions.extend(
            queues
                .into_iter()
                .filter_map(|queue| Some((queue.name().strip_prefix(SESSION_PREFIX)?.into(), Some(queue)))),
        );
        sessions.into_iter().collect()
    }

    pub fn session(&self, vhost: &str, client_id: &str) -> Option<SessionState> {
        let session = SessionId { vhost: vhost.into(), client_id: client_id.into() };
        let (name, broker) = (session.queue_name(), &self.0.broker);
        let queue = broker.connect_internally(vhost).ok()?.find_subscription(&name).ok()?;
        let saved = queue.as_ref().map(|queue| self.0.read(queue)).unwrap_or_default();
        let (login, mut filters) = self.0.leases.holder(&session).unzip();
        let filters = filters.get_or_insert_default();
        filters.extend(saved.filters.into_iter().map(|(_, request)| (request.filter.into(), request.qos)));
        for binding in broker.vhost(vhost)?.bindings_to_queue(&name) {
            if binding.options().plain_filter {
                let filter = String::from_utf8_lossy(&topic::pattern(binding.key())).into_owned();
                filters.insert(filter, binding.options().max_qos);
            }
        }
        Some(SessionState {
            online: login.is_some(),
            user: login.or_else(|| queue.as_ref()?.keeper().cloned())?,
            queue: queue.map(|queue| queue.name().clone()),
            expiry_seconds: saved.terms.expiry_seconds,
            subscriptions: std::mem::take(filters).into_iter().collect(),
        })
    }

    /// Pending until its client has been disconnected. A will that was still waiting is published.
    pub fn end_session(
        &self,
        vhost: &str,
        client_id: &str,
        waker: &Waker,
        now: Timestamp,
    ) -> Poll<Result<(), Error>> {
        let session = SessionId { vhost: vhost.into(), client_id: client_id.into() };
        let login = self.0.leases.holder(&session).map(|(login, _)| login).unwrap_or_default();
        self.0.leases.condemn(&session);
        let Ok(mut lease) = ready!(self.0.leases.claim(&session, &login, waker)) else {
            return Poll::Ready(Err(Error::Precondition(
                "another user has just taken this client id".into(),
            )));
        };
        self.0.end(&session, now)?;
        lease.due_at = Timestamp::NEVER;
        Poll::Ready(Ok(()))
    }
}
