//! Opens the ports that a section of the configuration names.

use std::io;
use std::net::SocketAddr;

use anyhow::{Result, bail};
use rustix::io::Errno;
use tokio::net::TcpListener;
use tracing::info;

use crate::config::Section;

pub(crate) struct Ports {
    pub(crate) protocol: &'static str,
    pub(crate) listeners: Vec<TcpListener>,
}

impl Ports {
    /// One listener for each address of the section, or none if it is switched off.
    pub(crate) fn open<S, const PORT: u16>(
        protocol: &'static str,
        section: &Section<S, PORT>,
    ) -> Result<Self> {
        let addresses = if section.enabled { &section.listen.0[..] } else { &[] };
        let has_ipv4 = addresses.iter().any(SocketAddr::is_ipv4);
        let key = format!("{}.listen", protocol.to_lowercase());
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
        Ok(Self { protocol, listeners })
    }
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
