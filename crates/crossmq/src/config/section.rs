//! A protocol's section: the keys that every listener has, beside the adapter's own.
//!
//! `#[serde(flatten)]` would accept misspelt keys, and would not turn a variable's text into a number.

use std::fmt;

use crossmq_net::ClientCertificates;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use super::tls::Demand;
use super::{Addresses, List, Network};

/// Settings that are read from what the listener's keys leave of a section.
pub trait OwnKeys: Default {
    fn read<'de, D: Deserializer<'de>>(keys: D) -> Result<Self, D::Error>;
}

/// `WEB` says whether the protocol can travel over WebSocket.
pub struct Section<S, const PORT: u16, const WEB: bool = false> {
    pub listening: Listening,
    pub settings: S,
}

#[derive(Default)]
pub struct Listening {
    pub enabled: bool,
    pub listen: Addresses,
    pub tls_listen: Addresses,
    pub ws_listen: Addresses,
    pub wss_listen: Addresses,
    pub client_certificates: ClientCertificates,
    pub proxies: List<Network>,
}

impl Listening {
    pub fn has_tls(&self) -> bool {
        self.enabled && !(self.tls_listen.0.is_empty() && self.wss_listen.0.is_empty())
    }

    /// Refuses settings that would do nothing.
    pub(super) fn check(&self, section: &str) -> anyhow::Result<()> {
        if self.enabled && !self.has_tls() {
            anyhow::ensure!(
                !(self.listen.0.is_empty() && self.ws_listen.0.is_empty()),
                "{section}.listen is empty, and so are its other ports (`enabled = false` switches a protocol off)"
            );
            anyhow::ensure!(
                self.client_certificates == ClientCertificates::None,
                "{section}.client_certificates needs a port with TLS; set {section}.tls_listen"
            );
        }
        Ok(())
    }
}

impl<S: Default, const PORT: u16, const WEB: bool> Default for Section<S, PORT, WEB> {
    fn default() -> Self {
        let listening =
            Listening { enabled: true, listen: Addresses::localhost(PORT), ..Listening::default() };
        Self { listening, settings: S::default() }
    }
}

/// Shows only the keys that this section has.
impl<S: fmt::Debug, const PORT: u16, const WEB: bool> fmt::Debug for Section<S, PORT, WEB> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Listening { enabled, listen, tls_listen, ws_listen, wss_listen, client_certificates, proxies } =
            &self.listening;
        let mut section = formatter.debug_struct("Section");
        section.field("enabled", enabled).field("listen", listen).field("tls_listen", tls_listen);
        if WEB {
            section.field("ws_listen", ws_listen).field("wss_listen", wss_listen);
        }
        section.field("client_certificates", client_certificates).field("proxies", proxies);
        section.field("settings", &self.settings).finish()
    }
}

impl<'de, S: OwnKeys, const PORT: u16, const WEB: bool> Deserialize<'de> for Section<S, PORT, WEB> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// A section reads itself, on top of the values that it has.
impl<'de, S: OwnKeys, const PORT: u16, const WEB: bool> Visitor<'de> for Section<S, PORT, WEB> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a section with keys such as `listen`")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, map: M) -> Result<Self, M::Error> {
        let rest = AdapterKeys { map, listening: &mut self.listening, has_websocket: WEB };
        self.settings = S::read(MapAccessDeserializer::new(rest))?;
        Ok(self)
    }
}

/// Takes the listener's keys out of a map as they go by.
struct AdapterKeys<'a, M> {
    map: M,
    listening: &'a mut Listening,
    has_websocket: bool,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for AdapterKeys<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            match key.as_str() {
                "enabled" => self.listening.enabled = self.map.next_value()?,
                "listen" => self.listening.listen = self.map.next_value()?,
                "tls_listen" => self.listening.tls_listen = self.map.next_value()?,
                "ws_listen" if self.has_websocket => self.listening.ws_listen = self.map.next_value()?,
                "wss_listen" if self.has_websocket => self.listening.wss_listen = self.map.next_value()?,
                "client_certificates" => {
                    self.listening.client_certificates = self.map.next_value::<Demand>()?.0
                }
                "proxies" => self.listening.proxies = self.map.next_value()?,
                _ => {
                    return seed.deserialize(StrDeserializer::new(&key)).map(Some).map_err(
                        |error: M::Error| {
                            Error::custom(format_args!(
                                "{error} (besides `listen` and the other keys for ports)"
                            ))
                        },
                    );
                }
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.map.next_value_seed(seed)
    }
}
