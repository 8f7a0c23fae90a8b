//! Rebuilds the vhosts from what the storage held. Waiting messages stay on disk until they are wanted.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::access::Directory;
use crate::definition::{Definition, Key};
use crate::node::Node;
use crate::storage::{Change, Recovered, RecoveredList, Storage, StorageError};
use crate::vhost::{Changes, Topology, Vhost, Work, list_owner};
use crate::{Message, Settings, Timestamp};

type Vhosts = BTreeMap<Arc<str>, Arc<Vhost>>;

/// A list's id has 48 bits for its owner's. Half of that range is left for new ids.
const MAX_ID: u64 = 1 << 47;

/// What belongs to one queue or exchange.
#[derive(Default)]
struct Belongings {
    notes: Vec<(Vec<u8>, Vec<u8>)>,
    retained: Vec<Message>,
    lists: Vec<RecoveredList>,
}

fn senseless(what: impl std::fmt::Display) -> StorageError {
    StorageError(format!("the data folder holds a record that makes no sense: {what}").into())
}

pub(crate) fn recover(
    settings: Settings,
    storage: Arc<dyn Storage>,
    recovered: Recovered,
    now: Timestamp,
) -> Result<(Arc<Node>, Vhosts), StorageError> {
    let mut definitions: BTreeMap<Arc<str>, Vec<Definition>> = BTreeMap::new();
    let mut belongings: HashMap<u64, Belongings> = HashMap::default();
    let mut last_id = 0;
    let directory = Directory::default();
    for (key, value) in recovered.records {
        let bad = || senseless(key.escape_ascii());
        match Key::decode(&key).ok_or_else(bad)? {
            Key::LastId => last_id = last_id.max(u64::from_le_bytes(value.try_into().map_err(|_| bad())?)),
            Key::Definition(id) => {
                let (vhost, definition) = Definition::decode(id, &value).ok_or_else(bad)?;
                definitions.entry(vhost.into()).or_default().push(definition);
                last_id = last_id.max(id);
            }
            Key::User(_) => directory.restore_user(&value).ok_or_else(bad)?,
            Key::VhostLimits(vhost) => directory.restore_limits(vhost, &value).ok_or_else(bad)?,
            Key::Note { queue, name } => {
                belongings.entry(queue).or_default().notes.push((name.to_vec(), value))
            }
            Key::Retained { exchange, .. } => {
                belongings
                    .entry(exchange)
                    .or_default()
                    .retained
                    .push(Message::decode(&value).ok_or_else(bad)?);
            }
        }
    }
    for list in recovered.lists {
        belongings.entry(list_owner(list.list).0).or_default().lists.push(list);
    }
    let last_id = belongings.keys().fold(last_id, |last, id| last.max(*id));
    if last_id > MAX_ID {
        return Err(senseless(format_args!("the id {last_id}")));
    }

    let node = Arc::new(Node::new(settings, storage, last_id + 1, directory));
    let mut vhosts = Vhosts::new();
    for (name, mut definitions) in definitions {
        // Whatever a definition refers to is older, and so has a lower id.
        definitions.sort_unstable_by_key(Definition::id);
        let id = match definitions.first() {
            Some(Definition::Vhost { id, .. }) => *id,
            _ => node.new_id(),
        };
        let vhost = Vhost::new(id, name.clone(), node.clone());
        Work::run(&vhost, now, |work| {
            work.edit(|topology, work| {
                topology.parameters.restore(belongings.remove(&id).unwrap_or_default().notes);
                for definition in definitions {
                    // After a salvage, a binding may have lost its queue or exchange.
                    let id = definition.id();
                    if let Err(error) = topology.insert(definition, None, work) {
                        tracing::error!(vhost = ?name, id, "leaving out a stored definition: {:?}", error.to_string());
                    }
                }
                restore(topology, &mut belongings, work);
            });
        });
        vhosts.insert(name, vhost);
    }
    discard(belongings, &node);
    Ok((node, vhosts))
}

fn restore(topology: &Topology, belongings: &mut HashMap<u64, Belongings>, work: &mut Work<'_>) {
    for (_, exchange) in topology.exchanges.iter() {
        let Some(Belongings { retained, lists, .. }) = belongings.remove(&exchange.id) else { continue };
        *exchange.retained.lock() = retained.into_iter().collect();
        work.sweep_retained_by(exchange.retained.lock().next_expiry());
        if let (Some(delayed), Some(list)) = (&exchange.delayed, lists.first()) {
            delayed.clone().recover(list.range.clone(), work.vhost.clone(), work.now);
        }
    }
    for (_, bound) in topology.queues.iter() {
        let queue = &bound.queue;
        let Some(Belongings { notes, lists, .. }) = belongings.remove(&queue.id) else { continue };
        notes.iter().for_each(|(name, value)| queue.set_note(name, Some(value), &mut Changes::default()));
        lists.iter().for_each(|list| queue.recover_lane(list_owner(list.list).1, list));
        // Sessions can be many, and what expires in them is not missed before their client is back.
        if !queue.is_subscription() {
            queue.resume(work);
        }
    }
}

/// A note can be written while its queue is being deleted, and a salvage can lose a definition.
fn discard(orphans: HashMap<u64, Belongings>, node: &Node) {
    let mut changes = Vec::new();
    for (id, Belongings { notes, retained, lists }) in orphans {
        let messages = retained.len() as u64 + lists.iter().map(|list| list.count).sum::<u64>();
        if messages > 0 {
            tracing::error!(
                id,
                messages,
                "stored messages belong to no queue or exchange; they stay on disk"
            );
        }
        changes.extend(
            notes.iter().map(|(name, _)| Change::Delete { key: Key::Note { queue: id, name }.encode() }),
        );
    }
    if !changes.is_empty() {
        node.storage.append(changes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::MemoryStorage;

    #[test]
    fn id_that_no_broker_can_have_reached_is_refused() {
        for id in [1 << 48, u64::MAX] {
            for key in [Key::LastId, Key::Note { queue: id, name: b"n" }] {
                let records = vec![(key.encode(), id.to_le_bytes().to_vec())];
                let (storage, recovered) = (MemoryStorage::default(), Recovered { records, lists: vec![] });
                let result = recover(Settings::default(), Arc::new(storage), recovered, Timestamp(0));
                assert!(result.is_err_and(|error| error.to_string().ends_with(&format!("the id {id}"))));
            }
        }
    }
}
