//! TLS with rustls: certificates that can be replaced while clients stay, and the user that a client's names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use crate::read_ahead::ReadAhead;
use crate::transport::Stream;

/// What an operator can set under `[tls]`. The files are PEM.
#[derive(Clone, Debug, Default)]
pub struct TlsSettings {
    pub certificate_file: PathBuf,
    pub key_file: PathBuf,
    pub client_ca_file: PathBuf,
    pub username_from: NameField,
}

/// The part of a client's certificate that names its user.
#[derive(Clone, Copy, Debug, Default)]
pub enum NameField {
    #[default]
    CommonName,
    SanDns,
    SanEmail,
    SanUri,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientCertificates {
    #[default]
    None,
    Optional,
    Required,
}

/// The files of [`TlsSettings`], read and checked.
#[derive(Clone)]
pub struct Certificates {
    acceptor: TlsAcceptor,
    username_from: NameField,
}

impl Certificates {
    pub fn read(settings: &TlsSettings, clients: ClientCertificates) -> Result<Self> {
        let TlsSettings { certificate_file, key_file, client_ca_file, username_from } = settings;
        let chain = read_file("certificate_file", certificate_file, certificates)?;
        // The parser's own message may quote a line of the key.
        let key = read_file("key_file", key_file, |pem| {
            PrivateKeyDer::from_pem_slice(pem).ok().context("it holds no unencrypted private key in PEM form")
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match clients {
            ClientCertificates::None => WebPkiClientVerifier::no_client_auth(),
            _ => read_file("client_ca_file", client_ca_file, |pem| {
                let mut roots = RootCertStore::empty();
                certificates(pem)?.into_iter().try_for_each(|root| roots.add(root))?;
                let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                let is_optional = clients == ClientCertificates::Optional;
                Ok(if is_optional { builder.allow_unauthenticated() } else { builder }.build()?)
            })?,
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)
            .with_context(|| {
                format!("cannot use tls.certificate_file {certificate_file:?} with tls.key_file {key_file:?}")
            })?;
        if clients != ClientCertificates::None {
            // A resumed session takes over its certificate unchecked, even once that has expired.
            config.session_storage = Arc::new(NoServerSessionStorage {});
        }
        Ok(Self { acceptor: Arc::new(config).into(), username_from: *username_from })
    }
}

fn read_file<T>(key: &str, path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    ensure!(path != Path::new(""), "tls.{key} is not set");
    // Behind a byte-order mark the parser would miss an item, and files that were joined have one each.
    let read = || parse(String::from_utf8_lossy(&std::fs::read(path)?).replace('\u{feff}', "").as_bytes());
    read().with_context(|| format!("cannot read tls.{key} {path:?}"))
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).context("expected certificates in PEM form")
}

/// The certificates that new connections get.
pub struct Tls(RwLock<Certificates>);

impl Tls {
    pub fn new(certificates: Certificates) -> Arc<Self> {
        Arc::new(Self(RwLock::new(certificates)))
    }

    /// Open connections go on as they are. No earlier session can be resumed.
    pub fn replace(&self, certificates: Certificates) {
        *self.0.write() = certificates;
    }

    /// Gives the decrypted stream, and the user that the client's verified certificate names.
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<(impl Stream + use<>, Option<Arc<str>>)> {
        let Certificates { acceptor, username_from } = self.0.read().clone();
        let stream = acceptor.accept(ReadAhead::new(socket)).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let name = certificate.and_then(|certificate| username(certificate, username_from));
        Ok((stream, name))
    }
}

fn username(der: &[u8], field: NameField) -> Option<Arc<str>> {
    let certificate = Certificate::from_der(der).ok()?;
    let signed = certificate.tbs_certificate();
    if let NameField::CommonName = field {
        return Some(signed.subject().common_name().ok()??.value().into());
    }
    let (_, SubjectAltName(names)) = signed.get_extension().ok()??;
    names.iter().find_map(|name| match (field, name) {
        (NameField::SanDns, GeneralName::DnsName(name))
        | (NameField::SanEmail, GeneralName::Rfc822Name(name))
        | (NameField::SanUri, GeneralName::UniformResourceIdentifier(name)) => Some(name.as_str().into()),
        _ => None,
    })
}
