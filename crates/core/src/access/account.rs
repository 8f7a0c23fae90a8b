//! Users, permissions and limits as values. Their JSON form is part of the data format.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

pub const GUEST: &str = "guest";
/// In place of a vhost's name: every vhost that has no permissions of its own.
pub const EVERY_VHOST: &str = "";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub name: String,
    /// Without one, the user needs a certificate.
    pub password: Option<PasswordHash>,
    pub tags: Vec<String>,
    pub limits: Quota,
    /// By vhost. The user cannot connect to any other.
    pub permissions: BTreeMap<String, Permissions>,
    /// By vhost, then by exchange. An exchange without an entry takes and gives every key.
    pub topic_permissions: BTreeMap<String, BTreeMap<String, TopicPermissions>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Configure,
    Write,
    Read,
}

/// Regular expressions for the names of exchanges and queues. An empty one grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub configure: String,
    pub write: String,
    pub read: String,
}

/// Regular expressions for routing keys. An empty one grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicPermissions {
    pub write: String,
    pub read: String,
}

/// The limits of a user or of a vhost. Where both have one, both hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    pub max_connections: Option<u32>,
    /// Subscriptions count too. For a user: those that it made, in each vhost.
    pub max_queues: Option<u32>,
    /// Messages a second from each client.
    pub max_publish_rate: Option<NonZeroU32>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PasswordHash {
    pub algorithm: HashAlgorithm,
    /// As the algorithm's home writes it.
    pub hash: String,
}

/// Its serde names are the values of `hashing_algorithm` in a definitions file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HashAlgorithm {
    #[serde(rename = "argon2")]
    Argon2,
    #[serde(rename = "rabbit_password_hashing_sha256")]
    RabbitSha256,
    #[serde(rename = "rabbit_password_hashing_sha512")]
    RabbitSha512,
    #[serde(rename = "rabbit_password_hashing_md5")]
    RabbitMd5,
    #[serde(rename = "mosquitto")]
    Mosquitto,
    /// For a password that the configuration gives in the clear. The key dies with the process.
    #[serde(rename = "keyed")]
    Keyed,
}

impl Account {
    pub(super) fn guest() -> Self {
        let hash = "Y21xMBgmL/YwI6i2XJZEg/Us5sxqiK4YKHdBe/N2w0IJkeIw".into();
        Self {
            name: GUEST.into(),
            password: Some(PasswordHash { algorithm: HashAlgorithm::RabbitSha256, hash }),
            tags: vec!["administrator".into()],
            permissions: [(EVERY_VHOST.into(), Permissions::all())].into(),
            ..Self::default()
        }
    }

    /// The same, with [`EVERY_VHOST`] spelled out, and without a hash that means nothing elsewhere.
    pub(super) fn within<'a>(&self, vhosts: impl Iterator<Item = &'a str> + Clone) -> Self {
        fn spell_out<'a, T: Clone>(map: &mut BTreeMap<String, T>, vhosts: impl Iterator<Item = &'a str>) {
            if let Some(value) = map.remove(EVERY_VHOST) {
                vhosts.for_each(|vhost| _ = map.entry(vhost.into()).or_insert_with(|| value.clone()));
            }
        }
        let mut account = self.clone();
        account.password.take_if(|password| password.algorithm == HashAlgorithm::Keyed);
        let others = vhosts.filter(|vhost| !self.permissions.contains_key(*vhost));
        spell_out(&mut account.permissions, others.clone());
        spell_out(&mut account.topic_permissions, others);
        account
    }

    pub(super) fn vhosts(&self) -> impl Iterator<Item = &str> {
        self.permissions.keys().chain(self.topic_permissions.keys()).map(String::as_str)
    }
}

impl Permissions {
    pub fn all() -> Self {
        Self { configure: ".*".into(), write: ".*".into(), read: ".*".into() }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Configure => "configure",
            Self::Write => "write",
            Self::Read => "read",
        })
    }
}

/// Leaves the hash out.
impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.algorithm.fmt(f)
    }
}
