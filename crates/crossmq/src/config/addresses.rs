//! The values of the `listen` and `proxies` keys.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;

use super::List;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "List<Addresses>")]
pub struct Addresses(pub Vec<SocketAddr>);

impl Addresses {
    /// Both loopback addresses, since a client may resolve `localhost` to either.
    pub fn localhost(port: u16) -> Self {
        Self(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()])
    }
}

impl From<List<Self>> for Addresses {
    fn from(List(items): List<Self>) -> Self {
        Self(items.into_iter().flat_map(|item| item.0).collect())
    }
}

impl FromStr for Addresses {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.to_ascii_lowercase().strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(Self::localhost),
            None => text.parse().ok().map(|address| Self(vec![address])),
        };
        parsed.ok_or(r#"expected an IP address and port, such as "127.0.0.1:1883" or "[::]:1883""#)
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
