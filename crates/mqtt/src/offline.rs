//! What happens to a session without its client: recovery, the delayed will, and its end.

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::{Client, ClientInfo, Error, Protocol, QueueHandle, Timestamp};

use crate::adapter::Shared;
use crate::filter::Request;
use crate::groups::GROUP_PREFIX;
use crate::notes::{Notes, Saved};
use crate::session_id::{SESSION_PREFIX, SessionId};

const MOST_PER_TICK: usize = 2048;

impl Shared {
    pub(crate) fn recover(&self, now: Timestamp) {
        for (vhost, queue) in self.broker.subscriptions(SESSION_PREFIX) {
            let session = SessionId { vhost, client_id: queue.name()[SESSION_PREFIX.len()..].into() };
            let mut saved = self.read(&queue);
            if saved.terms.left_at.is_none() {
                // The broker went down under its client. Written down, so that further restarts add no time.
                saved.terms.left_at = Some(now);
                let noted = self.housekeeper(&session.vhost, now).map(|mut client| {
                    Notes(&mut client, &queue).set_terms(saved.terms);
                });
                session.report("cannot recover an MQTT session", noted);
            }
            for group in saved.filters.iter().filter_map(|(_, request)| request.group()) {
                self.groups.recall(session.vhost.clone(), group, &queue);
            }
            self.leases.schedule(session, saved.due_at());
        }
        for (vhost, queue) in self.broker.subscriptions(GROUP_PREFIX) {
            self.check_group(&vhost, queue.name(), now);
        }
    }

    fn check_group(&self, vhost: &Arc<str>, group: &str, now: Timestamp) {
        let checked = self
            .housekeeper(vhost, now)
            .and_then(|mut client| self.groups.end_if_deserted(&mut client, group));
        if let Err(error) = checked {
            tracing::warn!(?vhost, ?group, error = ?error.to_string(), "cannot delete a shared subscription");
        }
    }

    pub(crate) fn tick(&self, now: Timestamp) {
        for (vhost, group) in self.groups.due_for_check(now, |vhost| self.broker.has_vhost(vhost)) {
            self.check_group(&vhost, &group, now);
        }
        for mut lease in std::iter::from_fn(|| self.leases.claim_due(now)).take(MOST_PER_TICK) {
            lease.due_at = Timestamp::NEVER;
            let session = lease.session().clone();
            let caught_up = self.housekeeper(&session.vhost, now).and_then(|mut client| {
                let found = self.catch_up(&mut client, &session, now)?;
                lease.due_at = found.map_or(Timestamp::NEVER, |(_, saved)| saved.due_at());
                Ok(())
            });
            session.report("cannot expire an MQTT session", caught_up);
        }
    }

    /// Does what is due for a session whose lease the caller holds, and gives the session if it still exists.
    pub(crate) fn catch_up(
        &self,
        client: &mut Client,
        session: &SessionId,
        now: Timestamp,
    ) -> Result<Option<(QueueHandle, Saved)>, Error> {
        let Some(queue) = client.find_subscription(&session.queue_name())? else { return Ok(None) };
        let mut saved = self.read(&queue);
        if saved.will_at() <= now {
            self.publish_will(&mut saved, &queue, session, now);
            Notes(client, &queue).set_will(None);
        }
        if saved.expires_at() <= now {
            return self
                .discard(client, &queue, saved.filters.iter().map(|(_, request)| request))
                .map(|()| None);
        }
        Ok(Some((queue, saved)))
    }

    /// Ends a session whose lease the caller holds, before its time.
    pub(crate) fn end(&self, session: &SessionId, now: Timestamp) -> Result<(), Error> {
        let client = &mut self.housekeeper(&session.vhost, now)?;
        let Some((queue, mut saved)) = self.catch_up(client, session, now)? else { return Ok(()) };
        self.publish_will(&mut saved, &queue, session, now);
        self.discard(client, &queue, saved.filters.iter().map(|(_, request)| request))
    }

    /// Ends a session. Groups are left last, since recovery deletes those that have no members.
    pub(crate) fn discard<'a>(
        &self,
        client: &mut Client,
        queue: &QueueHandle,
        filters: impl Iterator<Item = &'a Request>,
    ) -> Result<(), Error> {
        client.delete_queue(queue, false, false)?;
        filters.filter_map(Request::group).try_for_each(|group| self.groups.leave(client, &group, queue))
    }

    /// Its note goes in the same append as the message.
    fn publish_will(&self, saved: &mut Saved, queue: &QueueHandle, session: &SessionId, now: Timestamp) {
        let Some(will) = saved.will.take() else { return };
        let published = self.executor(saved, queue, session, now).map(|mut client| {
            // [MQTT-3.8.3-3]
            client.own_subscription(queue);
            will.publish(&mut client, session);
            Notes(&mut client, queue).set_will(None);
        });
        session.report("cannot publish an MQTT will", published);
    }

    /// Who publishes a delayed will: the session's user, with the rights that it has now.
    fn executor(
        &self,
        saved: &Saved,
        queue: &QueueHandle,
        session: &SessionId,
        now: Timestamp,
    ) -> Result<Client, Error> {
        let user =
            queue.keeper().and_then(|name| self.broker.user(name).or_else(|| self.broker.bearer(name)));
        let Some(user) = user else {
            // A restart forgets tokens. This one allowed the will at CONNECT, and its rights never change.
            return match saved.token_expires_at {
                Some(expires_at) if now < expires_at => self.housekeeper(&session.vhost, now),
                Some(_) => Err(Error::AccessRefused("its token has expired".into())),
                None => Err(Error::AccessRefused("its user no longer exists".into())),
            };
        };
        // It is no connection, so no limit on those applies.
        let info = ClientInfo { protocol: Protocol::Internal, ..session.client_info() };
        let mut client = self.broker.connect(user, &session.vhost, info, Waker::noop().clone())?;
        client.begin_turn(now);
        Ok(client)
    }

    /// A cap that was lowered holds for sessions that exist, too.
    pub(crate) fn read(&self, queue: &QueueHandle) -> Saved {
        let mut saved = Saved::read(queue);
        saved.terms.expiry_seconds = self.settings.session_expiry(saved.terms.expiry_seconds);
        saved
    }

    fn housekeeper(&self, vhost: &Arc<str>, now: Timestamp) -> Result<Client, Error> {
        let mut client = self.broker.connect_internally(vhost)?;
        client.begin_turn(now);
        Ok(client)
    }
}
