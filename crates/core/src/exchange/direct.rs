//! The direct exchange: a binding matches its key exactly.

use foldhash::HashMap;

use super::{Route, Routes};
use crate::definition::Binding;

#[derive(Default)]
pub(super) struct Direct(HashMap<Box<[u8]>, Routes>);

impl Direct {
    pub(super) fn add(&mut self, binding: &Binding, route: Route) {
        self.0.entry(binding.key.clone()).or_default().push(binding.id, route);
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        let Some(routes) = self.0.get_mut(&binding.key) else { return };
        routes.remove(binding.id);
        if routes.is_empty() {
            self.0.remove(&binding.key);
        }
    }

    #[inline]
    pub(super) fn routes(&self, key: &[u8]) -> impl Iterator<Item = &Route> {
        self.0.get(key).into_iter().flat_map(Routes::values)
    }
}
