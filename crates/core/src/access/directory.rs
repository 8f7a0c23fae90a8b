//! The users and limits that hold now: what the configuration declares, over what is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::login::GuestOnly;
use super::seat::Connections;
use super::{Account, Authenticator, GUEST, Origin, Quota, User};
use crate::Timestamp;

/// What the configuration says. It is never stored, and nothing else can change it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub users: Vec<Account>,
    /// They are made if they are missing.
    pub vhosts: BTreeMap<String, Quota>,
    /// Whom a client without credentials acts as, wherever it connects from.
    pub anonymous_user: Option<String>,
    /// Does away with `guest` even if no user is declared.
    pub without_guest: bool,
}

pub(super) type Users = BTreeMap<Arc<str>, Arc<User>>;

pub(crate) struct Directory {
    /// Held for the whole of a change, and before any other lock.
    pub(super) changing: Mutex<()>,
    /// No other lock is taken under it.
    pub(super) state: RwLock<State>,
    pub(super) connections: Mutex<Connections>,
    /// The latest token of each name that has logged in with one.
    pub(super) bearers: Mutex<HashMap<Arc<str>, Arc<User>>>,
}

pub(super) struct State {
    pub(super) stored: BTreeMap<String, Account>,
    pub(super) stored_limits: BTreeMap<String, Quota>,
    pub(super) declared_limits: BTreeMap<String, Quota>,
    pub(super) anonymous_user: Option<Arc<str>>,
    /// That user with a lineage of its own, so that its logins can end while the user's stay.
    anonymous: Option<Arc<User>>,
    pub(super) has_declared_users: bool,
    pub(super) users: Users,
    pub(super) authenticator: Arc<dyn Authenticator>,
}

impl Default for Directory {
    fn default() -> Self {
        let state = State {
            stored: BTreeMap::new(),
            stored_limits: BTreeMap::new(),
            declared_limits: BTreeMap::new(),
            anonymous_user: None,
            anonymous: None,
            has_declared_users: false,
            users: Users::new(),
            authenticator: Arc::new(GuestOnly),
        };
        let directory = Self {
            changing: Mutex::default(),
            state: state.into(),
            connections: Mutex::default(),
            bearers: Mutex::default(),
        };
        directory.restore(Account::guest()).expect("guest is a valid account");
        directory
    }
}

impl Directory {
    pub(crate) fn user(&self, name: &str) -> Option<Arc<User>> {
        self.state.read().users.get(name).cloned()
    }

    /// What has become of a login. `None` if its user was deleted, has a new password, or is no longer the
    /// anonymous one that it logged in as.
    pub(crate) fn successor(&self, user: &Arc<User>) -> Option<Arc<User>> {
        if !user.is_replaced() {
            return Some(user.clone());
        }
        let state = self.state.read();
        let mut candidates = state.users.get(&user.name).into_iter().chain(&state.anonymous);
        candidates.find(|current| Arc::ptr_eq(&current.lineage, &user.lineage)).cloned()
    }

    pub(crate) fn vhost_limits(&self, vhost: &str) -> Quota {
        let state = self.state.read();
        state.declared_limits.get(vhost).or(state.stored_limits.get(vhost)).copied().unwrap_or_default()
    }

    pub(super) fn authenticator(&self) -> Arc<dyn Authenticator> {
        self.state.read().authenticator.clone()
    }

    /// `None` if no `anonymous_user` is set.
    pub(super) fn anonymous_user(&self) -> Option<Result<Arc<User>, String>> {
        let state = self.state.read();
        let name = state.anonymous_user.as_ref()?;
        Some(state.anonymous.clone().ok_or_else(|| format!("no user is called {name:?}")))
    }

    pub(super) fn has_declared_users(&self) -> bool {
        self.state.read().has_declared_users
    }

    pub(super) fn remember_bearer(&self, user: &Arc<User>, now: Timestamp) {
        let mut bearers = self.bearers.lock();
        if bearers.len() == bearers.capacity() {
            bearers.retain(|_, bearer| bearer.expires_at() > now);
            let live = bearers.len();
            bearers.reserve(live);
        }
        bearers.insert(user.name.clone(), user.clone());
    }

    /// An empty record says that the built-in `guest` was deleted.
    pub(crate) fn restore_user(&self, record: &[u8]) -> Option<()> {
        if !record.is_empty() {
            return self.restore(serde_json::from_slice(record).ok()?);
        }
        let mut state = self.state.write();
        state.stored.remove(GUEST);
        state.users.remove(GUEST);
        Some(())
    }

    pub(crate) fn restore_limits(&self, vhost: &[u8], record: &[u8]) -> Option<()> {
        let (vhost, limits) = (str::from_utf8(vhost).ok()?, serde_json::from_slice(record).ok()?);
        self.state.write().stored_limits.insert(vhost.into(), limits);
        Some(())
    }

    fn restore(&self, account: Account) -> Option<()> {
        let (user, mut state) = (User::new(account.clone(), Origin::Stored).ok()?, self.state.write());
        state.users.insert(user.name.clone(), user.into());
        state.stored.insert(account.name.clone(), account);
        Some(())
    }
}

/// The users whom a change concerns.
#[derive(Default)]
pub(super) struct Concerned {
    pub(super) changed: BTreeSet<Arc<str>>,
    pub(super) removed: BTreeSet<Arc<str>>,
}

impl State {
    pub(super) fn put(&mut self, mut user: User, concerned: &mut Concerned) {
        if let Some(old) = self.users.get(&user.name) {
            if old.account == user.account && old.origin == user.origin {
                return;
            }
            user.succeed(old);
            old.replaced.store(true, Ordering::Release);
        }
        concerned.changed.insert(user.name.clone());
        self.users.insert(user.name.clone(), user.into());
    }

    /// Brings the anonymous logins in line with the user that `anonymous_user` names now.
    pub(super) fn follow_anonymous(&mut self, concerned: &mut Concerned) {
        let named = self.anonymous_user.as_ref().and_then(|name| self.users.get(name));
        if named.map(|user| &user.account) == self.anonymous.as_ref().map(|user| &user.account) {
            return;
        }
        let mut new = named.and_then(|user| User::new(user.account.clone(), user.origin).ok());
        if let Some(old) = &self.anonymous {
            if let Some(new) = new.as_mut().filter(|new| new.name == old.name) {
                new.succeed(old);
            }
            old.replaced.store(true, Ordering::Release);
            concerned.changed.insert(old.name.clone());
        }
        self.anonymous = new.map(Arc::new);
    }

    pub(super) fn remove(&mut self, name: &str, concerned: &mut Concerned) {
        if let Some(old) = self.users.remove(name) {
            old.replaced.store(true, Ordering::Release);
            concerned.changed.insert(old.name.clone());
            concerned.removed.insert(old.name.clone());
        }
    }
}
