//! Counts what users and vhosts have open, for their limits.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Quota, User};
use crate::Error;
use crate::vhost::Vhost;

/// A connection's place within the limits of its user and of its vhost.
pub(crate) struct Seat(Arc<Vhost>, Arc<User>);

impl Seat {
    pub(crate) fn take(vhost: &Arc<Vhost>, user: &Arc<User>) -> Result<Self, Error> {
        let directory = &vhost.node.directory;
        let limit = |limits: Quota| limits.max_connections.map_or(usize::MAX, |limit| limit as usize);
        let (own, shared) = (limit(user.account.limits), limit(directory.vhost_limits(&vhost.name)));
        let mut connections = directory.connections.lock();
        Error::check_room("connections of this user", connections.by_user.get(&user.name), own)?;
        Error::check_room("connections to this vhost", connections.by_vhost.get(&vhost.name), shared)?;
        connections.by_user.add(&user.name);
        connections.by_vhost.add(&vhost.name);
        Ok(Self(vhost.clone(), user.clone()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut connections = self.0.node.directory.connections.lock();
        connections.by_user.remove(&self.1.name);
        connections.by_vhost.remove(&self.0.name);
    }
}

#[derive(Default)]
pub(super) struct Connections {
    by_user: Tally,
    by_vhost: Tally,
}

/// A count for each name. It forgets a name at zero.
#[derive(Default)]
pub(crate) struct Tally(HashMap<Arc<str>, usize>);

impl Tally {
    pub(crate) fn get(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub(crate) fn add(&mut self, name: &Arc<str>) {
        *self.0.entry(name.clone()).or_default() += 1;
    }

    pub(crate) fn remove(&mut self, name: &str) {
        match self.0.get_mut(name) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(name)),
        }
    }
}
