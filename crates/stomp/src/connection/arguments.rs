//! Sorts a frame's headers into the arguments of a queue, a consumer and a binding.

use crossmq_core::{QueueOptions, TableBuf, Value};

use crate::codec::Frame;
use crate::error::Error;

/// The other headers of SUBSCRIBE that STOMP or an extension defines, besides those under `activemq.`.
const SUBSCRIBE_HEADERS: [&str; 24] = [
    "id",
    "destination",
    "ack",
    "receipt",
    "content-length",
    "content-type",
    "prefetch-count",
    "durable",
    "persistent",
    "auto-delete",
    "exclusive",
    "retained",
    "client-id",
    "durable-subscription-name",
    "durable-subscriber-name",
    "subscription-type",
    "x-queue-name",
    "x-priority",
    "x-match",
    "selector",
    "browser",
    "no-local",
    "transformation",
    "consumer-window-size",
];

pub(super) fn queue_arguments(frame: &Frame<'_>) -> TableBuf {
    QueueOptions::argument_names().filter_map(|name| Some((name, Value::Untyped(frame.get(name)?)))).collect()
}

/// For a queue that has a name. Unless the headers say otherwise it is either durable or auto-delete.
pub(super) fn queue_options(frame: &Frame<'_>, is_lasting: bool) -> Result<QueueOptions, Error> {
    Ok(QueueOptions {
        durable: frame.flag("durable")?.unwrap_or(is_lasting),
        auto_delete: frame.flag("auto-delete")?.unwrap_or(!is_lasting),
        exclusive: frame.flag("exclusive")?.unwrap_or_default(),
        arguments: queue_arguments(frame),
    })
}

pub(super) fn consumer_arguments(frame: &Frame<'_>) -> TableBuf {
    let priority = frame.get("x-priority").or_else(|| frame.get("activemq.priority"));
    let arguments = [("x-priority", priority), ("x-consumer-timeout", frame.get("x-consumer-timeout"))];
    arguments.into_iter().filter_map(|(name, value)| Some((name, Value::Untyped(value?)))).collect()
}

pub(super) fn wants_retained(frame: &Frame<'_>) -> Result<bool, Error> {
    Ok(frame.flag("retained")?.or(frame.flag("activemq.retroactive")?) == Some(true))
}

/// Zero for no limit.
pub(super) fn prefetch(frame: &Frame<'_>) -> Result<Option<u32>, Error> {
    // To ActiveMQ's clients zero means as few as possible.
    let activemq = frame.number::<u32>("activemq.prefetchSize")?.map(|count| count.max(1));
    Ok(frame.number("prefetch-count")?.or(activemq))
}

/// What a subscription to a headers exchange asks of a message. With no condition, everything matches.
pub(super) fn conditions(frame: &Frame<'_>) -> TableBuf {
    let is_defined = |name: &[u8]| {
        name.starts_with(b"activemq.")
            || SUBSCRIBE_HEADERS
                .into_iter()
                .chain(QueueOptions::argument_names())
                .any(|known| known.as_bytes() == name)
    };
    let mut conditions: Vec<_> = frame.headers().filter(|(name, _)| !is_defined(name)).collect();
    if let Some(mode) =
        frame.get("x-match").filter(|mode| !conditions.is_empty() || !matches!(*mode, b"any" | b"any-with-x"))
    {
        conditions.push((b"x-match", mode));
    }
    conditions.sort_by_key(|(name, _)| *name);
    conditions.dedup_by_key(|(name, _)| *name);
    conditions.into_iter().map(|(name, value)| (name, Value::Untyped(value))).collect()
}
