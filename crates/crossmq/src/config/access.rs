//! How users, vhosts and their limits are written in the configuration.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

use super::value::size;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// Empty for none.
    pub anonymous_user: String,
    #[serde(deserialize_with = "size")]
    pub hash_memory: u64,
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
    pub tags: Tags,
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

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a list of tags, or tags with commas between them")]
pub enum Tags {
    List(Vec<String>),
    Text(String),
}

impl Default for Tags {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_connections: Option<u32>,
    pub max_queues: Option<u32>,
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

/// The parser quotes a line that it cannot read, and a value of the wrong type. Either may be a password.
pub(super) fn without_secrets(message: &str) -> String {
    let line = |line: &str| match (line.split_once(" | "), line.split_once(": string \"")) {
        (Some((number, quoted)), _) if !quoted.starts_with('[') && number.trim().parse::<u32>().is_ok() => {
            format!(
                "{number} | {}",
                quoted.split_inclusive('=').next().filter(|key| key.ends_with('=')).unwrap_or_default()
            )
        }
        (_, Some((before, after))) if line.contains("`users") => {
            format!("{before}: text{}", after.rsplit_once('"').map_or("", |(_, rest)| rest))
        }
        _ => line.to_owned(),
    };
    message.lines().map(line).collect::<Vec<_>>().join("\n")
}
