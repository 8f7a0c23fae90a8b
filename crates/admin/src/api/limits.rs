//! The limits of vhosts and of users.

use std::num::NonZeroU32;

use crossmq_core::{Quota, Timestamp};
use serde_json::{Value as Json, json};

use super::users;
use crate::blocking::wait;
use crate::call::{Answer, Call, done};
use crate::failure::{Failure, Result};
use crate::fields::missing;
use crate::tag::Tag;

pub(crate) const NAMES: [&str; 3] = ["max-connections", "max-queues", "max-publish-rate"];

pub(crate) fn to_json(quota: Quota) -> Json {
    let values = [quota.max_connections, quota.max_queues, quota.max_publish_rate.map(u32::from)];
    NAMES.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?))).collect()
}

/// A negative value means no limit.
pub(crate) fn change(quota: &mut Quota, name: &str, value: i64) -> Result<()> {
    let value = (value >= 0).then(|| u32::try_from(value).unwrap_or(u32::MAX));
    match name {
        "max-connections" => quota.max_connections = value,
        "max-queues" => quota.max_queues = value,
        "max-publish-rate" if value == Some(0) => {
            return Err(Failure::bad("max-publish-rate must be above 0"));
        }
        "max-publish-rate" => quota.max_publish_rate = value.and_then(NonZeroU32::new),
        _ => return Err(Failure::bad(format!("there is no limit {name:?}; there are {}", NAMES.join(", ")))),
    }
    Ok(())
}

fn row(owner: &str, name: &str, quota: Quota) -> Option<Json> {
    (quota != Quota::default()).then(|| json!({owner: name, "value": to_json(quota)}))
}

pub(super) fn list_for_vhosts(call: &Call) -> Answer {
    let vhosts = call.vhosts(Some(Tag::Monitoring))?;
    call.list(
        vhosts
            .iter()
            .filter_map(|vhost| row("vhost", vhost.name(), call.broker().vhost_limits(vhost.name()))),
    )
}

pub(super) fn list_for_users(call: &Call) -> Answer {
    let mut accounts = call.broker().accounts();
    accounts.retain(|account| {
        call.sees(&account.name) && call.optional("user").is_none_or(|name| name == account.name)
    });
    call.list(accounts.iter().filter_map(|account| row("user", &account.name, account.limits)))
}

fn store(call: &Call, value: i64) -> Answer {
    if let Some(user) = call.optional("user") {
        users::update(call, user, |account| change(&mut account.limits, call.name("limit"), value))?;
    } else {
        let mut quota = call.broker().vhost_limits(call.name("vhost"));
        change(&mut quota, call.name("limit"), value)?;
        wait(call.broker().set_vhost_limits(call.name("vhost"), quota, Timestamp::now())?)?;
    }
    done()
}

pub(super) fn set(call: &Call) -> Answer {
    store(call, call.fields()?.number("value")?.ok_or_else(|| missing("value"))?)
}

pub(super) fn clear(call: &Call) -> Answer {
    store(call, -1)
}
