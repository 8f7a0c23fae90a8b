//! The bindings that lead to one queue or exchange. Most have one, which costs no table.

use std::sync::Arc;

use foldhash::HashSet;

use crate::OnDemand;
use crate::definition::Binding;

#[derive(Default)]
pub(crate) struct Inbound {
    first: Option<Arc<Binding>>,
    others: OnDemand<HashSet<Arc<Binding>>>,
}

impl Inbound {
    pub(crate) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.peek().map_or(0, HashSet::len)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.first.iter().chain(self.others.peek().into_iter().flatten())
    }

    pub(super) fn insert(&mut self, binding: Arc<Binding>) {
        match &self.first {
            None => self.first = Some(binding),
            Some(first) if *first == binding => {}
            Some(_) => _ = self.others.get().insert(binding),
        }
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        if self.first.take_if(|first| **first == *binding).is_none() {
            self.others.get().remove(binding);
            self.others.release_if(HashSet::is_empty);
        }
    }
}
