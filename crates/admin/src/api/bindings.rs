//! Bindings.

use std::borrow::Cow;

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use crossmq_core::inspect::{BindingView, QueueRole, QueueView, VhostView};
use crossmq_core::text::to_text;
use crossmq_core::{BindTarget, BindingOptions, Client, Error, Retained, Table, TableBuf};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};

use super::{exchanges, queues};
use crate::call::{Answer, Call, deleted};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined, table_json};
use crate::listing::Row;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn definition(vhost: &VhostView, binding: &BindingView) -> Json {
    json!({
        "source": binding.source(), "vhost": vhost.name(), "destination": binding.destination(),
        "destination_type": if binding.is_to_queue() { "queue" } else { "exchange" },
        "routing_key": to_text(binding.key()), "arguments": table_json(binding.arguments()),
    })
}

/// Tells apart the bindings between two ends: the escaped key, then `~` and a hash of any arguments.
fn properties_key(key: &[u8], arguments: Table<'_>) -> String {
    let key = percent_encode(key, ESCAPED).to_string().replace("%20", "+");
    match (key.is_empty(), arguments.is_empty()) {
        (true, true) => "~".into(),
        (false, true) => key,
        _ => format!(
            "{key}~{}",
            BASE64_URL_SAFE_NO_PAD.encode(crc32fast::hash(arguments.as_encoded()).to_be_bytes())
        ),
    }
}

impl Row for (&VhostView, BindingView) {
    /// Whatever a person may search it by, in the order in which it is sorted.
    fn name(&self) -> Cow<'_, str> {
        [self.1.source(), self.1.destination(), &to_text(self.1.key())].join("\t").into()
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, _: &Call) -> Json {
        let key = properties_key(self.1.key(), self.1.arguments());
        joined(definition(self.0, &self.1), json!({"properties_key": key}))
    }
}

/// A binding as a request or a definitions file describes it.
pub(crate) struct Binding {
    pub(crate) source: String,
    pub(crate) destination: String,
    pub(crate) to_queue: bool,
    key: Vec<u8>,
    arguments: TableBuf,
}

impl Binding {
    pub(crate) fn parse(source: &str, destination: &str, to_queue: bool, fields: &Fields) -> Result<Self> {
        let (key, arguments) =
            (fields.text("routing_key")?.unwrap_or_default().into(), fields.table("arguments")?);
        Ok(Self { source: source.into(), destination: destination.into(), to_queue, key, arguments })
    }

    fn with_target(
        &self,
        client: &mut Client,
        change: impl FnOnce(&mut Client, BindTarget<'_>) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let queue = self.to_queue.then(|| client.queue(&self.destination)).transpose()?;
        change(client, queue.as_ref().map_or(BindTarget::Exchange(&self.destination), BindTarget::Queue))
    }

    pub(crate) fn bind(&self, client: &mut Client) -> Result<bool, Error> {
        let (arguments, options) = (self.arguments.as_table(), BindingOptions::default());
        self.with_target(client, |client, target| {
            client.bind(&self.source, target, &self.key, arguments, options, Retained::Never)
        })
    }

    fn unbind(&self, client: &mut Client) -> Result<bool, Error> {
        let arguments = self.arguments.as_table();
        self.with_target(client, |client, target| client.unbind(&self.source, target, &self.key, arguments))
    }
}

pub(super) fn implied(queue: &QueueView) -> Option<BindingView> {
    (queue.role() != QueueRole::Subscription).then(|| BindingView::implied(queue.name()))
}

fn all_implied(vhost: &VhostView) -> Vec<BindingView> {
    vhost.queues().iter().filter_map(implied).collect()
}

fn to_queue(vhost: &VhostView, name: &str) -> Vec<BindingView> {
    vhost.queue(name).iter().filter_map(implied).chain(vhost.bindings_to_queue(name)).collect()
}

fn list_in(call: &Call, vhost: &VhostView, bindings: Vec<BindingView>) -> Answer {
    call.list(bindings.into_iter().map(|binding| (vhost, binding)))
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(super::in_each(&call.vhosts(None)?, |vhost| [all_implied(vhost), vhost.bindings()].concat()))
}

pub(super) fn list_from_exchange(call: &Call) -> Answer {
    let (vhost, exchange) = exchanges::in_path(call)?;
    let bindings =
        if exchange.name.is_empty() { all_implied(&vhost) } else { vhost.bindings_from(&exchange.name) };
    list_in(call, &vhost, bindings)
}

pub(super) fn list_to_exchange(call: &Call) -> Answer {
    let (vhost, exchange) = exchanges::in_path(call)?;
    list_in(call, &vhost, vhost.bindings_to_exchange(&exchange.name))
}

pub(super) fn list_to_queue(call: &Call) -> Answer {
    let (vhost, queue) = queues::in_path(call)?;
    list_in(call, &vhost, to_queue(&vhost, queue.name()))
}

/// The two ends in the path, with the key and the arguments in `fields`.
fn in_path(call: &Call, fields: &Fields) -> Result<Binding> {
    let (source, destination) = (exchanges::real_name(call.name("exchange")), call.name("destination"));
    match call.name("type") {
        "q" => Binding::parse(source, destination, true, fields),
        "e" => Binding::parse(source, exchanges::real_name(destination), false, fields),
        _ => Err(Failure::not_found()),
    }
}

fn between(vhost: &VhostView, ends: &Binding) -> Vec<BindingView> {
    let Binding { source, destination, .. } = ends;
    let inbound =
        if ends.to_queue { to_queue(vhost, destination) } else { vhost.bindings_to_exchange(destination) };
    inbound.into_iter().filter(|binding| binding.source() == source).collect()
}

fn find(call: &Call) -> Result<(VhostView, Binding, BindingView)> {
    let (vhost, ends) = (call.vhost()?, in_path(call, &Fields::default())?);
    let is_named =
        |binding: &BindingView| properties_key(binding.key(), binding.arguments()) == call.name("properties");
    let found = between(&vhost, &ends).into_iter().find(is_named).ok_or_else(Failure::not_found)?;
    Ok((vhost, Binding { key: found.key().into(), arguments: found.arguments().to_buf(), ..ends }, found))
}

pub(super) fn list_between(call: &Call) -> Answer {
    let vhost = call.vhost()?;
    list_in(call, &vhost, between(&vhost, &in_path(call, &Fields::default())?))
}

pub(super) fn get(call: &Call) -> Answer {
    let (vhost, _, found) = find(call)?;
    call.show((&vhost, found).json(call))
}

pub(super) fn bind(call: &Call) -> Answer {
    let binding = in_path(call, &call.fields()?)?;
    call.act(|client| Ok(binding.bind(client)?))?;
    let location = [binding.destination, properties_key(&binding.key, binding.arguments.as_table())]
        .map(|part| percent_encode(part.as_bytes(), ESCAPED).to_string().replace("%7E", "~"));
    Ok((StatusCode::CREATED, [(LOCATION, location.join("/"))]).into_response())
}

pub(super) fn unbind(call: &Call) -> Answer {
    let (_, binding, _) = find(call)?;
    deleted(call.act(|client| Ok(binding.unbind(client)?))?)
}
