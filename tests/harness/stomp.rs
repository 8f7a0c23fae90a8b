//! A minimal STOMP client. Header text goes out and comes in as it is on the wire, without escaping.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Daemon, soon};

pub(crate) struct Stomp {
    pub(crate) stream: BufReader<TcpStream>,
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) command: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Frame {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl Stomp {
    /// An anonymous STOMP 1.2 session.
    pub(crate) async fn connect(daemon: &Daemon) -> Self {
        Self::connect_with(daemon, &[("accept-version", "1.2"), ("host", "/")]).await
    }

    pub(crate) async fn connect_with(daemon: &Daemon, headers: &[(&str, &str)]) -> Self {
        let stream = TcpStream::connect(daemon.address("STOMP")).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Self { stream: BufReader::new(stream) };
        client.send("CONNECT", headers, b"").await.unwrap();
        client.expect("CONNECTED").await;
        client
    }

    pub(crate) async fn send(
        &mut self,
        command: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> io::Result<()> {
        let mut head = format!("{command}\n");
        head.extend(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
        if !body.is_empty() {
            head += &format!("content-length:{}\n", body.len());
        }
        soon(self.stream.write_all(&[head.as_bytes(), b"\n", body, b"\0"].concat())).await
    }

    /// Sends a frame that asks for a receipt, which must be the next frame to arrive.
    pub(crate) async fn request(&mut self, command: &str, headers: &[(&str, &str)], body: &[u8]) {
        self.send(command, &[headers, &[("receipt", "r")]].concat(), body).await.unwrap();
        self.expect("RECEIPT").await;
    }

    pub(crate) async fn expect(&mut self, command: &str) -> Frame {
        let frame = self.next().await.unwrap_or_else(|| panic!("the connection ended before {command}"));
        assert_eq!(frame.command, command, "{:?}", frame.headers);
        frame
    }

    /// The next frame, or `None` when the connection has ended.
    pub(crate) async fn next(&mut self) -> Option<Frame> {
        let mut frame = Frame { command: String::new(), headers: Vec::new(), body: Vec::new() };
        while frame.command.is_empty() {
            frame.command = String::from_utf8(self.up_to(b'\n').await?).unwrap();
        }
        while let Some((name, value)) = String::from_utf8_lossy(&self.up_to(b'\n').await?).split_once(':') {
            frame.headers.push((name.into(), value.into()));
        }
        frame.body.resize(frame.header("content-length").map_or(0, |length| length.parse().unwrap()), 0);
        soon(self.stream.read_exact(&mut frame.body)).await.ok()?;
        frame.body.extend(self.up_to(0).await?);
        Some(frame)
    }

    async fn up_to(&mut self, end: u8) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        soon(self.stream.read_until(end, &mut bytes)).await.ok()?;
        (bytes.pop()? == end).then_some(bytes)
    }
}
