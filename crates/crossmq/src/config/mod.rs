//! The daemon's settings: defaults, overridden by a TOML file, overridden by `CROSSMQ_` variables.

pub mod access;
mod addresses;
mod broker;
mod list;
mod section;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use config::{Environment, File, FileFormat};
use crossmq_net::ClientCertificates;
use serde::Deserialize;
use tracing::Level;

pub use self::addresses::Addresses;
pub use self::list::{List, Network};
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
    pub max_connections: u32,
    /// Zero for one per core.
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// A definitions file to import at every start, unless it is empty.
    pub load_definitions: PathBuf,
}

impl Config {
    /// Reads `file`, if there is one, and the process's environment.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Self::parse("", Environment::default()).context("bad setting in a CROSSMQ_ variable");
        };
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        Self::parse(&text, Environment::default())
            .with_context(|| format!("bad setting in {} or a CROSSMQ_ variable", file.display()))
    }

    fn parse(toml: &str, environment: Environment) -> Result<Self> {
        let config = config::Config::builder()
            .add_source(File::from_str(toml, FileFormat::Toml))
            .add_source(
                environment.prefix("CROSSMQ").prefix_separator("_").separator("__").ignore_empty(true),
            )
            .build()
            .and_then(config::Config::try_deserialize::<Self>);
        // The library's message already includes its causes.
        let config = config.map_err(|error| anyhow::anyhow!(access::without_secrets(&error.to_string())))?;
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
