//! Keeps a client's rights up with its user, which may be changed or deleted, and whose token may expire.

use std::sync::Arc;

use super::{Client, Event};
use crate::{Account, Error, Origin, Timestamp, User};

impl Client {
    /// Takes a fresh login of the same user, as when a token is renewed.
    pub fn renew(&mut self, user: Arc<User>) -> Result<(), Error> {
        if *user.name != *self.login() {
            return Err(Error::AccessRefused("the new secret belongs to another user".into()));
        }
        self.user = Some(user);
        self.adopt_rights()
    }

    #[inline]
    pub(super) fn review_access(&mut self) {
        if self.user.as_ref().is_some_and(|user| user.is_replaced() || user.expires_at() <= self.now) {
            self.follow_user();
        }
    }

    /// What has arrived behind a lost login is still handled in this turn, and so gets no rights.
    #[cold]
    fn follow_user(&mut self) {
        let Some(old) = self.user.clone() else { return };
        let ended = |reason: &str| Err(Error::AccessRefused(reason.into()));
        let outcome = match self.vhost.node.directory.successor(&old) {
            None => ended("the user was deleted, has a new password, or is no longer anonymous_user"),
            Some(user) if user.expires_at() <= self.now => ended("the token has expired"),
            Some(user) => {
                self.user = Some(user);
                self.adopt_rights()
            }
        };
        if let Err(reason) = outcome {
            tracing::info!(user = ?old.name, "closing a connection: {:?}", reason.to_string());
            let nobody =
                User::new(Account { name: old.name.to_string(), ..Account::default() }, Origin::Stored);
            self.user = Some(nobody.map_or(old, Arc::new));
            self.forget_exchanges();
            self.depart(super::Departure::AccessRevoked);
            self.pending.get().events.push_back(Event::Closed(reason));
        }
    }

    /// Fails if it is doing something that it no longer may.
    fn adopt_rights(&mut self) -> Result<(), Error> {
        self.forget_exchanges();
        self.user.iter().try_for_each(|user| self.vhost.check_entry(user))?;
        let consumed = self.sources.iter().filter(|(_, source)| source.seat.is_some());
        let queues: Vec<_> = consumed.map(|(_, source)| source.queue.clone()).collect();
        queues.iter().try_for_each(|queue| self.authorize_reading(queue))?;
        self.screen();
        Ok(())
    }

    pub(super) fn login_expires_at(&self) -> Timestamp {
        self.user.as_ref().map_or(Timestamp::NEVER, |user| user.expires_at())
    }
}
