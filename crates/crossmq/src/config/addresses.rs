//! The value of a `listen` key.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// Addresses, written as a list, as text with commas, or as `"none"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Addresses(pub Vec<SocketAddr>);

impl Addresses {
    /// Both loopback addresses, since a client may resolve `localhost` to either.
    pub fn localhost(port: u16) -> Self {
        Self(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()])
    }
}

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AddressesVisitor)
    }
}

struct AddressesVisitor;

impl<'de> Visitor<'de> for AddressesVisitor {
    type Value = Addresses;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(r#"an IP address and port, such as "127.0.0.1:1883" or "[::]:1883""#)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Addresses, E> {
        let mut addresses = Vec::new();
        for item in text.split(',').map(str::trim).filter(|item| !item.eq_ignore_ascii_case("none")) {
            let parsed = match item.to_ascii_lowercase().strip_prefix("localhost:") {
                Some(port) => port.parse().ok().map(|port| Addresses::localhost(port).0),
                None => item.parse().ok().map(|address| vec![address]),
            };
            addresses
                .extend(parsed.ok_or_else(|| E::invalid_value(serde::de::Unexpected::Str(item), &self))?);
        }
        Ok(Addresses(addresses))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Addresses, A::Error> {
        let mut addresses = Vec::new();
        while let Some(Addresses(item)) = items.next_element()? {
            addresses.extend(item);
        }
        Ok(Addresses(addresses))
    }
}
