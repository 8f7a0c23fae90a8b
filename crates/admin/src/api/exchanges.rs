//! Exchanges.

use std::borrow::Cow;

use crossmq_core::ExchangeOptions;
use crossmq_core::inspect::{ExchangeView, VhostView};
use serde_json::{Value as Json, json};

use super::policies::governance_json;
use crate::call::{Answer, Call, done, put};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined, table_json};
use crate::listing::Row;

/// A path or a query has another name for the default exchange.
pub(super) fn real_name(name: &str) -> &str {
    if name == "amq.default" { "" } else { name }
}

pub(super) fn in_path(call: &Call) -> Result<(VhostView, ExchangeView)> {
    let vhost = call.vhost()?;
    let exchange = vhost.exchange(real_name(call.name("exchange"))).ok_or_else(Failure::not_found)?;
    Ok((vhost, exchange))
}

pub(crate) fn definition(vhost: &VhostView, exchange: &ExchangeView) -> Json {
    let ExchangeOptions { kind, durable, auto_delete, internal, arguments } = &exchange.options;
    json!({
        "name": exchange.name, "vhost": vhost.name(), "type": kind, "durable": durable,
        "auto_delete": auto_delete, "internal": internal, "arguments": table_json(arguments.as_table()),
    })
}

pub(crate) fn options(fields: &Fields) -> Result<ExchangeOptions> {
    Ok(ExchangeOptions {
        kind: fields.text("type")?.unwrap_or("direct").into(),
        durable: fields.flag("durable")?,
        auto_delete: fields.flag("auto_delete")?,
        internal: fields.flag("internal")?,
        arguments: fields.table("arguments")?,
    })
}

impl Row for (&VhostView, ExchangeView) {
    fn name(&self) -> Cow<'_, str> {
        (*self.1.name).into()
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, _: &Call) -> Json {
        joined(definition(self.0, &self.1), governance_json(&self.0.exchange_governance(&self.1.name)))
    }
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(super::in_each(&call.vhosts(None)?, VhostView::exchanges))
}

pub(super) fn get(call: &Call) -> Answer {
    let (vhost, exchange) = in_path(call)?;
    call.show((&vhost, exchange).json(call))
}

pub(super) fn declare(call: &Call) -> Answer {
    let (existed, options) = (in_path(call).is_ok(), options(&call.fields()?)?);
    call.act(|client| Ok(client.declare_exchange(real_name(call.name("exchange")), options)?))?;
    put(existed)
}

pub(super) fn delete(call: &Call) -> Answer {
    let (_, exchange) = in_path(call)?;
    call.act(|client| Ok(client.delete_exchange(&exchange.name, call.flag("if-unused")?)?))?;
    done()
}
