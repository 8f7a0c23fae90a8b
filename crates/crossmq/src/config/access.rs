//! How users, vhosts and their limits are written in the configuration.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use crossmq_admin::TAGS;
use serde::Deserialize;

use super::List;
use super::value::{number, number_or_none, size};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// Empty for none.
    pub anonymous_user: String,
    #[serde(deserialize_with = "size")]
    pub hash_memory: u64,
    #[serde(deserialize_with = "number")]
    pub hash_passes: u32,
}

impl Default for Login {
    fn default() -> Self {
        Self { anonymous_user: String::new(), hash_memory: 2 << 20, hash_passes: 1 }
    }
}

/// One user, or with `mosquitto_file` all who are in that file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Users {
    pub password: Option<Secret>,
    pub password_env: Option<String>,
    pub password_file: Option<PathBuf>,
    pub password_hash: Option<Secret>,
    pub mosquitto_file: Option<PathBuf>,
    pub tags: List<Tag>,
    pub limits: Limits,
    pub permissions: Option<Vec<Permissions>>,
    pub topic_permissions: Vec<TopicPermissions>,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Secret(pub(crate) String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

/// One that grants something. Any other would leave its user without the rights that were meant.
#[derive(Debug)]
pub struct Tag(pub &'static str);

impl FromStr for Tag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = TAGS.into_iter().find(|tag| tag.eq_ignore_ascii_case(text));
        known.map(Self).ok_or_else(|| format!("expected one of {TAGS:?}"))
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "number_or_none")]
    pub max_connections: Option<u32>,
    #[serde(deserialize_with = "number_or_none")]
    pub max_queues: Option<u32>,
    #[serde(deserialize_with = "number_or_none")]
    pub max_publish_rate: Option<NonZeroU32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub vhost: Option<String>,
    pub configure: String,
    pub write: String,
    pub read: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TopicPermissions {
    pub vhost: Option<String>,
    pub exchange: Option<String>,
    pub write: String,
    pub read: String,
}
