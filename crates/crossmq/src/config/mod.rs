//! The daemon's settings: defaults, overridden by a TOML file, overridden by `CROSSMQ_` variables.

pub mod access;
mod addresses;
mod broker;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod list;
mod protocols;
mod section;
mod source;
#[cfg(test)]
mod tests;
mod tls;
mod value;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use crossmq_net::ClientCertificates;
use serde::Deserialize;
use tracing::Level;

pub use self::addresses::{Addresses, Network};
pub use self::list::List;
pub use self::protocols::Http;
pub use self::section::{Listening, Section};
pub use self::value::{LogFormat, MemoryLimit};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    pub allowed_origins: List<crossmq_net::Origin>,
    pub log: Log,
    pub resources: Resources,
    pub monitoring: Monitoring,
    #[serde(with = "broker::Settings")]
    pub broker: crossmq_core::Settings,
    pub login: access::Login,
    pub tokens: crossmq_auth::TokenSettings,
    pub users: BTreeMap<String, access::Users>,
    pub vhosts: BTreeMap<String, access::Limits>,
    #[serde(with = "tls::Settings")]
    pub tls: crossmq_net::TlsSettings,
    pub amqp: Section<crossmq_amqp::Settings, 5672>,
    pub mqtt: Section<crossmq_mqtt::Settings, 1883, true>,
    pub stomp: Section<crossmq_stomp::Settings, 61613, true>,
    pub http: Section<Http, 15672>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: "data".into(),
            allowed_origins: List::default(),
            log: Log::default(),
            resources: Resources::default(),
            monitoring: Monitoring::default(),
            broker: crossmq_core::Settings::default(),
            login: access::Login::default(),
            tokens: crossmq_auth::TokenSettings::default(),
            users: BTreeMap::new(),
            vhosts: BTreeMap::new(),
            tls: crossmq_net::TlsSettings::default(),
            amqp: Section::default(),
            mqtt: Section::default(),
            stomp: Section::default(),
            http: Section::default(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    #[serde(deserialize_with = "value::level")]
    pub level: Level,
    pub format: LogFormat,
}

impl Default for Log {
    fn default() -> Self {
        Self { level: Level::INFO, format: LogFormat::Text }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Monitoring {
    #[serde(deserialize_with = "value::duration_or_none")]
    pub sys_interval: Option<Duration>,
}

impl Default for Monitoring {
    fn default() -> Self {
        Self { sys_interval: Some(Duration::from_secs(10)) }
    }
}

/// How much of the machine the daemon may take.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub memory_limit: MemoryLimit,
    #[serde(deserialize_with = "value::size")]
    pub min_free_disk: u64,
    #[serde(deserialize_with = "value::number")]
    pub max_connections: u32,
    /// Zero for one per core.
    #[serde(deserialize_with = "value::number")]
    pub threads: u16,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            memory_limit: MemoryLimit::Percent(60),
            min_free_disk: 256 << 20,
            max_connections: 1_000_000,
            threads: 0,
        }
    }
}

impl Config {
    /// Reads `file`, if there is one, and the process's environment.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Self::parse("", env::vars_os()).context("bad setting in a CROSSMQ_ variable");
        };
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        Self::parse(&text, env::vars_os())
            .with_context(|| format!("bad setting in {} or a CROSSMQ_ variable", file.display()))
    }

    fn parse(toml: &str, variables: impl Iterator<Item = (OsString, OsString)>) -> Result<Self> {
        let config: Self = source::read(toml, variables)?;
        anyhow::ensure!(config.data_dir != Path::new(""), "data_dir is empty; name a folder");
        anyhow::ensure!(config.resources.max_connections > 0, "resources.max_connections must be at least 1");
        config.sections().into_iter().try_for_each(|(name, section)| section.check(&name.to_lowercase()))?;
        let asks = |(_, section): &(_, &Listening)| section.client_certificates != ClientCertificates::None;
        anyhow::ensure!(
            config.tls.client_ca_file == Path::new("") || config.sections().iter().any(asks),
            "tls.client_ca_file is set, but no port asks for certificates; set client_certificates for a protocol"
        );
        Ok(config)
    }

    /// Each protocol's name, with its ports.
    pub(crate) fn sections(&self) -> [(&'static str, &Listening); 4] {
        let Self { amqp, mqtt, stomp, http, .. } = self;
        [
            ("AMQP", &amqp.listening),
            ("MQTT", &mqtt.listening),
            ("STOMP", &stomp.listening),
            ("HTTP", &http.listening),
        ]
    }
}
