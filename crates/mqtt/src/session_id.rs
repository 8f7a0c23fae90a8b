//! Which session is meant, and the names that it has in the core.

use std::sync::Arc;

use crossmq_core::{ClientInfo, Error, Protocol};

/// A session's queue is named this and its client id.
pub(crate) const SESSION_PREFIX: &str = "amq.mqtt.session.";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SessionId {
    pub(crate) vhost: Arc<str>,
    pub(crate) client_id: Arc<str>,
}

impl SessionId {
    pub(crate) fn queue_name(&self) -> String {
        [SESSION_PREFIX, &self.client_id].concat()
    }

    pub(crate) fn client_info(&self) -> ClientInfo {
        let name = Some(self.client_id.clone());
        ClientInfo { protocol: Protocol::Mqtt, name, ordered: true, ..ClientInfo::default() }
    }

    pub(crate) fn report(&self, what: &str, result: Result<(), Error>) {
        if let Err(error) = result {
            tracing::warn!(vhost = ?self.vhost, client_id = ?self.client_id, error = ?error.to_string(), "{what}");
        }
    }
}
