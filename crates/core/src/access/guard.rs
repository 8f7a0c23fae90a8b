//! A binding passes only the keys that its author may read, and follows the author's rights as they change.

use std::sync::Arc;

use super::{Names, Right, Rights, User};
use crate::definition::{Binding, Definition, Destination};
use crate::exchange::Exchange;
use crate::vhost::{Topology, Work};

/// Who made a binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Author {
    pub(crate) user: Arc<str>,
    pub(crate) client_id: Option<Arc<str>>,
}

impl Rights<'_> {
    /// The keys that a binding of `source` may pass; `None` for all that it matches.
    pub(crate) fn guard(self, source: &Exchange, key: &[u8]) -> Option<Arc<Names>> {
        let keys = self.keys(Right::Read, &source.name);
        let keys = if source.is_topic() && !keys.is_all() { keys.within(key) } else { keys };
        (!keys.is_all()).then(|| Arc::new(keys))
    }
}

/// Gives each binding the guard that its author's rights call for now.
///
/// What an author built for others stays as it is once the author can no longer read from it, so that retiring
/// the user who set up a topology does not break it.
pub(crate) fn refit(
    topology: &mut Topology,
    bindings: Vec<Arc<Binding>>,
    user_of: impl Fn(&Author) -> Option<Arc<User>>,
    work: &mut Work<'_>,
) {
    for binding in bindings {
        let (Some(author), Some(source)) = (&binding.author, topology.exchange(&binding.source)) else {
            continue;
        };
        let (is_private, destination) = match &binding.destination {
            Destination::Queue(name) => {
                (topology.queue(name).is_some_and(|bound| bound.queue.is_private()), name)
            }
            Destination::Exchange(name) => (false, name),
        };
        let (user, client_id) = (user_of(author), author.client_id.as_deref());
        let guard = match user.as_deref().map(|user| Rights { user, vhost: &work.vhost.name, client_id }) {
            Some(rights) if is_private || rights.may(Right::Read, destination) => {
                rights.guard(source, &binding.key)
            }
            None if is_private => Some(Arc::new(Names::Nothing)),
            _ => continue,
        };
        if guard != binding.guard {
            if let (Some(_), Destination::Queue(name)) = (&guard, &binding.destination)
                && let Some(bound) = topology.queue(name).filter(|bound| bound.queue.is_subscription())
            {
                bound.queue.mark_narrowed(work);
            }
            topology.unbind(&binding, work);
            let refitted = Binding { id: work.node().new_id(), guard, ..Binding::clone(&binding) };
            // Both of its ends are there, unless the vhost has been deleted.
            _ = topology.define(Definition::Binding(refitted), None, work);
        }
    }
}
