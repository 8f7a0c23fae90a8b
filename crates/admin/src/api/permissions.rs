//! Permissions and topic permissions.

use crossmq_core::{Account, Permissions, TopicPermissions};
use serde_json::{Value as Json, json};

use super::users::update;
use crate::call::{Answer, Call, deleted, put};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined};

pub(crate) fn definitions(account: &Account) -> Vec<Json> {
    let row = |(vhost, given)| joined(json!({"user": account.name, "vhost": vhost}), json!(given));
    account.permissions.iter().map(row).collect()
}

pub(crate) fn topic_definitions(account: &Account) -> Vec<Json> {
    let rows = account.topic_permissions.iter().flat_map(|(vhost, exchanges)| {
        exchanges.iter().map(move |(exchange, given)| {
            joined(json!({"user": account.name, "vhost": vhost, "exchange": exchange}), json!(given))
        })
    });
    rows.collect()
}

/// Tells whether it replaced any.
pub(crate) fn add(account: &mut Account, vhost: &str, fields: &Fields) -> Result<bool> {
    let [configure, write, read] =
        ["configure", "write", "read"].map(|name| fields.required(name).map(Into::into));
    let permissions = Permissions { configure: configure?, write: write?, read: read? };
    Ok(account.permissions.insert(vhost.into(), permissions).is_some())
}

/// Tells whether it replaced any.
pub(crate) fn add_topics(account: &mut Account, vhost: &str, fields: &Fields) -> Result<bool> {
    let [exchange, write, read] =
        ["exchange", "write", "read"].map(|name| fields.required(name).map(Into::into));
    let permissions = TopicPermissions { write: write?, read: read? };
    Ok(account.topic_permissions.entry(vhost.into()).or_default().insert(exchange?, permissions).is_some())
}

/// Those of the user and in the vhost that the path names, as far as it names them.
fn rows(call: &Call, of: fn(&Account) -> Vec<Json>) -> Result<Vec<Json>> {
    let accounts = match call.optional("user") {
        Some(name) => vec![call.broker().account(name).ok_or_else(Failure::not_found)?],
        None => call.broker().accounts(),
    };
    let vhost = call.optional("vhost").map(|_| call.any_vhost()).transpose()?;
    let is_wanted = |row: &Json| vhost.as_ref().is_none_or(|vhost| row["vhost"] == **vhost.name());
    Ok(accounts.iter().flat_map(of).filter(is_wanted).collect())
}

fn grant_with(call: &Call, add: fn(&mut Account, &str, &Fields) -> Result<bool>) -> Answer {
    let (vhost, user, fields) = (call.name("vhost"), call.name("user"), call.fields()?);
    if !call.broker().has_vhost(vhost) || call.broker().user(user).is_none() {
        return Err(Failure::bad("vhost_or_user_not_found"));
    }
    put(update(call, user, |account| add(account, vhost, &fields))?)
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(rows(call, definitions)?)
}

pub(super) fn get(call: &Call) -> Answer {
    call.show_found(rows(call, definitions)?.pop())
}

pub(super) fn grant(call: &Call) -> Answer {
    grant_with(call, add)
}

pub(super) fn revoke(call: &Call) -> Answer {
    deleted(update(call, call.name("user"), |account| {
        Ok(account.permissions.remove(call.name("vhost")).is_some())
    })?)
}

pub(super) fn list_topics(call: &Call) -> Answer {
    call.list(rows(call, topic_definitions)?)
}

pub(super) fn get_topics(call: &Call) -> Answer {
    call.list(
        Some(rows(call, topic_definitions)?)
            .filter(|rows| !rows.is_empty())
            .ok_or_else(Failure::not_found)?,
    )
}

pub(super) fn grant_topics(call: &Call) -> Answer {
    grant_with(call, add_topics)
}

/// For one exchange if the path names it, or else for all.
pub(super) fn revoke_topics(call: &Call) -> Answer {
    let existed = update(call, call.name("user"), |account| {
        let exchanges = account.topic_permissions.entry(call.name("vhost").into()).or_default();
        let is_named = |name: &str| call.optional("exchange").is_none_or(|exchange| exchange == name);
        let removed = exchanges.extract_if(.., |name, _| is_named(name)).count();
        account.topic_permissions.retain(|_, exchanges| !exchanges.is_empty());
        Ok(removed > 0)
    });
    deleted(existed?)
}
