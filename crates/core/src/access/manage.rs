//! Changes of users and limits: checked, and then stored.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::directory::{Concerned, State};
use super::enforce::enforce;
use super::{Account, Authenticator, Declared, Directory, GUEST, Origin, PasswordHash, Quota, User};
use crate::definition::Key;
use crate::storage::{Change, Position, Storage};
use crate::{Broker, Error, Timestamp};

/// A change holds at once. Await this to know that it is on disk.
pub struct Synced(Arc<dyn Storage>, Position);

impl Future for Synced {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_synced(self.1, context.waker()).map_err(Error::from)
    }
}

impl Broker {
    fn directory(&self) -> &Directory {
        &self.node().directory
    }

    /// Ends once all that has been handed to the storage so far is on disk.
    pub fn synced(&self) -> Synced {
        let (node, key) = (self.node(), Key::LastId.encode());
        let _journal = node.journal.lock();
        let mark = Change::Put { key, value: node.new_id().to_le_bytes().to_vec() };
        Synced(node.storage.clone(), node.storage.append(vec![mark]))
    }

    /// Sorted by name.
    pub fn accounts(&self) -> Vec<Account> {
        let (vhosts, state) = (self.all_vhosts(), self.directory().state.read());
        state
            .users
            .values()
            .map(|user| user.account.within(vhosts.iter().map(|vhost| &*vhost.name)))
            .collect()
    }

    pub fn account(&self, name: &str) -> Option<Account> {
        Some(self.user(name)?.account.within(self.all_vhosts().iter().map(|vhost| &*vhost.name)))
    }

    /// The user of the last token that logged in under this name, to act for it once it has gone. It may have expired.
    pub fn bearer(&self, name: &str) -> Option<Arc<User>> {
        self.directory().bearers.lock().get(name).cloned()
    }

    /// The slow hash for a new password, computed on another thread.
    pub async fn hash_password(&self, password: &[u8]) -> Result<PasswordHash, Error> {
        self.directory().authenticator().hash(password).await.map_err(Error::Precondition)
    }

    /// Anonymous clients are let in while `guest` has the hash that it started with. This gives that very hash
    /// for any other of the same password, such as every export of RabbitMQ holds.
    pub async fn keep_guest_open(&self, hash: PasswordHash) -> PasswordHash {
        let candidate =
            User::new(Account { password: Some(hash.clone()), ..Account::guest() }, Origin::Stored);
        let nowhere = crate::session::Peer::new(([0; 4], 0).into());
        let authenticator = self.directory().authenticator();
        let checked =
            authenticator.authenticate(&nowhere, candidate.ok().map(Arc::new), GUEST.as_bytes()).await;
        Account::guest().password.filter(|_| checked.is_ok()).unwrap_or(hash)
    }

    /// Every check of [`Broker::put_accounts`] but one: that the vhosts exist.
    pub fn check_account(&self, account: &Account) -> Result<(), Error> {
        self.compile(account.clone()).map(drop)
    }

    /// Adds or replaces all of them, or none.
    pub fn put_accounts(&self, accounts: Vec<Account>, now: Timestamp) -> Result<Synced, Error> {
        let _changing = self.directory().changing.lock();
        self.store_accounts(accounts, now)
    }

    /// Changes an account with no other change in between. If there is none, `edit` gets `None`. It must not
    /// change users itself.
    pub fn update_account(
        &self,
        name: &str,
        now: Timestamp,
        edit: impl FnOnce(Option<Account>) -> Result<Account, Error>,
    ) -> Result<Synced, Error> {
        let _changing = self.directory().changing.lock();
        self.store_accounts(vec![edit(self.account(name))?], now)
    }

    /// Also ends its connections and deletes its subscriptions. `None` if there is no such user.
    pub fn delete_account(&self, name: &str, now: Timestamp) -> Result<Option<Synced>, Error> {
        let _changing = self.directory().changing.lock();
        let key = Key::User(name.as_bytes()).encode();
        let record = match self.user(name).map(|user| user.origin) {
            None => return Ok(None),
            Some(Origin::Configuration) => return Err(is_declared("user", name)),
            Some(_) if name == GUEST => Change::Put { key, value: Vec::new() },
            Some(_) => Change::Delete { key },
        };
        Ok(Some(self.change(vec![record], now, |state, concerned| {
            state.stored.remove(name);
            state.remove(name, concerned);
        })))
    }

    pub fn vhost_limits(&self, vhost: &str) -> Quota {
        self.directory().vhost_limits(vhost)
    }

    /// A lower limit turns away what is new, and ends nothing.
    pub fn set_vhost_limits(&self, vhost: &str, limits: Quota, now: Timestamp) -> Result<Synced, Error> {
        let _changing = self.directory().changing.lock();
        self.check_vhost(vhost)?;
        if self.directory().state.read().declared_limits.get(vhost).is_some_and(|own| *own != limits) {
            return Err(is_declared("limits of vhost", vhost));
        }
        let record = put(Key::VhostLimits(vhost.as_bytes()), &limits);
        Ok(self.change(vec![record], now, |state, _| _ = state.stored_limits.insert(vhost.into(), limits)))
    }

