//! An account with its patterns compiled, and the questions that can be put to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::pattern::Pattern;
use super::{Account, EVERY_VHOST, Names, Right};
use crate::{Error, Resource, Timestamp};

/// Permissions know the default exchange by this name.
const DEFAULT_EXCHANGE: &str = "amq.default";

/// Where a user comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Stored,
    Configuration,
    Token { expires_at: Timestamp },
}

/// It never changes: a change of the account makes a new one.
#[derive(Debug)]
pub struct User {
    pub name: Arc<str>,
    pub origin: Origin,
    pub(super) account: Account,
    /// By vhost, then in the order of [`Right`].
    resources: Box<[(Box<str>, [Pattern; 3])]>,
    topics: Box<[TopicRule]>,
    /// What a token gives, in place of the two above.
    scopes: Box<[Scope]>,
    /// Shared with those that it replaced, for as long as its logins stay good.
    pub(super) lineage: Arc<()>,
    pub(super) replaced: AtomicBool,
}

#[derive(Debug)]
struct TopicRule {
    vhost: Box<str>,
    exchange: Box<str>,
    write: Pattern,
    read: Pattern,
}

/// One scope of a token, as regular expressions. Scopes add up.
#[derive(Clone, Debug)]
pub struct Grant {
    pub right: Right,
    pub vhosts: String,
    /// Of exchanges and queues.
    pub names: String,
    pub keys: String,
}

#[derive(Debug)]
struct Scope {
    right: Right,
    vhosts: Pattern,
    names: Pattern,
    keys: Pattern,
}

impl User {
    /// Fails if the name or a pattern is not valid.
    pub fn new(account: Account, origin: Origin) -> Result<Self, Error> {
        Error::check_size("length of the user name", account.name.len(), 1024)?;
        if account.name.is_empty() || account.name.contains(char::is_control) {
            return Err(Error::Precondition(format!("invalid user name {:?}", account.name)));
        }
        let mut resources = Vec::new();
        for (vhost, given) in &account.permissions {
            let patterns =
                [Pattern::new(&given.configure)?, Pattern::new(&given.write)?, Pattern::new(&given.read)?];
            resources.push((vhost.as_str().into(), patterns));
        }
        let mut topics = Vec::new();
        for (vhost, exchanges) in &account.topic_permissions {
            for (exchange, given) in exchanges {
                topics.push(TopicRule {
                    vhost: vhost.as_str().into(),
                    exchange: exchange_name(exchange).into(),
                    write: Pattern::new(&given.write)?,
                    read: Pattern::new(&given.read)?,
                });
            }
        }
        Ok(Self {
            name: account.name.as_str().into(),
            origin,
            account,
            resources: resources.into(),
            topics: topics.into(),
            scopes: Box::default(),
            lineage: Arc::default(),
            replaced: false.into(),
        })
    }

    pub fn from_token(account: Account, grants: &[Grant], expires_at: Timestamp) -> Result<Self, Error> {
        let scope = |grant: &Grant| {
            let (vhosts, names) = (Pattern::new(&grant.vhosts)?, Pattern::new(&grant.names)?);
            Ok(Scope { right: grant.right, vhosts, names, keys: Pattern::new(&grant.keys)? })
        };
        let scopes = grants.iter().map(scope).collect::<Result<_, Error>>()?;
        Ok(Self { scopes, ..Self::new(account, Origin::Token { expires_at })? })
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.account.tags.iter().any(|own| own == tag)
    }

    pub fn may_enter(&self, vhost: &str) -> bool {
        self.patterns(vhost).is_some()
            || Rights { user: self, vhost, client_id: None }.scopes().next().is_some()
    }

    /// For the queue or exchange of that name.
    pub fn may(&self, right: Right, vhost: &str, name: &str) -> bool {
        Rights { user: self, vhost, client_id: None }.may(right, name)
    }

    #[inline]
    pub fn expires_at(&self) -> Timestamp {
        if let Origin::Token { expires_at } = self.origin { expires_at } else { Timestamp::NEVER }
    }

    /// Takes over the logins of `old`, unless the password is new.
    pub(super) fn succeed(&mut self, old: &Self) {
        if old.account.password == self.account.password {
            self.lineage = old.lineage.clone();
        }
    }

    pub(crate) fn is_token(&self) -> bool {
        matches!(self.origin, Origin::Token { .. })
    }

