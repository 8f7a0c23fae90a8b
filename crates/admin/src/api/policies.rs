//! Policies and operator policies.

use std::sync::Arc;

use crossmq_core::inspect::VhostView;
use crossmq_core::{Governance, Policy, PolicyKind, PolicyOptions};
use serde_json::{Value as Json, json};

use crate::blocking::act_as_broker;
use crate::call::{Answer, Call, deleted, put};
use crate::failure::Result;
use crate::fields::{Fields, table_json};
use crate::tag::Tag;

pub(crate) fn definitions(vhost: &VhostView, kind: PolicyKind) -> Vec<Json> {
    let row = |policy: Arc<Policy>| {
        let PolicyOptions { pattern, apply_to, priority, definition } = &policy.options;
        json!({
            "vhost": vhost.name(), "name": policy.name, "pattern": pattern, "apply-to": apply_to,
            "priority": priority, "definition": table_json(definition.as_table()),
        })
    };
    vhost.policies().into_iter().filter(|policy| policy.kind == kind).map(row).collect()
}

pub(crate) fn options(fields: &Fields) -> Result<PolicyOptions> {
    Ok(PolicyOptions {
        pattern: fields.required("pattern")?.into(),
        apply_to: fields.text("apply-to")?.unwrap_or("all").into(),
        priority: fields.number("priority")?.unwrap_or_default(),
        definition: fields.table("definition")?,
    })
}

pub(super) fn governance_json(governance: &Governance) -> Json {
    let named = [("policy", &governance.policy), ("operator_policy", &governance.operator_policy)];
    let named = named.into_iter().filter_map(|(field, policy)| Some((field, json!(policy.as_ref()?.name))));
    named.chain([("effective_policy_definition", table_json(governance.definition.as_table()))]).collect()
}

fn rows(call: &Call, kind: PolicyKind) -> Result<Vec<Json>> {
    Ok(call.vhosts(Some(Tag::Administrator))?.iter().flat_map(|vhost| definitions(vhost, kind)).collect())
}

pub(super) fn list(call: &Call, kind: PolicyKind) -> Answer {
    call.list(rows(call, kind)?)
}

pub(super) fn get(call: &Call, kind: PolicyKind) -> Answer {
    call.show_found(rows(call, kind)?.into_iter().find(|row| row["name"] == call.name("policy")))
}

/// As in RabbitMQ, a policymaker may govern all of a vhost that it can enter, and an administrator any vhost. But a
/// policymaker gets at no message that way.
pub(super) fn set(call: &Call, kind: PolicyKind) -> Answer {
    call.vhosts(Some(Tag::Administrator))?;
    let policy = Policy::new(kind, call.name("policy"), options(&call.fields()?)?)?;
    if !call.is(Tag::Administrator) {
        call.client()?.authorize_policy(&policy)?;
    }
    put(act_as_broker(call.broker(), call.name("vhost"), |client| Ok(client.set_policy(Arc::new(policy))?))?)
}

pub(super) fn clear(call: &Call, kind: PolicyKind) -> Answer {
    call.vhosts(Some(Tag::Administrator))?;
    let name = call.name("policy");
    deleted(act_as_broker(call.broker(), call.name("vhost"), |client| Ok(client.clear_policy(kind, name)?))?)
}
