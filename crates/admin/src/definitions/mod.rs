//! Definitions in RabbitMQ's format: export, and import from a call or a file.

mod export;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod import;
mod topology;

use std::path::Path;

use crossmq_core::Broker;
use crossmq_core::inspect::{QueueRole, QueueView};
use serde_json::json;

pub(crate) use self::export::{export, parameters};
use self::import::Import;
use crate::call::{Answer, Call, done};
use crate::failure::{Failure, Result};
use crate::fields::Fields;
use crate::tag::Tag;

/// What belongs to a connection or a session is no definition.
fn is_defined(queue: &QueueView) -> bool {
    queue.role() == QueueRole::Named && queue.owner().is_none() && !queue.name().starts_with("amq.")
}

/// Gives what was left out, each with the reason.
fn load(broker: &Broker, file: &[u8], only_vhost: Option<&str>) -> Result<Vec<String>> {
    let skipped = Import::check(broker, Fields::parse(file)?, only_vhost)?.apply()?;
    skipped.iter().for_each(|what| tracing::warn!("left out of the definitions: {what}"));
    Ok(skipped)
}

pub(crate) fn import(call: &Call) -> Answer {
    call.vhosts(Some(Tag::Administrator))?;
    match load(call.broker(), &call.body, call.optional("vhost"))? {
        skipped if skipped.is_empty() => done(),
        skipped => call.show(json!({"skipped": skipped})),
    }
}

/// It blocks, so call it on one of tokio's blocking threads. What is left out goes to the log.
pub fn import_file(broker: &Broker, path: &Path) -> Result<(), String> {
    let file = std::fs::read(path).map_err(|error| Failure::bad(error.to_string()));
    let loaded = file.and_then(|file| load(broker, &file, None));
    loaded
        .map(drop)
        .map_err(|failure| format!("cannot import the definitions in {}: {}", path.display(), failure.reason))
}
