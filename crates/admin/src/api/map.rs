//! The way from publishers through exchanges and queues to consumers, cut to what a picture can show.

use crossmq_core::inspect::{ConnectionView, QueueRole};
use serde_json::{Value as Json, json};

use super::connections;
use super::consumers::Consumer;
use super::{bindings, queues};
use crate::call::{Answer, Call};
use crate::fields::joined;
use crate::listing::Row;

const MOST_OF_EACH: usize = 200;

/// Sorts the first few and drops the rest. Tells whether there was a rest.
fn keep_first<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> std::cmp::Ordering) -> bool {
    let has_rest = items.len() > MOST_OF_EACH;
    if has_rest {
        items.select_nth_unstable_by(MOST_OF_EACH, &order);
        items.truncate(MOST_OF_EACH);
    }
    items.sort_by(order);
    has_rest
}

fn connection_json(connection: &ConnectionView) -> Json {
    json!({
        "connection": connections::name(connection), "protocol": connection.info().protocol.id(),
        "client_id": connection.info().name, "user": connection.user(),
    })
}

pub(super) fn get(call: &Call) -> Answer {
    let vhost = call.vhost()?;
    let (mut publishers, mut exchanges, mut queues) =
        (call.connections(&vhost), vhost.exchanges(), vhost.queues());
    publishers.retain(|connection| connection.traffic().published > 0);
    let mut truncated = keep_first(&mut publishers, |a, b| a.id().cmp(&b.id()));
    truncated |= keep_first(&mut exchanges, |a, b| a.name.cmp(&b.name));
    truncated |= keep_first(&mut queues, |a, b| {
        (a.role() != QueueRole::Named, a.name()).cmp(&(b.role() != QueueRole::Named, b.name()))
    });

    let mut bindings: Vec<_> =
        exchanges.iter().flat_map(|exchange| vhost.bindings_to_exchange(&exchange.name)).collect();
    bindings.extend(queues.iter().flat_map(|queue| vhost.bindings_to_queue(queue.name())));
    // The default exchange reaches every queue, which is only clutter unless somebody uses it.
    if publishers.iter().flat_map(ConnectionView::exchanges).any(|name| name.is_empty()) {
        bindings.extend(queues.iter().filter_map(bindings::implied));
    }
    bindings.retain(|binding| {
        exchanges.binary_search_by(|exchange| (*exchange.name).cmp(binding.source())).is_ok()
    });
    truncated |= keep_first(&mut bindings, |a, b| {
        let [a, b] = [a, b].map(|binding| {
            (binding.source().is_empty(), binding.destination(), binding.source(), binding.key())
        });
        a.cmp(&b)
    });
    let mut consumers: Vec<_> =
        queues.iter().flat_map(|queue| Consumer::of_queue(call, &vhost, queue)).collect();
    truncated |= keep_first(&mut consumers, |a, b| a.view.connection.id().cmp(&b.view.connection.id()));

    let publishers = publishers.iter().map(|connection| {
        let output =
            json!({"exchanges": connection.exchanges(), "published": connection.traffic().published});
        joined(connection_json(connection), output)
    });
    let exchanges =
        exchanges.iter().map(|exchange| json!({"name": exchange.name, "type": exchange.options.kind}));
    let queues = queues.iter().map(|queue| {
        let (counts, traffic) = (queue.counts(), queue.traffic());
        json!({
            "name": queue.name(), "kind": queues::kind(queue), "messages": counts.ready + counts.unacknowledged,
            "published": traffic.published, "delivered": traffic.delivered,
        })
    });
    let consumers = consumers
        .iter()
        .map(|consumer| joined(connection_json(&consumer.view.connection), json!({"queue": consumer.queue})));
    call.show(json!({
        "publishers": publishers.collect::<Json>(), "exchanges": exchanges.collect::<Json>(),
        "bindings": bindings.into_iter().map(|binding| (&vhost, binding).json(call)).collect::<Json>(),
        "queues": queues.collect::<Json>(), "consumers": consumers.collect::<Json>(), "truncated": truncated,
    }))
}
