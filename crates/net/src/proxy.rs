//! The PROXY protocol, versions 1 and 2, by which a load balancer names the client behind a connection.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tokio::io::{AsyncRead, AsyncReadExt};

const V2_SIGNATURE: &[u8; 12] = b"\r\n\r\n\0\r\nQUIT\n";
const V2_LOCAL: u8 = 0x20;
const V2_PROXY: u8 = 0x21;
const V1_LONGEST_LINE: usize = 107;

/// Reads the header and nothing behind it. Gives the client's address, unless the proxy names none.
pub(crate) async fn read_header(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<SocketAddr>> {
    let mut start = [0; V2_SIGNATURE.len()];
    stream.read_exact(&mut start).await?;
    let header = if &start == V2_SIGNATURE {
        let (command, family, length) =
            (stream.read_u8().await?, stream.read_u8().await?, stream.read_u16().await?);
        let mut body = Vec::new();
        if stream.take(length.into()).read_to_end(&mut body).await? < length.into() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        parse_v2(command, family, &body)
    } else if start.starts_with(b"PROXY ") {
        let mut line = start.to_vec();
        while !line.ends_with(b"\n") && line.len() < V1_LONGEST_LINE {
            line.push(stream.read_u8().await?);
        }
        parse_v1(&line)
    } else {
        return Err(io::Error::other("its address is listed in `proxies`, but it sent no PROXY header"));
    };
    header.ok_or_else(|| io::Error::other("its PROXY header is malformed"))
}

/// The address of the client that `proxy` has `named`. It is local only if the client is on this machine.
pub(crate) fn client_address(proxy: SocketAddr, named: Option<SocketAddr>) -> SocketAddr {
    let is_local = |address: SocketAddr| address.ip().to_canonical().is_loopback();
    match named {
        Some(client) if is_local(client) && !is_local(proxy) => (proxy.ip(), client.port()).into(),
        Some(client) => client,
        None => (Ipv4Addr::UNSPECIFIED, proxy.port()).into(),
    }
}

fn parse_v1(line: &[u8]) -> Option<Option<SocketAddr>> {
    let words: Vec<&str> = str::from_utf8(line).ok()?.strip_suffix("\r\n")?.split(' ').collect();
    match words[1..] {
        ["UNKNOWN", ..] => Some(None),
        [family @ ("TCP4" | "TCP6"), client, server, client_port, server_port] => {
            parse_v1_address(family, server, server_port)?;
            parse_v1_address(family, client, client_port).map(Some)
        }
        _ => None,
    }
}

/// A port has no sign and no leading zero (section 2.1).
fn parse_v1_address(family: &str, ip: &str, port: &str) -> Option<SocketAddr> {
    let address = SocketAddr::new(ip.parse().ok()?, port.parse().ok()?);
    (address.is_ipv4() == (family == "TCP4") && address.port().to_string() == port).then_some(address)
}

fn parse_v2(command: u8, family: u8, body: &[u8]) -> Option<Option<SocketAddr>> {
    match (command, family >> 4, family & 0x0F) {
        (V2_PROXY, 1, 1 | 2) => source::<4>(body).map(Some),
        (V2_PROXY, 2, 1 | 2) => source::<16>(body).map(Some),
        // An unspecified family or transport, a Unix socket, or the proxy's own health check.
        (V2_PROXY, 0..=3, 0..=2) | (V2_LOCAL, ..) => Some(None),
        _ => None,
    }
}

/// `body` starts with both addresses, of `N` bytes each, and then both ports.
fn source<const N: usize>(body: &[u8]) -> Option<SocketAddr>
where
    IpAddr: From<[u8; N]>,
{
    let &[high, low, _, _] = body.get(2 * N..)?.first_chunk()?;
    Some(SocketAddr::new(IpAddr::from(*body.first_chunk::<N>()?), u16::from_be_bytes([high, low])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn v2(command: u8, family: u8, body: &[u8]) -> Vec<u8> {
        [V2_SIGNATURE, &[command, family, 0, body.len() as u8][..], body].concat()
    }

    #[tokio::test]
    async fn header_names_the_client_and_leaves_the_rest_unread() {
        let ipv6 = [&[0x20, 1][..], &[0; 13], &[7], &[9; 16], &[1, 0, 0, 2]].concat();
        for (header, client) in [
            (b"PROXY TCP4 192.0.2.7 192.0.2.1 256 1883\r\n".to_vec(), Some("192.0.2.7:256")),
            (b"PROXY TCP6 2001::7 ::1 256 1883\r\n".to_vec(), Some("[2001::7]:256")),
            (b"PROXY UNKNOWN\r\n".to_vec(), None),
            (v2(V2_PROXY, 0x11, &[192, 0, 2, 7, 9, 9, 9, 9, 1, 0, 0, 2, 4, 0, 0]), Some("192.0.2.7:256")),
            (v2(V2_PROXY, 0x21, &ipv6), Some("[2001::7]:256")),
            (v2(V2_PROXY, 0x10, &[127; 12]), None),
            (v2(V2_LOCAL, 0x11, &[127; 12]), None),
        ] {
            let mut input = &[&header, &b"rest"[..]].concat()[..];
            assert_eq!(read_header(&mut input).await.unwrap(), client.map(|client| client.parse().unwrap()));
            assert_eq!(input, b"rest");
        }
    }

    #[test]
    fn client_on_the_machine_of_a_remote_proxy_is_not_local() {
        for (proxy, named, client) in [
            ("192.0.2.1:1", Some("127.0.0.1:2"), "192.0.2.1:2"),
            ("192.0.2.1:1", Some("[::ffff:127.0.0.1]:2"), "192.0.2.1:2"),
            ("192.0.2.1:1", Some("192.0.2.7:2"), "192.0.2.7:2"),
            ("127.0.0.1:1", Some("[::1]:2"), "[::1]:2"),
            ("127.0.0.1:1", None, "0.0.0.0:1"),
        ] {
            let named = named.map(|named| named.parse().unwrap());
            assert_eq!(client_address(proxy.parse().unwrap(), named).to_string(), client);
        }
    }

    #[tokio::test]
    async fn malformed_header_is_refused() {
        for header in [
            b"PROXY TCP4 ::1 ::1 1 2\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.7 192.0.2.1 65536 2\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.7\r\n".to_vec(),
            [&b"PROXY UNKNOWN "[..], &[b'x'; 100], b"\r\n"].concat(),
            v2(V2_PROXY, 0x11, &[1; 11]),
            b"PROXY TCP4 192.0.2.7 ::1 1 2\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.7 192.0.2.1 1 port\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.7 192.0.2.1 01 2\r\n".to_vec(),
            v2(V2_PROXY, 0x13, &[1; 12]),
            v2(V2_PROXY, 0x41, &[1; 12]),
            v2(0x31, 0x11, &[1; 12]),
        ] {
            let error = read_header(&mut &header[..]).await.unwrap_err();
            assert_eq!(error.to_string(), "its PROXY header is malformed");
        }
    }
}
