//! A protocol's section: the keys that every listener has, beside the adapter's own.
//!
//! `#[serde(flatten)]` would accept misspelt keys, and would not turn a variable's text into a number.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use super::Addresses;

#[derive(Debug)]
pub struct Section<S, const PORT: u16> {
    pub enabled: bool,
    pub listen: Addresses,
    pub settings: S,
}

impl<S: Default, const PORT: u16> Default for Section<S, PORT> {
    fn default() -> Self {
        Self { enabled: true, listen: Addresses::localhost(PORT), settings: S::default() }
    }
}

impl<'de, S: Default + Deserialize<'de>, const PORT: u16> Deserialize<'de> for Section<S, PORT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// A section reads itself, on top of the values that it has.
impl<'de, S: Deserialize<'de>, const PORT: u16> Visitor<'de> for Section<S, PORT> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a section with keys such as `listen`")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, map: M) -> Result<Self, M::Error> {
        let rest = AdapterKeys { map, enabled: &mut self.enabled, listen: &mut self.listen };
        self.settings = S::deserialize(MapAccessDeserializer::new(rest))?;
        Ok(self)
    }
}

/// Takes the listener's keys out of a map as they go by.
struct AdapterKeys<'a, M> {
    map: M,
    enabled: &'a mut bool,
    listen: &'a mut Addresses,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for AdapterKeys<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            match key.as_str() {
                "enabled" => *self.enabled = self.map.next_value()?,
                "listen" => *self.listen = self.map.next_value()?,
                _ => {
                    return seed.deserialize(StrDeserializer::new(&key)).map(Some).map_err(
                        |error: M::Error| {
                            Error::custom(format_args!("{error} (besides `enabled` and `listen`)"))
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
