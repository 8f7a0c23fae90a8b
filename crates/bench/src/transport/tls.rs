//! TLS over a non-blocking socket.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use mio::net::TcpStream;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::{Received, Transport, unless_blocked};

/// rustls asks for 4 KiB at a time, which would be a system call each.
const READ_AHEAD_BYTES: usize = 64 * 1024;

pub(super) fn config(ca_file: &Path) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    for certificate in
        CertificateDer::pem_file_iter(ca_file).with_context(|| format!("cannot read {ca_file:?}"))?
    {
        roots.add(certificate?)?;
    }
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    Ok(Arc::new(
        builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth(),
    ))
}

pub(super) struct Tls {
    socket: BufReader<TcpStream>,
    session: ClientConnection,
}

impl Tls {
    pub(super) fn new(socket: TcpStream, config: &Arc<ClientConfig>, host: &str) -> Result<Self> {
        let session = ClientConnection::new(Arc::clone(config), ServerName::try_from(host.to_owned())?)?;
        Ok(Self { socket: BufReader::with_capacity(READ_AHEAD_BYTES, socket), session })
    }

    /// Returns whether the socket took everything.
    fn flush(&mut self) -> io::Result<bool> {
        while self.session.wants_write() {
            if unless_blocked(self.session.write_tls(self.socket.get_mut()))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Transport for Tls {
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Received> {
        let mut len = 0;
        while len < buffer.len() {
            match unless_blocked(self.session.reader().read(&mut buffer[len..])) {
                Ok(Some(read @ 1..)) => len += read,
                Ok(None) => {
                    if unless_blocked(self.session.read_tls(&mut self.socket))?.is_none() {
                        return Ok(Received { len, more: false });
                    }
                    self.session.process_new_packets().map_err(io::Error::other)?;
                }
                // The last bytes go out first; the next call meets the end again.
                _ if len > 0 => break,
                Ok(Some(0)) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) => return Err(error),
            }
        }
        Ok(Received { len, more: true })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut taken = 0;
        while self.flush()? {
            match self.session.writer().write(&bytes[taken..])? {
                0 => break,
                written => taken += written,
            }
        }
        Ok(taken)
    }
}
