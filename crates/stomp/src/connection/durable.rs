//! Durable subscriptions, as the clients of RabbitMQ, ActiveMQ and Artemis ask for them.

use crossmq_core::{Client, QueueHandle, QueueOptions, SubscriptionOptions, TableBuf};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use crate::codec::Frame;
use crate::error::Error;

/// The headers that give a subscription a name within its client id. The last is Artemis's old spelling.
const NAME_HEADERS: [&str; 3] =
    ["activemq.subscriptionName", "durable-subscription-name", "durable-subscriber-name"];

/// The note in which a subscription's queue remembers what it subscribes to. It is part of the data format.
const SOURCE_NOTE: &[u8] = b"source";

fn given_name<'a>(frame: &'a Frame<'_>) -> Option<&'a [u8]> {
    NAME_HEADERS.into_iter().find_map(|name| frame.get(name))
}

fn client_id<'a>(frame: &'a Frame<'_>, client: &'a Client) -> Option<&'a [u8]> {
    client.info().name.as_deref().map(str::as_bytes).or_else(|| frame.get("client-id"))
}

/// Whether the frame speaks of a durable subscription. In an UNSUBSCRIBE that asks for its end.
pub(super) fn is_mentioned(frame: &Frame<'_>) -> Result<bool, Error> {
    Ok(given_name(frame).is_some() || frame.flag("durable")?.or(frame.flag("persistent")?) == Some(true))
}

/// Whether a SUBSCRIBE is to outlast its connection. As in RabbitMQ, `durable:true` alone is still auto-delete.
pub(super) fn is_wanted(frame: &Frame<'_>, client: &Client) -> Result<bool, Error> {
    let has_identity = given_name(frame).is_some() || client_id(frame, client).is_some();
    Ok(is_mentioned(frame)? && !frame.flag("auto-delete")?.unwrap_or(!has_identity))
}

/// No two users or client ids get the same one. It is part of the data format.
pub(super) fn queue_name(frame: &Frame<'_>, client: &Client) -> Result<String, Error> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b':');
    let (login, client_id) = (client.login().as_bytes(), client_id(frame, client));
    let parts = match given_name(frame) {
        Some(name) => vec![login, client_id.ok_or(Error::MissingHeader("client-id"))?, name],
        None => {
            vec![login, client_id.unwrap_or_default(), frame.require("id")?, frame.require("destination")?]
        }
    };
    let parts: Vec<_> = parts.into_iter().map(|part| percent_encode(part, ESCAPED).to_string()).collect();
    Ok(format!("amq.stomp.durable:{}", parts.join(":")))
}

pub(super) fn has_other_source(queue: &QueueHandle, source: &TableBuf) -> bool {
    queue.notes().iter().any(|(name, value)| name == SOURCE_NOTE && value != source.as_table().as_encoded())
}

/// Tells whether it existed.
pub(super) fn open(
    client: &mut Client,
    name: &str,
    source: &TableBuf,
    arguments: TableBuf,
) -> Result<(QueueHandle, bool), Error> {
    let queue = QueueOptions { durable: true, arguments, ..QueueOptions::default() };
    let (queue, existed) = client.open_subscription(name, SubscriptionOptions { queue, shared: false })?;
    if queue.notes().is_empty() {
        client.set_note(&queue, SOURCE_NOTE, Some(source.as_table().as_encoded()));
    }
    Ok((queue, existed))
}
