//! The headers exchange: a binding's arguments are conditions on a message's headers.
//!
//! Bindings are filed under the headers that they ask for, so a message is tested only against those that
//! share one with it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::Route;
use crate::definition::Binding;
use crate::numbered::Numbered;
use crate::{Error, Properties, TableBuf, Value};

#[derive(Default)]
pub(super) struct Headers {
    rules: HashMap<u64, Rule>,
    /// Binding ids by the fingerprint of a condition.
    index: HashMap<u64, Numbered<u64>>,
    /// Those that ask for all of nothing.
    unconditional: Numbered<Route>,
    hasher: RandomState,
}

struct Rule {
    route: Route,
    needs_all: bool,
    conditions: TableBuf,
    filed_under: Vec<u64>,
}

impl Rule {
    /// A condition without a value asks only that the header is there.
    fn matches(&self, properties: Properties<'_>) -> bool {
        let holds = |(name, wanted): (&[u8], Value<'_>)| {
            properties.header(name).is_some_and(|value| wanted == Value::Null || wanted.is_equivalent(value))
        };
        let mut conditions = self.conditions.as_table().iter();
        if self.needs_all { conditions.all(holds) } else { conditions.any(holds) }
    }
}

impl Headers {
    /// The same for all values that are equivalent.
    fn fingerprint(&self, name: &[u8], value: Value<'_>) -> u64 {
        let value = value.as_bytes().map_or(value, Value::Untyped);
        let number = || value.as_integer().map(|integer| integer as f64).or_else(|| value.as_float());
        match (value.as_bool(), number()) {
            (Some(flag), _) => self.hasher.hash_one((name, flag)),
            // Adding zero makes the two zeros one.
            (_, Some(number)) => self.hasher.hash_one((name, (number + 0.0).to_bits())),
            _ => self.hasher.hash_one((name, value.as_bytes())),
        }
    }

    pub(super) fn add(&mut self, binding: &Binding, route: Route) -> Result<(), Error> {
        let arguments = binding.arguments.as_table();
        let (needs_all, with_x) = match arguments.get("x-match").map(Value::to_text).as_deref() {
            None | Some("all") => (true, false),
            Some("any") => (false, false),
            Some("all-with-x") => (true, true),
            Some("any-with-x") => (false, true),
            Some(other) => {
                return Err(Error::Precondition(format!(
                    "invalid x-match value {other:?}: expected all, any, all-with-x or any-with-x"
                )));
            }
        };
        let counts =
            |name: &[u8]| !matches!(name, b"x-match" | b"x-retained") && (with_x || !name.starts_with(b"x-"));
        let conditions: TableBuf = arguments.iter().filter(|(name, _)| counts(name)).collect();
        let fingerprints = conditions.as_table().iter().map(|(name, value)| self.fingerprint(name, value));
        let mut filed_under: Vec<u64> = if needs_all {
            let crowd = |fingerprint: &u64| self.index.get(fingerprint).map_or(0, Numbered::len);
            fingerprints.min_by_key(crowd).into_iter().collect()
        } else {
            fingerprints.collect()
        };
        filed_under.sort_unstable();
        filed_under.dedup();
        if needs_all && filed_under.is_empty() {
            self.unconditional.push(binding.id, route.clone());
        }
        for fingerprint in &filed_under {
            self.index.entry(*fingerprint).or_default().push(binding.id, binding.id);
        }
        self.rules.insert(binding.id, Rule { route, needs_all, conditions, filed_under });
        Ok(())
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        self.unconditional.remove(binding.id);
        for fingerprint in self.rules.remove(&binding.id).into_iter().flat_map(|rule| rule.filed_under) {
            let ids = self.index.entry(fingerprint).or_default();
            ids.remove(binding.id);
            if ids.is_empty() {
                self.index.remove(&fingerprint);
            }
        }
    }

    pub(super) fn route(&self, properties: Properties<'_>, matched: &mut impl FnMut(&Route)) {
        self.unconditional.values().for_each(&mut *matched);
        let mut candidates: smallvec::SmallVec<[u64; 8]> = properties
            .headers()
            .flat_map(|(name, value)| [self.fingerprint(name, value), self.fingerprint(name, Value::Null)])
            .filter(|fingerprint| self.index.contains_key(fingerprint))
            .collect();
        candidates.sort_unstable();
        candidates.dedup();
        let ids = candidates
            .iter()
            .filter_map(|fingerprint| self.index.get(fingerprint))
            .flat_map(Numbered::values);
        for rule in ids.filter_map(|id| self.rules.get(id)).filter(|rule| rule.matches(properties)) {
            matched(&rule.route);
        }
    }
}
