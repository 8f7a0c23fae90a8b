//! Users.

use crossmq_core::{Account, Broker, Error, GUEST, HashAlgorithm, Origin, PasswordHash, Timestamp};
use serde_json::{Value as Json, json};

use super::limits;
use crate::blocking::wait;
use crate::call::{Answer, Call, deleted, done, put};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, missing};

pub(crate) fn definition(account: &Account) -> Json {
    // A keyed hash means nothing to another process.
    let password = account.password.as_ref().filter(|password| password.algorithm != HashAlgorithm::Keyed);
    json!({
        "name": account.name, "tags": account.tags, "limits": limits::to_json(account.limits),
        "password_hash": password.map_or("", |password| &password.hash),
        "hashing_algorithm": password.map_or(HashAlgorithm::RabbitSha256, |password| password.algorithm),
    })
}

/// `None` if the fields say nothing of it, and `Some(None)` if they say that there is none.
pub(crate) fn password(broker: &Broker, user: &str, fields: &Fields) -> Result<Option<Option<PasswordHash>>> {
    let hash = match (fields.text("password")?, fields.text("password_hash")?) {
        (None, None) => return Ok(None),
        (None | Some(""), None | Some("")) => None,
        (Some(password), None | Some("")) => Some(wait(broker.hash_password(password.as_bytes()))?),
        (None | Some(""), Some(hash)) => {
            let algorithm =
                fields.text("hashing_algorithm")?.map_or(Ok(HashAlgorithm::RabbitSha256), |name| {
                    let known = serde_json::from_value(name.into())
                        .ok()
                        .filter(|known| *known != HashAlgorithm::Keyed);
                    known.ok_or_else(|| Failure::bad(format!("unknown hashing_algorithm {name:?}")))
                })?;
            Some(PasswordHash { algorithm, hash: hash.into() })
        }
        _ => return Err(Failure::bad("give either password or password_hash, not both")),
    };
    Ok(Some(hash.map(|hash| if user == GUEST { wait(broker.keep_guest_open(hash)) } else { hash })))
}

/// Changes an existing account, and returns when that is on disk.
pub(super) fn update<T>(
    call: &Call,
    name: &str,
    change: impl FnOnce(&mut Account) -> Result<T>,
) -> Result<T> {
    let mut outcome = Err(Failure::not_found());
    let synced = call.broker().update_account(name, Timestamp::now(), |account| {
        let mut account = account.ok_or(Error::LoginRefused)?;
        outcome = change(&mut account);
        outcome.as_ref().map(|_| account).map_err(|failure| Error::Precondition(failure.reason.clone()))
    });
    let outcome = outcome?;
    wait(synced?)?;
    Ok(outcome)
}

pub(super) fn whoami(call: &Call) -> Answer {
    let is_internal = !matches!(call.user.origin, Origin::Token { .. });
    call.show(
        json!({"name": call.user.name, "tags": call.user.account().tags, "is_internal_user": is_internal}),
    )
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(call.broker().accounts().iter().map(definition))
}

pub(super) fn list_without_permissions(call: &Call) -> Answer {
    call.list(
        call.broker().accounts().iter().filter(|account| account.permissions.is_empty()).map(definition),
    )
}

pub(super) fn get(call: &Call) -> Answer {
    call.show_found(call.broker().account(call.name("user")).as_ref().map(definition))
}

/// A call that names no password keeps the one that the user has.
pub(super) fn declare(call: &Call) -> Answer {
    let (name, fields) = (call.name("user"), call.fields()?);
    let tags = fields.words("tags")?.ok_or_else(|| missing("tags"))?;
    let password = password(call.broker(), name, &fields)?;
    let mut existed = false;
    let synced = call.broker().update_account(name, Timestamp::now(), |account| {
        existed = account.is_some();
        let account = account.unwrap_or_default();
        Ok(Account { name: name.into(), tags, password: password.unwrap_or(account.password), ..account })
    });
    wait(synced?)?;
    put(existed)
}

fn remove(call: &Call, name: &str) -> Result<bool> {
    Ok(call.broker().delete_account(name, Timestamp::now())?.map(wait).transpose()?.is_some())
}

pub(super) fn delete(call: &Call) -> Answer {
    deleted(remove(call, call.name("user"))?)
}

pub(super) fn delete_many(call: &Call) -> Answer {
    for name in call.fields()?.words("users")?.ok_or_else(|| missing("users"))? {
        remove(call, &name)?;
    }
    done()
}
