//! Opens the ports that the configuration names.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use crossmq_net::{Framing, Port, Roster, Transport};
use rustix::io::Errno;
use tokio::net::TcpListener;
use tracing::info;

use crate::Config;
use crate::config::Addresses;
use crate::keys::Keys;

const MQTT_FRAMING: Framing = Framing { subprotocols: &["mqtt", "mqttv3.1"], frame_len: None };
const STOMP_FRAMING: Framing = Framing {
    subprotocols: &["v12.stomp", "v11.stomp", "v10.stomp"],
    frame_len: Some(crossmq_stomp::written_frame_len),
};

/// The ports of one protocol, each with a name such as "MQTT" or "MQTT+WSS".
pub(crate) type Ports = Vec<(String, Port)>;

/// The ports of each of [`Config::sections`]; none for one that is switched off.
pub(crate) fn open(config: &Config, keys: &Keys, roster: &Arc<Roster>) -> Result<[Ports; 4]> {
    let mut ports: [Ports; 4] = Default::default();
    let framings = [None, Some(MQTT_FRAMING), Some(STOMP_FRAMING), None];
    for (index, (protocol, section)) in config.sections().into_iter().enumerate() {
        let (tls, framing) = (&keys.0[index], framings[index]);
        let kinds = [
            ("", "listen", &section.listen, None, None),
            ("+TLS", "tls_listen", &section.tls_listen, tls.clone(), None),
            ("+WS", "ws_listen", &section.ws_listen, None, framing),
            ("+WSS", "wss_listen", &section.wss_listen, tls.clone(), framing),
        ];
        for (suffix, key, addresses, tls, websocket) in kinds.into_iter().filter(|_| section.enabled) {
            let transport = Transport {
                proxies: section.proxies.0.iter().map(|network| network.0).collect(),
                tls,
                websocket,
                allowed_origins: config.allowed_origins.0.clone(),
                handshake_time: config.broker.limits.login_timeout,
            };
            let (name, key) = (format!("{protocol}{suffix}"), format!("{}.{key}", protocol.to_lowercase()));
            for listener in bind(&name, &key, addresses)? {
                ports[index].push((name.clone(), Port::new(listener, transport.clone(), roster.clone())));
            }
        }
    }
    Ok(ports)
}

fn bind(protocol: &str, key: &str, Addresses(addresses): &Addresses) -> Result<Vec<TcpListener>> {
    let has_ipv4 = addresses.iter().any(SocketAddr::is_ipv4);
    let mut listeners = Vec::new();
    for &address in addresses {
        match crossmq_net::bind(address) {
            Ok(listener) => listeners.push(listener),
            Err(error) if has_ipv4 && lacks_ipv6(address, &error) => {
                info!("leaving out {address} for {protocol}: this machine has no IPv6");
            }
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => bail!(
                "cannot listen for {protocol} on {address}: address in use; \
                     stop the other program or set {key}"
            ),
            Err(error) => bail!("cannot listen for {protocol} on {address}: {error}; check {key}"),
        }
    }
    Ok(listeners)
}

/// Every machine with IPv6 has `[::1]` and `[::]`. Any other address that is missing is a mistake.
fn lacks_ipv6(address: SocketAddr, error: &io::Error) -> bool {
    address.is_ipv6()
        && (address.ip().is_loopback() || address.ip().is_unspecified())
        && matches!(Errno::from_io_error(error), Some(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_ipv6_is_passed_over() {
        let passed_over = |address: &str, errno: Errno| lacks_ipv6(address.parse().unwrap(), &errno.into());
        assert!(passed_over("[::1]:1883", Errno::ADDRNOTAVAIL));
        assert!(passed_over("[::]:1883", Errno::AFNOSUPPORT));
        assert!(!passed_over("[::1]:1883", Errno::ADDRINUSE));
        assert!(!passed_over("[2001:db8::1]:1883", Errno::ADDRNOTAVAIL));
        assert!(!passed_over("127.0.0.1:1883", Errno::ADDRNOTAVAIL));
    }
}
