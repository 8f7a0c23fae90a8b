//! Virtual hosts.

use std::borrow::Cow;

use crossmq_core::inspect::VhostView;
use crossmq_core::{Broker, Origin, Permissions, TableBuf, Timestamp};
use serde_json::{Value as Json, json};

use super::queues::{counts_json, totals};
use super::users;
use crate::blocking::{act_as_broker, wait};
use crate::call::{Answer, Call, done, put};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined, table_json};
use crate::listing::Row;
use crate::tag::Tag;

pub(crate) fn definition(vhost: &VhostView) -> Json {
    let defaults = json!({"description": "", "tags": [], "default_queue_type": "classic"});
    let metadata = joined(defaults, table_json(vhost.metadata().as_table()));
    joined(json!({"name": vhost.name(), "metadata": metadata}), metadata)
}

impl Row for VhostView {
    fn name(&self) -> Cow<'_, str> {
        (**VhostView::name(self)).into()
    }

    fn vhost(&self) -> &str {
        ""
    }

    fn json(&self, call: &Call) -> Json {
        let state = json!({"tracing": false, "cluster_state": {&call.admin.node_name: "running"}});
        joined(joined(definition(self), state), counts_json(totals(&self.queues())))
    }
}

/// A vhost as a request or a definitions file describes it.
pub(crate) struct Vhost {
    pub(crate) name: String,
    metadata: TableBuf,
    /// What it asks for that no vhost here does.
    pub(crate) unsupported: Vec<String>,
}

impl Vhost {
    pub(crate) fn parse(name: &str, fields: &Fields) -> Result<Self> {
        if name.is_empty() || name.len() > 255 || name.contains(char::is_control) {
            return Err(Failure::bad("a vhost's name is 1 to 255 bytes, without control characters"));
        }
        let mut fields = fields.clone();
        fields.0.extend(fields.object("metadata")?.0);
        let queue_type =
            fields.text("default_queue_type")?.filter(|kind| !matches!(*kind, "classic" | "undefined"));
        let mut unsupported = Vec::from_iter(queue_type.map(|kind| format!("default_queue_type {kind:?}")));
        for flag in ["tracing", "protected_from_deletion"] {
            unsupported.extend(fields.flag(flag)?.then(|| flag.to_owned()));
        }
        let (description, tags) = (fields.text("description")?, fields.words("tags")?);
        let metadata =
            json!({"description": description.unwrap_or_default(), "tags": tags.unwrap_or_default()});
        let metadata = Fields([("metadata".into(), metadata)].into_iter().collect()).table("metadata")?;
        Ok(Self { name: name.into(), metadata, unsupported })
    }

    pub(crate) fn declare(&self, broker: &Broker) -> Result<()> {
        broker.declare_vhost(&self.name, Timestamp::now())?;
        act_as_broker(broker, &self.name, |client| Ok(client.set_vhost_metadata(self.metadata.clone())?))
    }
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(call.vhosts(Some(Tag::Monitoring))?)
}

pub(super) fn get(call: &Call) -> Answer {
    call.show(call.any_vhost()?.json(call))
}

/// As in RabbitMQ, whoever makes a vhost gets all permissions in it.
pub(super) fn declare(call: &Call) -> Answer {
    let vhost = Vhost::parse(call.name("vhost"), &call.fields()?)?;
    if let Some(what) = vhost.unsupported.first() {
        return Err(Failure::bad(format!("{what} is not supported")));
    }
    let existed = call.broker().has_vhost(&vhost.name);
    vhost.declare(call.broker())?;
    if !existed && call.user.origin == Origin::Stored && !call.user.may_enter(&vhost.name) {
        users::update(call, &call.user.name, |account| {
            Ok(account.permissions.insert(vhost.name, Permissions::all()))
        })?;
    }
    put(existed)
}

pub(super) fn delete(call: &Call) -> Answer {
    call.broker().delete_vhost(call.any_vhost()?.name(), Timestamp::now())?;
    wait(call.broker().synced())?;
    done()
}
