//! One request of a user who has logged in. Handlers run on a thread of their own, and may block.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use crossmq_core::inspect::{ConnectionView, VhostView};
use crossmq_core::session::Peer;
use crossmq_core::{Broker, Client, ClientInfo, Scope, Timestamp, User};

use crate::Admin;
use crate::blocking::{poll_until, waker};
use crate::failure::{Failure, Result};
use crate::fields::Fields;
use crate::tag::Tag;

pub(crate) type Answer = Result<Response>;

pub(crate) struct Call {
    pub(crate) admin: Arc<Admin>,
    pub(crate) user: Arc<User>,
    pub(crate) peer: Peer,
    /// The variable parts of the path.
    pub(crate) names: Vec<(&'static str, String)>,
    pub(crate) query: HashMap<String, String>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Call {
    pub(crate) fn broker(&self) -> &Broker {
        &self.admin.broker
    }

    pub(crate) fn is(&self, tag: Tag) -> bool {
        tag.check(&self.user).is_ok()
    }

    pub(crate) fn optional(&self, part: &str) -> Option<&str> {
        self.names.iter().find(|(name, _)| *name == part).map(|(_, value)| value.as_str())
    }

    pub(crate) fn name(&self, part: &str) -> &str {
        self.optional(part).unwrap_or_default()
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        match self.parameter(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("false" | "") => Ok(false),
            Some("true") => Ok(true),
            Some(other) => Err(Failure::bad(format!("{name} must be true or false, not {other:?}"))),
        }
    }

    pub(crate) fn fields(&self) -> Result<Fields> {
        if self.body.is_empty() { Ok(Fields::default()) } else { Fields::parse(&self.body) }
    }

    /// The one in the path, whether or not the user has permissions in it.
    pub(crate) fn any_vhost(&self) -> Result<VhostView> {
        self.broker().vhost(self.name("vhost")).ok_or_else(Failure::not_found)
    }

    /// The one in the path, if the user has permissions in it.
    pub(crate) fn vhost(&self) -> Result<VhostView> {
        self.entered(self.any_vhost()?, None)
    }

    fn entered(&self, vhost: VhostView, overseer: Option<Tag>) -> Result<VhostView> {
        match overseer.is_some_and(|tag| self.is(tag)) || self.user.may_enter(vhost.name()) {
            true => Ok(vhost),
            false => Err(Failure::forbidden("User not authorised to access virtual host")),
        }
    }

    /// The one in the path, or else all in which the user has permissions. An `overseer` needs none.
    pub(crate) fn vhosts(&self, overseer: Option<Tag>) -> Result<Vec<VhostView>> {
        if self.optional("vhost").is_some() {
            return Ok(vec![self.entered(self.any_vhost()?, overseer)?]);
        }
        Ok(self
            .broker()
            .vhosts()
            .into_iter()
            .filter_map(|vhost| self.entered(vhost, overseer).ok())
            .collect())
    }

    /// Whether the user may see another's connections and sessions.
    pub(crate) fn sees(&self, user: &str) -> bool {
        *self.user.name == *user || self.is(Tag::Monitoring)
    }

    pub(crate) fn connections(&self, vhost: &VhostView) -> Vec<ConnectionView> {
        let mut connections = vhost.connections();
        if !self.is(Tag::Monitoring) {
            connections.retain(|connection| self.sees(connection.user()));
        }
        connections
    }

    /// A client of the user in the path's vhost, so that the core checks the permissions.
    pub(crate) fn client(&self) -> Result<Client> {
        let info = ClientInfo { peer: Some(self.peer.address), ..ClientInfo::default() };
        let mut client = self.broker().connect(self.user.clone(), self.vhost()?.name(), info, waker())?;
        client.begin_turn(Timestamp::now());
        Ok(client)
    }

    /// Does a job as the user, and returns when its effects are on disk.
    pub(crate) fn act<T>(&self, job: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.client()?;
        let result = job(&mut client)?;
        poll_until(|| client.poll_synced(Scope::Everything))?;
        Ok(result)
    }
}

pub(crate) fn done() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(crate) fn put(existed: bool) -> Answer {
    if existed { done() } else { Ok(StatusCode::CREATED.into_response()) }
}

pub(crate) fn deleted(existed: bool) -> Answer {
    if existed { done() } else { Err(Failure::not_found()) }
}
