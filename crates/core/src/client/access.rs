//! What this client may do.

use std::sync::Arc;

use super::{BindTarget, Client};
use crate::access::{Author, Names, Rights, refit};
use crate::definition::QueueKind;
use crate::exchange::is_brokers_own;
use crate::queue::Queue;
use crate::vhost::{Topology, Vhost, copy_keys};
use crate::{Draft, Error, Right, Table, User};

/// A client's identity, apart from the client, for use while the topology is locked.
pub(super) struct Actor {
    user: Arc<User>,
    client_id: Option<Arc<str>>,
}

impl Actor {
    /// Under the topology's lock, a change of rights has either shown itself here or will find the binding.
    pub(super) fn guard(
        &self,
        topology: &Topology,
        vhost: &Vhost,
        source: &str,
        key: &[u8],
    ) -> Option<Arc<Names>> {
        let (Some(user), Some(source)) =
            (vhost.node.directory.successor(&self.user), topology.exchange(source))
        else {
            return Some(Arc::new(Names::Nothing));
        };
        Rights { user: &user, vhost: &vhost.name, client_id: self.client_id.as_deref() }.guard(source, key)
    }

    pub(super) fn author(&self) -> Author {
        Author { user: self.user.name.clone(), client_id: self.client_id.clone() }
    }

    /// Whether there is room for one more of its queues.
    pub(super) fn check_room(&self, topology: &Topology, vhost: &Vhost) -> Result<(), Error> {
        let (own, shared) = (self.user.account().limits, vhost.node.directory.vhost_limits(&vhost.name));
        let made = topology.queues_made.get(&self.user.name);
        [("queues of this user", made, own), ("queues in this vhost", topology.queues.len(), shared)]
            .into_iter()
            .filter_map(|(what, count, limits)| Some((what, count, limits.max_queues? as usize)))
            .try_for_each(|(what, count, limit)| Error::check_room(what, count, limit))
    }
}

impl Client {
    /// `None` for the broker itself.
    pub fn user(&self) -> Option<&Arc<User>> {
        self.user.as_ref()
    }

    /// What to append to the name of a shared subscription to `key`. Members share a queue only if they may read
    /// the same part of what `key` matches, so none can read or use up a message that is not for it.
    pub fn group_suffix(&self, exchange: &str, key: &[u8]) -> Box<str> {
        let guard =
            self.actor().and_then(|actor| actor.guard(&self.vhost.topology(), &self.vhost, exchange, key));
        // No filter has a second `#`.
        guard.map(|guard| format!("##{}", guard.source()).into()).unwrap_or_default()
    }