    #[inline]
    pub(crate) fn is_replaced(&self) -> bool {
        self.replaced.load(Ordering::Acquire)
    }

    fn patterns(&self, vhost: &str) -> Option<&[Pattern; 3]> {
        let of = |vhost: &str| self.resources.iter().find(|(name, _)| **name == *vhost);
        of(vhost).or_else(|| of(EVERY_VHOST)).map(|(_, patterns)| patterns)
    }

    fn topic_rule(&self, vhost: &str, exchange: &str) -> Option<&TopicRule> {
        let of = |vhost: &str| {
            self.topics
                .iter()
                .find(|rule| *rule.vhost == *vhost && *rule.exchange == *exchange_name(exchange))
        };
        of(vhost).or_else(|| of(EVERY_VHOST).filter(|_| !self.account.permissions.contains_key(vhost)))
    }
}

/// What one client of a user may do in one vhost.
#[derive(Clone, Copy)]
pub(crate) struct Rights<'a> {
    pub(crate) user: &'a User,
    pub(crate) vhost: &'a str,
    pub(crate) client_id: Option<&'a str>,
}

impl<'a> Rights<'a> {
    pub(crate) fn may(self, right: Right, name: &str) -> bool {
        let names = self.user.patterns(self.vhost).map(|patterns| self.expand(&patterns[right as usize]));
        names.is_some_and(|names| names.contains(exchange_name(name).as_bytes()))
            || self.scopes_on(right, name).next().is_some()
    }

    /// The routing keys that it may use on an exchange.
    pub(crate) fn keys(self, right: Right, exchange: &str) -> Names {
        match self.user.topic_rule(self.vhost, exchange) {
            _ if self.user.is_token() => {
                Names::union(self.scopes_on(right, exchange).map(|scope| self.expand(&scope.keys)))
            }
            _ if !self.may(right, exchange) => Names::Nothing,
            Some(rule) => self.expand(if right == Right::Read { &rule.read } else { &rule.write }),
            None => Names::All,
        }
    }

    /// Whether no name or key of the vhost, now or later, is closed to its reading.
    pub(crate) fn reads_everything(self) -> bool {
        let is_all = |pattern| self.expand(pattern).is_all();
        let mut rules =
            self.user.topics.iter().filter_map(|rule| self.user.topic_rule(self.vhost, &rule.exchange));
        let names = self.user.patterns(self.vhost).map(|patterns| &patterns[Right::Read as usize]);
        (names.is_some_and(is_all) && rules.all(|rule| is_all(&rule.read)))
            || self
                .scopes()
                .any(|scope| scope.right == Right::Read && is_all(&scope.names) && is_all(&scope.keys))
    }

    pub(crate) fn check(self, right: Right, kind: &'static str, name: &str) -> Result<(), Error> {
        if self.may(right, name) { Ok(()) } else { Err(self.refusal(right, "", kind, name)) }
    }

    /// `part` is empty, or says which of the resource's keys, as in `every topic in `.
    pub(crate) fn refusal(self, right: Right, part: &str, kind: &'static str, name: &str) -> Error {
        let resource = Resource { kind, name: exchange_name(name).into(), vhost: self.vhost.into() };
        Error::AccessRefused(format!(
            "{right} access to {part}{resource} refused for user '{}'",
            self.user.name
        ))
    }

    pub(crate) fn key_refusal(self, right: Right, exchange: &str, key: &[u8]) -> Error {
        let key = String::from_utf8_lossy(&key[..key.len().min(255)]);
        self.refusal(right, &format!("topic '{key}' in "), "exchange", exchange)
    }

    fn scopes(self) -> impl Iterator<Item = &'a Scope> {
        self.user
            .scopes
            .iter()
            .filter(move |scope| self.expand(&scope.vhosts).contains(self.vhost.as_bytes()))
    }

    fn scopes_on(self, right: Right, name: &str) -> impl Iterator<Item = &'a Scope> {
        let name = exchange_name(name).as_bytes();
        self.scopes().filter(move |scope| scope.right == right && self.expand(&scope.names).contains(name))
    }

    fn expand(self, pattern: &Pattern) -> Names {
        pattern.names([Some(&self.user.name), self.client_id, Some(self.vhost)])
    }
}

fn exchange_name(name: &str) -> &str {
    if name.is_empty() { DEFAULT_EXCHANGE } else { name }
}
