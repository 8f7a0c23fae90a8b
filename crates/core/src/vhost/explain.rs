//! Tells where a message would go, from the plan that publishing it would follow.

use foldhash::HashSet;

use super::routing::Plan;
use super::{Publisher, Topology};
use crate::Message;
use crate::exchange::Target;
use crate::inspect::{BindingView, QueueView};

pub struct Explanation {
    /// Where it enters, which for a topic reply address is not where it was sent.
    pub exchange: Vec<u8>,
    pub routing_key: Vec<u8>,
    /// Those that matched, on every exchange that it passes.
    pub bindings: Vec<BindingView>,
    pub queues: Vec<QueueView>,
}

impl Topology {
    pub(crate) fn explain(&self, message: &Message) -> Explanation {
        let plan = Plan::traced(self, Publisher::Client(None), std::slice::from_ref(message));
        let (mut bindings, mut seen) = (Vec::new(), HashSet::default());
        let mut hops = plan.trace.unwrap_or_default();
        hops.retain(|(exchange, key, target)| seen.insert((exchange.id, key.clone(), *target)));
        let mut listed = HashSet::default();
        for (exchange, key, target) in hops {
            let inbound = match target {
                Target::Queue(slot) if exchange.name.is_empty() => {
                    bindings.push(BindingView::implied(&self.queues[slot as usize].queue.name));
                    continue;
                }
                Target::Queue(slot) => &self.queues[slot as usize].bindings,
                Target::Exchange(slot) => &self.exchanges[slot as usize].inbound,
            };
            let matched = inbound.iter().filter(|binding| {
                binding.source == exchange.name
                    && exchange.matcher(binding).is_ok_and(|matches| matches(&key, message.properties()))
                    && listed.insert(binding.id)
            });
            bindings.extend(matched.cloned().map(BindingView));
        }
        Explanation {
            exchange: message.exchange().to_vec(),
            routing_key: message.routing_key().to_vec(),
            bindings,
            queues: plan
                .queues
                .keys()
                .map(|slot| QueueView(self.queues[*slot as usize].queue.clone()))
                .collect(),
        }
    }
}