    pub(super) fn rights(&self) -> Option<Rights<'_>> {
        Some(Rights {
            user: self.user.as_ref()?,
            vhost: &self.vhost.name,
            client_id: self.info().name.as_deref(),
        })
    }

    pub(super) fn actor(&self) -> Option<Actor> {
        Some(Actor { user: self.user.clone()?, client_id: self.info().name.clone() })
    }

    pub(super) fn authorize(&self, right: Right, kind: &'static str, name: &str) -> Result<(), Error> {
        self.rights().map_or(Ok(()), |rights| rights.check(right, kind, name))
    }

    /// Any right on a name is enough to learn whether it exists.
    pub(super) fn authorize_look(&self, kind: &'static str, name: &str) -> Result<(), Error> {
        let others = |refusal| {
            self.authorize(Right::Write, kind, name)
                .or(self.authorize(Right::Configure, kind, name))
                .or(Err(refusal))
        };
        self.authorize(Right::Read, kind, name).or_else(others)
    }

    /// Subscriptions and reply queues need no permission: only their owners get hold of them.
    pub(super) fn authorize_queue(&self, right: Right, queue: &Queue) -> Result<(), Error> {
        match (&queue.kind, self.actor()) {
            (QueueKind::Named, _) => self.authorize(right, "queue", &queue.name),
            (QueueKind::Subscription { keeper: None }, Some(actor)) if right != Right::Configure => {
                let topology = self.vhost.topology();
                let mut bindings =
                    topology.bound(queue, &self.vhost).into_iter().flat_map(|bound| bound.bindings.iter());
                if bindings.all(|binding| {
                    binding.guard == actor.guard(&topology, &self.vhost, &binding.source, &binding.key)
                }) {
                    return Ok(());
                }
                Err(Error::AccessRefused(
                    "that shared subscription is for members with other permissions".into(),
                ))
            }
            _ => Ok(()),
        }
    }

    /// The keys that it may publish to an exchange.
    pub(super) fn writable_keys(&self, exchange: &str) -> Result<Names, Error> {
        self.authorize(Right::Write, "exchange", exchange)?;
        Ok(self.rights().map_or(Names::All, |rights| rights.keys(Right::Write, exchange)))
    }

    #[inline]
    pub(super) fn authorize_keys(&self, allowed: &Names, draft: &Draft<'_>) -> Result<(), Error> {
        // An expression costs more than a comparison with the message before, which has passed already.
        let is_repeat = || {
            let before = self.staged().last().filter(|_| matches!(allowed, Names::Matching(_)));
            before.is_some_and(|before| {
                (before.exchange(), before.routing_key()) == (draft.exchange, draft.routing_key)
            })
        };
        let refused = match draft.routing_key {
            _ if allowed.is_all() => None,
            key if !is_repeat() && !allowed.contains(key) => Some(key),
            _ if !draft.properties.has(crate::message::Notable::COPIES) => None,
            _ => copy_keys(draft.properties).find(|key| !allowed.contains(key)),
        };
        match refused.and_then(|key| Some((key, self.rights()?))) {
            Some((key, rights)) => {
                Err(rights.key_refusal(Right::Write, &String::from_utf8_lossy(draft.exchange), key))
            }
            None => Ok(()),
        }
    }

    /// The pattern must be allowed as if it were a key, as in RabbitMQ. Its guard sees to the keys that it matches.
    pub(super) fn authorize_binding(
        &self,
        source: &str,
        target: BindTarget<'_>,
        key: &[u8],
    ) -> Result<(), Error> {
        let Some(rights) = self.rights() else { return Ok(()) };
        match target {
            BindTarget::Queue(queue) => self.authorize_queue(Right::Write, &queue.0)?,
            BindTarget::Exchange(name) => self.authorize_forwarding(name, None)?,
        }
        rights.check(Right::Read, "exchange", source)?;
        let keys = rights.keys(Right::Read, source);
        let ignores_key =
            || self.vhost.topology().exchange(source).is_some_and(|source| source.ignores_keys());
        if keys.contains(key) || ignores_key() {
            Ok(())
        } else {
            Err(rights.key_refusal(Right::Read, source, key))
        }
    }

    pub(super) fn authorize_exchange_declaration(
        &self,
        name: &str,
        arguments: Table<'_>,
    ) -> Result<(), Error> {
        self.authorize(Right::Configure, "exchange", name)?;
        let (Some(rights), Some(alternate)) = (self.rights(), text(arguments, "alternate-exchange")) else {
            return Ok(());
        };
        if !rights.keys(Right::Read, name).is_all() {
            return Err(rights.refusal(Right::Read, "every topic in ", "exchange", name));
        }
        self.authorize_forwarding(alternate, None)
    }

    pub(super) fn authorize_queue_declaration(
        &self,
        name: &str,
        kind: &QueueKind,
        arguments: Table<'_>,
    ) -> Result<(), Error> {
        let on_name =
            |right| if *kind == QueueKind::Named { self.authorize(right, "queue", name) } else { Ok(()) };
        on_name(Right::Configure)?;
        let Some(exchange) = text(arguments, "x-dead-letter-exchange") else { return Ok(()) };
        on_name(Right::Read)?;
        self.authorize_forwarding(exchange, text(arguments, "x-dead-letter-routing-key"))
    }

    /// A policy that forwards messages can take them from any queue or exchange, another user's session included.
    pub fn authorize_policy(&self, policy: &crate::Policy) -> Result<(), Error> {
        let Some(rights) = self.rights() else { return Ok(()) };
        let sets_key = policy.options.definition.as_table().get("dead-letter-routing-key").is_some();
        if (sets_key || policy.forwards().next().is_some()) && !rights.reads_everything() {
            let (vhost, user) = (rights.vhost, &rights.user.name);
            return Err(Error::AccessRefused(format!(
                "a policy that forwards messages takes read access to all of vhost '{vhost}', refused for user '{user}'"
            )));
        }
        policy.forwards().try_for_each(|exchange| self.authorize_forwarding(exchange, None))
    }

    /// For having the broker publish to `exchange` later: under `key`, or else under any key at all.
    fn authorize_forwarding(&self, exchange: &str, key: Option<&str>) -> Result<(), Error> {
        let Some(rights) = self.rights() else { return Ok(()) };
        match (self.writable_keys(exchange)?, key) {
            _ if is_brokers_own(exchange) => {
                Err(rights.refusal(Right::Write, "internal ", "exchange", exchange))
            }
            (Names::All, _) => Ok(()),
            (keys, Some(key)) if keys.contains(key.as_bytes()) => Ok(()),
            (_, Some(key)) => Err(rights.key_refusal(Right::Write, exchange, key.as_bytes())),
            (_, None) => Err(rights.refusal(Right::Write, "every topic in ", "exchange", exchange)),
        }
    }

    /// The broker cannot follow a token's rights while its bearer is away, so its bindings catch up here.
    pub(super) fn authorize_reading(&mut self, queue: &Queue) -> Result<(), Error> {
        self.authorize_queue(Right::Read, queue)?;
        let Some(user) = self.user.clone().filter(|user| user.is_token()) else { return Ok(()) };
        self.edit(|topology, work| {
            let bindings =
                topology.bound(queue, work.vhost).into_iter().flat_map(|bound| bound.bindings.iter());
            let own = bindings
                .filter(|binding| binding.author.as_ref().is_some_and(|author| author.user == user.name));
            let own = own.cloned().collect();
            refit(topology, own, |_| Some(user.clone()), work);
            Ok(((), false))
        })
    }
}

fn text<'a>(arguments: Table<'a>, name: &str) -> Option<&'a str> {
    arguments.get(name)?.as_str()
}
