//! Broker addresses, written as URLs.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Amqp,
    Mqtt,
    Stomp,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) password: String,
}

#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) scheme: String,
    pub(crate) protocol: Protocol,
    pub(crate) tls: bool,
    pub(crate) websocket_path: Option<String>,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) login: Option<Login>,
    pub(crate) vhost: String,
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").context("expected a URL such as mqtt://127.0.0.1:1883")?;
        let (protocol, tls, websocket, default_port) = match scheme {
            "amqp" => (Protocol::Amqp, false, false, 5672),
            "amqps" => (Protocol::Amqp, true, false, 5671),
            "mqtt" => (Protocol::Mqtt, false, false, 1883),
            "mqtts" => (Protocol::Mqtt, true, false, 8883),
            "mqtt+ws" => (Protocol::Mqtt, false, true, 80),
            "mqtt+wss" => (Protocol::Mqtt, true, true, 443),
            "stomp" => (Protocol::Stomp, false, false, 61613),
            "stomps" => (Protocol::Stomp, true, false, 61614),
            "stomp+ws" => (Protocol::Stomp, false, true, 80),
            "stomp+wss" => (Protocol::Stomp, true, true, 443),
            _ => bail!("unknown scheme {scheme:?}; --help lists the schemes"),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, place) = match authority.rsplit_once('@') {
            Some((login, place)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (Some(Login { user: decode(user)?, password: decode(password)? }), place)
            }
            None => (None, authority),
        };
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, port.parse().with_context(|| format!("bad port {port:?}"))?),
            None => (place, default_port),
        };
        ensure!(!host.is_empty(), "the address has no host");
        let names_vhost = !websocket && !path.is_empty();
        ensure!(
            !(names_vhost && protocol == Protocol::Mqtt),
            "MQTT names a vhost in the login: VHOST%3AUSER"
        );
        Ok(Self {
            scheme: scheme.to_owned(),
            protocol,
            tls,
            websocket_path: websocket.then(|| format!("/{path}")),
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
            login,
            vhost: if names_vhost { decode(path)? } else { "/".to_owned() },
        })
    }
}

/// The host and port, never the login.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{open}{}{close}:{}", self.host, self.port)
    }
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8()?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn login_and_vhost_are_percent_decoded() {
        let address: Address = "amqps://me:p%40ss@[::1]/a%2Fb".parse().unwrap();
        assert!(address.tls);
        assert_eq!(address.to_string(), "[::1]:5671");
        assert_eq!(address.vhost, "a/b");
        assert_eq!(address.login.unwrap().password, "p@ss");
    }

    #[test]
    fn path_of_a_websocket_is_not_a_vhost() {
        let address: Address = "stomp+ws://localhost:8080/ws".parse().unwrap();
        assert_eq!((address.websocket_path.as_deref(), address.vhost.as_str()), (Some("/ws"), "/"));
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for url in
            ["localhost", "amqp+ws://localhost", "mqtt://:1", "mqtt://localhost:x", "mqtt://localhost/v"]
        {
            assert!(url.parse::<Address>().is_err(), "{url}");
        }
    }
}
