//! Values that are written as a list, or as text with commas, which is all that a variable can hold.

use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::{Deserializer, Error};

#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of texts, or text with commas")]
enum Written {
    List(Vec<String>),
    Text(String),
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Written::deserialize(deserializer)? {
            Written::List(items) => items,
            Written::Text(text) => text.split_terminator(',').map(Into::into).collect(),
        };
        let parse =
            |item: &String| item.trim().parse().map_err(|error| Error::custom(format!("{item:?}: {error}")));
        items.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// A network, or one address.
#[derive(Clone, Copy, Debug)]
pub struct Network(pub IpNet);

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| r#"expected an IP address, or a network such as "10.0.0.0/8""#)
    }
}
