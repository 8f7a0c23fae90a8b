//! The HTTP request that opens a WebSocket (RFC 6455, section 4.2). Any path will do.

use std::io;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Framing, WebSocket};

const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// A browser sends the cookies of every port of the host.
const REQUEST_BYTES: u64 = 32 * 1024;
const REQUEST_HEADERS: usize = 100;

/// The headers of a request that has an `Origin`, as every browser's does.
pub(crate) struct Page {
    pub(crate) origin: String,
    pub(crate) host: String,
}

pub(crate) async fn accept<S>(mut stream: S, framing: Framing) -> io::Result<(WebSocket<S>, Option<Page>)>
where
    S: AsyncBufRead + AsyncWrite + Unpin,
{
    let request = read_request(&mut stream).await?;
    match answer(&request, framing.subprotocols) {
        Ok((response, page)) => {
            stream.write_all(response.as_bytes()).await?;
            stream.flush().await?;
            Ok((WebSocket::new(stream, framing), page))
        }
        Err(reason) => {
            let head = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nSec-WebSocket-Version: 13\r\n";
            let length = reason.len() + 1;
            let response =
                format!("{head}Content-Type: text/plain\r\nContent-Length: {length}\r\n\r\n{reason}\n");
            // The reason matters more to the log than whether the peer stayed to hear it.
            if stream.write_all(response.as_bytes()).await.is_ok() {
                let _ = stream.shutdown().await;
            }
            Err(io::Error::other(reason))
        }
    }
}

/// Reads up to the empty line or the limit. It stops at once for a client that speaks something else.
async fn read_request(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut request = vec![stream.read_u8().await?];
    let mut rest = stream.take(REQUEST_BYTES);
    while request[0] == b'G'
        && !request.ends_with(b"\n\r\n")
        && rest.read_until(b'\n', &mut request).await? > 0
    {}
    Ok(request)
}

fn answer(request: &[u8], subprotocols: &[&str]) -> Result<(String, Option<Page>), String> {
    let mut headers = [httparse::EMPTY_HEADER; REQUEST_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    if !parsed.parse(request).is_ok_and(|status| status.is_complete()) || parsed.method != Some("GET") {
        return Err(
            "this port speaks WebSocket: expected an HTTP GET of at most 32 KiB and 100 headers".into()
        );
    }
    let header = |name: &str| {
        let found = parsed.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
        let values: Vec<_> = found.map(|header| String::from_utf8_lossy(header.value)).collect();
        (!values.is_empty()).then(|| values.join(","))
    };
    // Gives the client's own spelling, since it accepts no subprotocol in another.
    let find = |name: &str, word: &str| {
        header(name)?
            .split(',')
            .map(str::trim)
            .find(|item| item.eq_ignore_ascii_case(word))
            .map(str::to_owned)
    };
    let lists = |name, word| find(name, word).is_some();
    let is_upgrade = lists("Upgrade", "websocket") && lists("Connection", "upgrade");
    // Some devices send a key of another length than 16 bytes, which does no harm.
    let key = header("Sec-WebSocket-Key")
        .filter(|_| is_upgrade && lists("Sec-WebSocket-Version", "13"))
        .ok_or("this port speaks WebSocket: expected an upgrade to version 13, with a key")?;
    let subprotocol = match subprotocols.iter().find_map(|name| find("Sec-WebSocket-Protocol", name)) {
        Some(name) => format!("Sec-WebSocket-Protocol: {name}\r\n"),
        None if header("Sec-WebSocket-Protocol").is_none() => String::new(),
        None => return Err(format!("the WebSocket subprotocol must be one of {}", subprotocols.join(", "))),
    };
    let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, (key + KEY_SUFFIX).as_bytes()));
    let head = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n";
    let page = header("Origin").map(|origin| Page { origin, host: header("Host").unwrap_or_default() });
    Ok((format!("{head}Sec-WebSocket-Accept: {proof}\r\n{subprotocol}\r\n"), page))
}
