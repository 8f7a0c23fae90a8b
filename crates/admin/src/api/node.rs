//! The broker as a whole: the overview and its one node.

use crossmq_core::{Counter, Protocol, Timestamp, Traffic};
use serde_json::{Map, Value as Json, json};

use super::queues::{counts_json, stats_json, totals};
use crate::WIRE_PROTOCOLS;
use crate::call::{Answer, Call};
use crate::fields::joined;
use crate::tag::Tag;

const COUNTERS: [(&str, Counter); 6] = [
    ("unroutable", Counter::Unroutable),
    ("refused", Counter::Refused),
    ("dropped", Counter::Dropped),
    ("died", Counter::Died),
    ("header_left_out", Counter::HeaderLeftOut),
    ("too_large_to_deliver", Counter::TooLargeToDeliver),
];

/// Tools pick their features by the RabbitMQ release whose API this is.
pub(crate) fn versions() -> Json {
    json!({"product_name": "CrossMQ", "product_version": env!("CARGO_PKG_VERSION"), "rabbitmq_version": "4.2.0"})
}

fn exchange_types() -> Json {
    let types = ["direct", "fanout", "headers", "topic", "x-consistent-hash", "x-delayed-message"];
    types
        .map(|name| json!({"name": name, "description": format!("The {name} exchange"), "enabled": true}))
        .into()
}

/// A user who may not monitor gets the figures of its own vhosts and connections.
pub(super) fn overview(call: &Call) -> Answer {
    let (vhosts, sees_all) = (call.vhosts(Some(Tag::Monitoring))?, call.is(Tag::Monitoring));
    let connections: Vec<_> = vhosts.iter().flat_map(|vhost| call.connections(vhost)).collect();
    let queues: Vec<_> = vhosts.iter().flat_map(|vhost| vhost.queues()).collect();
    let of = |protocol| connections.iter().filter(move |connection| connection.info().protocol == protocol);
    let traffic = |protocol| match sees_all {
        true => call.broker().traffic(protocol),
        false => of(protocol).map(|connection| connection.traffic()).sum::<Traffic>(),
    };
    let protocols = WIRE_PROTOCOLS.map(|protocol| {
        let Traffic { published, delivered, .. } = traffic(protocol);
        let figures =
            json!({"connections": of(protocol).count(), "published": published, "delivered": delivered});
        (protocol.id().to_owned(), figures)
    });
    let counters = COUNTERS.map(|(name, counter)| (name.to_owned(), call.broker().counter(counter).into()));
    let (counts, node) = (totals(&queues), &call.admin.node_name);
    let listeners = call.admin.listeners.iter().filter(|_| sees_all).map(|(protocol, address)| {
        json!({"node": node, "protocol": protocol.to_lowercase(), "ip_address": address.ip(), "port": address.port()})
    });
    let overview = json!({
        "management_version": versions()["rabbitmq_version"], "cluster_name": node, "node": node,
        "rates_mode": "none", "default_queue_type": "classic", "exchange_types": exchange_types(),
        "listeners": listeners.collect::<Json>(),
        "message_stats": stats_json(Protocol::ALL.into_iter().map(traffic).sum()),
        "queue_totals": counts_json(counts),
        "object_totals": {
            "connections": connections.len(),
            "channels": connections.iter().map(|connection| connection.channel_count()).sum::<usize>(),
            "consumers": counts.consumers,
            "exchanges": vhosts.iter().map(|vhost| vhost.exchanges().len()).sum::<usize>(),
            "queues": queues.len(),
        },
        "protocols": Map::from_iter(protocols),
        "counters": Map::from_iter(counters.into_iter().filter(|_| sees_all)),
        "alarms": call.admin.raised_alarms(),
    });
    call.show(joined(overview, versions()))
}

pub(super) fn cluster_name(call: &Call) -> Answer {
    call.show(json!({"name": call.admin.node_name}))
}

fn node_json(call: &Call) -> Json {
    let (alarms, resources) = (call.admin.raised_alarms(), call.admin.host.resources());
    json!({
        "name": call.admin.node_name, "type": "disc", "running": true, "being_drained": false, "partitions": [],
        "os_pid": std::process::id().to_string(),
        "uptime": Timestamp::now().0.saturating_sub(call.admin.started_at.0),
        "processors": std::thread::available_parallelism().ok(),
        "mem_used": resources.map(|resources| resources.memory_used),
        "mem_limit": resources.map(|resources| resources.memory_limit),
        "mem_alarm": alarms.contains(&"memory"),
        "disk_free": resources.map(|resources| resources.disk_free),
        "disk_free_limit": resources.map(|resources| resources.disk_free_limit),
        "disk_free_alarm": alarms.contains(&"disk"),
        "rates_mode": "none", "exchange_types": exchange_types(),
    })
}

pub(super) fn list(call: &Call) -> Answer {
    call.list([node_json(call)])
}

pub(super) fn get(call: &Call) -> Answer {
    call.show_found((call.name("node") == call.admin.node_name).then(|| node_json(call)))
}
