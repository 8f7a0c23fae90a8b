//! A vhost's policies and metadata. They are stored as its notes, and applied as soon as they change.

use std::sync::Arc;

use super::{Topology, Work};
use crate::definition::{Key, QueueKind};
use crate::exchange::Exchange;
use crate::policy::Subject;
use crate::queue::Queue;
use crate::{Error, Governance, Policy, PolicyKind, Table, TableBuf};

const METADATA: &str = "metadata";
const MOST_POLICIES: usize = 10_000;

#[derive(Default)]
pub(crate) struct Parameters {
    pub(crate) policies: Vec<Arc<Policy>>,
    pub(crate) metadata: TableBuf,
}

fn prefix(kind: PolicyKind) -> &'static str {
    match kind {
        PolicyKind::Ordinary => "policy/",
        PolicyKind::Operator => "operator-policy/",
    }
}

fn save(name: &str, value: Option<Table<'_>>, work: &mut Work<'_>) {
    let key = Key::Note { queue: work.vhost.id, name: name.as_bytes() };
    match value {
        Some(value) => work.changes.put(key, value.as_encoded().to_vec()),
        None => work.changes.delete(key),
    }
}

fn subject(queue: &Queue) -> Subject {
    if queue.is_quorum() { Subject::QuorumQueue } else { Subject::ClassicQueue }
}

impl Parameters {
    pub(crate) fn restore(&mut self, notes: Vec<(Vec<u8>, Vec<u8>)>) {
        for (name, value) in notes {
            let (name, record) = (String::from_utf8_lossy(&name), Table::from_encoded(&value));
            let policy = [PolicyKind::Ordinary, PolicyKind::Operator]
                .into_iter()
                .find_map(|kind| Policy::decode(kind, name.strip_prefix(prefix(kind))?, record));
            match policy {
                Some(policy) => self.policies.push(Arc::new(policy)),
                None if name == METADATA => self.metadata = record.to_buf(),
                None => tracing::error!(?name, "leaving out a stored policy that makes no sense"),
            }
        }
    }

    pub(super) fn delete_all(&mut self, work: &mut Work<'_>) {
        for policy in self.policies.drain(..) {
            save(&[prefix(policy.kind), &policy.name].concat(), None, work);
        }
        save(METADATA, None, work);
    }

    pub(crate) fn set_metadata(&mut self, metadata: TableBuf, work: &mut Work<'_>) {
        save(METADATA, Some(metadata.as_table()), work);
        self.metadata = metadata;
    }

    pub(crate) fn of_queue(&self, queue: &Queue) -> Governance {
        let policies = if queue.kind == QueueKind::Reply { &[] } else { &self.policies[..] };
        Governance::new(policies, subject(queue), &queue.name)
    }

    pub(crate) fn of_exchange(&self, name: &str) -> Governance {
        Governance::new(if name.is_empty() { &[] } else { &self.policies }, Subject::Exchange, name)
    }

    pub(super) fn govern_new_queue(&self, queue: &Arc<Queue>, work: &mut Work<'_>) {
        if !self.policies.is_empty() {
            self.govern_queue(queue, work);
        }
    }

    fn govern_queue(&self, queue: &Arc<Queue>, work: &mut Work<'_>) {
        // The arguments and the policies were each checked, and so is any mix of their values.
        if let Ok(rules) = self.of_queue(queue).rules(&queue.options) {
            queue.set_rules(rules, work);
        }
    }

    pub(super) fn govern_exchange(&self, exchange: &mut Exchange) {
        exchange.alternate =
            self.of_exchange(&exchange.name).alternate(exchange.options.arguments.as_table());
    }
}

impl Topology {
    /// Sets, replaces or removes a policy. Tells whether there was one of that name.
    pub(crate) fn change_policy(
        &mut self,
        kind: PolicyKind,
        name: &str,
        new: Option<Arc<Policy>>,
        work: &mut Work<'_>,
    ) -> Result<bool, Error> {
        let policies = &mut self.parameters.policies;
        let old = policies.extract_if(.., |policy| policy.kind == kind && policy.name == name).next();
        if let Some(new) = &new {
            Error::check_room("policies", policies.len(), MOST_POLICIES)?;
            policies.push(new.clone());
        }
        let record = new.as_deref().map(Policy::encode);
        save(&[prefix(kind), name].concat(), record.as_ref().map(TableBuf::as_table), work);
        let concerns =
            |subject, name: &str| old.iter().chain(&new).any(|policy| policy.matches(subject, name));
        for (_, bound) in self.queues.iter() {
            if concerns(subject(&bound.queue), &bound.queue.name) {
                self.parameters.govern_queue(&bound.queue, work);
            }
        }
        for exchange in self.exchanges.values_mut() {
            if concerns(Subject::Exchange, &exchange.name) {
                self.parameters.govern_exchange(exchange);
            }
        }
        Ok(old.is_some())
    }
}