    /// Replaces all that the configuration says about access. If any of it is wrong, nothing changes.
    pub fn declare_access(
        &self,
        declared: Declared,
        authenticator: Arc<dyn Authenticator>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let _changing = self.directory().changing.lock();
        let has_declared_users = !declared.users.is_empty() || declared.without_guest;
        let mut names = BTreeSet::new();
        let mut users = Vec::new();
        for account in declared.users {
            if !names.insert(account.name.clone()) {
                return Err(Error::Precondition(format!("user {:?} is declared twice", account.name)));
            }
            users.push(compile(account, Origin::Configuration, &*authenticator)?);
        }
        for account in self.directory().state.read().stored.values() {
            if !(account.name == GUEST && has_declared_users) && names.insert(account.name.clone()) {
                users.push(User::new(account.clone(), Origin::Stored)?);
            }
        }
        if let Some(name) = declared.anonymous_user.as_ref().filter(|name| !names.contains(*name)) {
            return Err(Error::Precondition(format!("anonymous_user {name:?} is not a user")));
        }
        declared.vhosts.keys().try_for_each(|vhost| self.declare_vhost(vhost, now))?;
        self.change(Vec::new(), now, |state, concerned| {
            let gone: Vec<_> = state.users.keys().filter(|name| !names.contains(&***name)).cloned().collect();
            gone.iter().for_each(|name| state.remove(name, concerned));
            users.into_iter().for_each(|user| state.put(user, concerned));
            state.declared_limits = declared.vhosts;
            state.declared_limits.retain(|_, limits| *limits != Quota::default());
            state.anonymous_user = declared.anonymous_user.map(Arc::from);
            (state.has_declared_users, state.authenticator) = (has_declared_users, authenticator);
        });
        Ok(())
    }

    /// A later vhost of the same name must not inherit permissions or limits.
    pub(crate) fn forget_vhost(&self, vhost: &str, now: Timestamp) {
        let _changing = self.directory().changing.lock();
        let mut accounts: Vec<_> = {
            let state = self.directory().state.read();
            state
                .stored
                .values()
                .filter(|account| account.vhosts().any(|own| own == vhost))
                .cloned()
                .collect()
        };
        let mut records = vec![Change::Delete { key: Key::VhostLimits(vhost.as_bytes()).encode() }];
        for account in &mut accounts {
            account.permissions.remove(vhost);
            account.topic_permissions.remove(vhost);
            records.push(put(Key::User(account.name.as_bytes()), account));
        }
        self.change(records, now, |state, concerned| {
            state.stored_limits.remove(vhost);
            for account in accounts {
                if state.users.get(&*account.name).is_some_and(|user| user.origin == Origin::Stored) {
                    User::new(account.clone(), Origin::Stored)
                        .into_iter()
                        .for_each(|user| state.put(user, concerned));
                }
                state.stored.insert(account.name.clone(), account);
            }
        });
    }

    fn check_vhost(&self, vhost: &str) -> Result<(), Error> {
        if self.has_vhost(vhost) { Ok(()) } else { Err(Error::NoVhost(vhost.into())) }
    }

    /// `None` if there is nothing to store, as when a broker is given its own definitions.
    fn compile(&self, account: Account) -> Result<Option<User>, Error> {
        match self.user(&account.name).map(|user| user.origin) {
            Some(Origin::Configuration) if self.account(&account.name).as_ref() == Some(&account) => Ok(None),
            Some(Origin::Configuration) => Err(is_declared("user", &account.name)),
            _ => compile(account, Origin::Stored, &*self.directory().authenticator()).map(Some),
        }
    }

    fn store_accounts(&self, accounts: Vec<Account>, now: Timestamp) -> Result<Synced, Error> {
        let mut users = Vec::new();
        for account in accounts {
            account.vhosts().try_for_each(|vhost| self.check_vhost(vhost))?;
            users.extend(self.compile(account)?);
        }
        let records = users.iter().map(|user| put(Key::User(user.name.as_bytes()), &user.account)).collect();
        Ok(self.change(records, now, |state, concerned| {
            for user in users {
                state.stored.insert(user.account.name.clone(), user.account.clone());
                if !(*user.name == *GUEST && state.has_declared_users) {
                    state.put(user, concerned);
                }
            }
        }))
    }

    /// The records go last, so that their sync covers the consequences too.
    fn change(
        &self,
        records: Vec<Change>,
        now: Timestamp,
        edit: impl FnOnce(&mut State, &mut Concerned),
    ) -> Synced {
        let mut concerned = Concerned::default();
        let mut state = self.directory().state.write();
        edit(&mut state, &mut concerned);
        state.follow_anonymous(&mut concerned);
        drop(state);
        self.all_vhosts().iter().for_each(|vhost| enforce(vhost, &concerned, now));
        let (node, mut position) = (self.node(), Position::default());
        if !records.is_empty() {
            let _journal = node.journal.lock();
            position = node.storage.append(records);
        }
        Synced(node.storage.clone(), position)
    }
}

fn compile(account: Account, origin: Origin, authenticator: &dyn Authenticator) -> Result<User, Error> {
    let name = account.name.clone();
    let of_user = |cause: String| Error::Precondition(format!("user {name:?}: {cause}"));
    account.password.iter().try_for_each(|hash| authenticator.validate(hash)).map_err(of_user)?;
    User::new(account, origin).map_err(|error| of_user(error.to_string()))
}

fn put(key: Key<'_>, value: &impl serde::Serialize) -> Change {
    Change::Put { key: key.encode(), value: serde_json::to_vec(value).expect("its maps have text for keys") }
}

fn is_declared(what: &str, name: &str) -> Error {
    Error::Precondition(format!("the configuration declares the {what} '{name}'; change it there"))
}
