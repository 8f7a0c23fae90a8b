//! The consistent-hash exchange: each message goes to one binding, chosen by a hash and the bindings' weights.

use super::Route;
use crate::definition::Binding;
use crate::{Error, Properties, Property, Table, Value};

pub(super) struct ConsistentHash {
    source: Source,
    /// Oldest first, so that a new binding only takes keys and a restart moves none.
    members: Vec<Member>,
}

struct Member {
    binding: u64,
    route: Route,
    /// The sum of its weight and all earlier ones.
    buckets_end: u64,
}

enum Source {
    RoutingKey,
    Header(String),
    MessageId,
    CorrelationId,
    Timestamp,
}

impl ConsistentHash {
    pub(super) fn new(arguments: Table<'_>) -> Result<Self, Error> {
        let text = |name| arguments.get(name).map(Value::to_text);
        let source = match (text("hash-header"), text("hash-property").as_deref()) {
            (None, None) => Source::RoutingKey,
            (Some(name), None) => Source::Header(name.into()),
            (None, Some("message_id")) => Source::MessageId,
            (None, Some("correlation_id")) => Source::CorrelationId,
            (None, Some("timestamp")) => Source::Timestamp,
            _ => {
                return Err(Error::Precondition(
                    "give either hash-header, or hash-property as message_id, correlation_id or timestamp"
                        .into(),
                ));
            }
        };
        Ok(Self { source, members: Vec::new() })
    }

    fn weight(binding: &Binding) -> Result<u64, Error> {
        let key = String::from_utf8_lossy(&binding.key);
        let weight = key.parse::<u32>().ok().filter(|weight| *weight > 0).map(u64::from);
        weight.ok_or_else(|| {
            Error::Precondition(format!("the binding key must be a weight above 0, not {key:?}"))
        })
    }

    fn buckets(&self) -> u64 {
        self.members.last().map_or(0, |last| last.buckets_end)
    }

    pub(super) fn add(&mut self, binding: &Binding, route: Route) -> Result<(), Error> {
        let buckets_end = self.buckets() + Self::weight(binding)?;
        self.members.push(Member { binding: binding.id, route, buckets_end });
        Ok(())
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        let index = self.members.binary_search_by_key(&binding.id, |member| member.binding);
        if let (Ok(index), Ok(weight)) = (index, Self::weight(binding)) {
            self.members.remove(index);
            self.members[index..].iter_mut().for_each(|member| member.buckets_end -= weight);
        }
    }

    pub(super) fn route(&self, key: &[u8], properties: Properties<'_>) -> Option<&Route> {
        let hash_of = |property| match (&self.source, property) {
            (Source::Header(wanted), Property::Header(name, value)) if wanted.as_bytes() == name => {
                Some(crc32fast::hash(value.to_text().as_bytes()))
            }
            (Source::MessageId, Property::MessageId(id))
            | (Source::CorrelationId, Property::CorrelationId(id)) => Some(crc32fast::hash(id)),
            (Source::Timestamp, Property::Timestamp(seconds)) => {
                Some(crc32fast::hash(&seconds.to_le_bytes()))
            }
            _ => None,
        };
        let hash = match self.source {
            Source::RoutingKey => crc32fast::hash(key),
            _ => properties.iter().find_map(hash_of).unwrap_or_default(),
        };
        let bucket = jump(hash.into(), self.buckets());
        self.members
            .get(self.members.partition_point(|member| member.buckets_end <= bucket))
            .map(|found| &found.route)
    }
}

/// The jump consistent hash of Lamping and Veach.
fn jump(mut state: u64, buckets: u64) -> u64 {
    let (mut bucket, mut next) = (0, 0);
    while next < buckets {
        bucket = next;
        state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
        next = ((bucket + 1) as f64 * ((1u64 << 31) as f64 / ((state >> 33) + 1) as f64)) as u64;
    }
    bucket
}
