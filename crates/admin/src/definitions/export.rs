//! Writes what the broker holds as a definitions file.

use crossmq_core::inspect::VhostView;
use crossmq_core::{Broker, PolicyKind, Quota};
use serde_json::{Value as Json, json};

use super::is_defined;
use crate::api::{bindings, exchanges, in_each, limits, node, permissions, policies, queues, users, vhosts};
use crate::call::{Answer, Call};
use crate::fields::joined;
use crate::tag::Tag;

fn parameters_of(broker: &Broker, vhost: &VhostView) -> Vec<Json> {
    let parameter = |component: &str, name: &Json, value: &Json| {
        json!({
            "vhost": vhost.name(), "component": component,
            "name": name, "value": value,
        })
    };
    let quota = Some(broker.vhost_limits(vhost.name())).filter(|quota| *quota != Quota::default());
    let quota = quota.map(|quota| parameter("vhost-limits", &"limits".into(), &limits::to_json(quota)));
    let policies = policies::definitions(vhost, PolicyKind::Operator).into_iter().map(|policy| {
        let value =
            ["pattern", "apply-to", "priority", "definition"].map(|field| (field, policy[field].clone()));
        parameter("operator_policy", &policy["name"], &Json::from_iter(value))
    });
    quota.into_iter().chain(policies).collect()
}

pub(crate) fn parameters(call: &Call) -> Answer {
    call.list(
        call.vhosts(Some(Tag::Administrator))?.iter().flat_map(|vhost| parameters_of(call.broker(), vhost)),
    )
}

/// In a fixed order, so that two exports can be compared. One vhost's rows do not name it.
fn section(only_vhost: Option<&str>, rows: impl Iterator<Item = Json>) -> Json {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_cached_key(|row| {
        ["vhost", "name", "source", "destination", "routing_key", "arguments"]
            .map(|field| row[field].to_string())
    });
    if only_vhost.is_some() {
        rows.iter_mut().filter_map(Json::as_object_mut).for_each(|row| _ = row.remove("vhost"));
    }
    rows.into()
}

pub(crate) fn export(call: &Call) -> Answer {
    call.show(file(call.broker(), &call.vhosts(Some(Tag::Administrator))?, call.optional("vhost")))
}

pub(super) fn file(broker: &Broker, all: &[VhostView], only_vhost: Option<&str>) -> Json {
    let exchanges = in_each(all, VhostView::exchanges)
        .filter(|(_, exchange)| !exchange.name.is_empty() && !exchange.name.starts_with("amq."))
        .map(|(vhost, exchange)| exchanges::definition(vhost, &exchange));
    let queues = in_each(all, VhostView::queues)
        .filter(|(_, queue)| is_defined(queue))
        .map(|(vhost, queue)| queues::definition(vhost, &queue));
    let bindings = in_each(all, VhostView::bindings)
        .filter(|(vhost, binding)| {
            !binding.is_to_queue() || vhost.queue(binding.destination()).iter().any(is_defined)
        })
        .map(|(vhost, binding)| bindings::definition(vhost, &binding));
    let mut file = joined(node::versions(), json!({"rabbit_version": node::versions()["rabbitmq_version"]}));
    file["parameters"] = section(only_vhost, all.iter().flat_map(|vhost| parameters_of(broker, vhost)));
    file["policies"] =
        section(only_vhost, all.iter().flat_map(|vhost| policies::definitions(vhost, PolicyKind::Ordinary)));
    file["exchanges"] = section(only_vhost, exchanges);
    file["queues"] = section(only_vhost, queues);
    file["bindings"] = section(only_vhost, bindings);
    if only_vhost.is_none() {
        let accounts = broker.accounts();
        file["vhosts"] = all.iter().map(vhosts::definition).collect();
        file["users"] = accounts.iter().map(users::definition).collect();
        file["permissions"] = accounts.iter().flat_map(permissions::definitions).collect();
        file["topic_permissions"] = accounts.iter().flat_map(permissions::topic_definitions).collect();
        file["global_parameters"] = json!([]);
    } else {
        file["original_vhost_name"] = only_vhost.into();
    }
    file
}
