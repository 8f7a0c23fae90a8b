//! TLS, WebSocket and the PROXY protocol, against the daemon.

mod certificates;
mod proxy;
mod tls;
mod websocket;

use std::sync::Arc;

use crossmq_net::Stream;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

pub(crate) use self::certificates::make_certificates;
use crate::harness::{Daemon, soon};

const TLS_FILES: &str = "tls.certificate_file = 'tls/server.pem'\ntls.key_file = 'tls/server.key'\n";
const ANONYMOUS: &str = "CONNECT\naccept-version:1.2\n\n\0";

type Client = Box<dyn Stream>;

/// A running daemon whose certificates are in its folder `tls`.
async fn start_with_tls(toml: &str) -> Daemon {
    let mut daemon = Daemon::new(&format!("{TLS_FILES}{toml}"));
    make_certificates(&daemon.path("tls"));
    daemon.restart().await;
    daemon
}

async fn connect(daemon: &Daemon, port: &str) -> Client {
    Box::new(TcpStream::connect(daemon.address(port)).await.unwrap())
}

/// Trusts the authority in the daemon's folder `tls`, and presents the client certificate in `identity`.
fn connector(daemon: &Daemon, identity: Option<&str>) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(daemon.path("tls/ca.pem")).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match identity.map(|folder| daemon.path(folder)) {
        Some(folder) => {
            let chain = vec![CertificateDer::from_pem_file(folder.join("client.pem")).unwrap()];
            let key = PrivateKeyDer::from_pem_file(folder.join("client.key")).unwrap();
            builder.with_client_auth_cert(chain, key).unwrap()
        }
        None => builder.with_no_client_auth(),
    };
    Arc::new(config).into()
}

async fn secure(daemon: &Daemon, stream: Client, identity: Option<&str>) -> Client {
    let connecting = connector(daemon, identity).connect("localhost".try_into().unwrap(), stream);
    Box::new(soon(connecting).await.unwrap())
}

/// A connection that has ended shows in the next read.
async fn send(client: &mut Client, bytes: impl AsRef<[u8]>) {
    let _ = soon(client.write_all(bytes.as_ref())).await;
    let _ = soon(client.flush()).await;
}

/// Reads up to `end`, or to the end of the connection.
async fn read_to(client: &mut Client, end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes())
        && let Ok(byte) = soon(client.read_u8()).await
    {
        bytes.push(byte);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Sends a STOMP frame. Gives the command of the answer, which is empty if the connection ends instead.
async fn ask(client: &mut Client, frame: &str) -> String {
    send(client, frame).await;
    read_to(client, "\0\n").await.lines().next().unwrap_or_default().into()
}

#[tokio::test]
async fn handshake_counts_as_a_connection() {
    let toml =
        "stomp.ws_listen = '127.0.0.1:0'\nresources.max_connections = 1\nbroker.limits.login_timeout = '1h'";
    let mut daemon = Daemon::with_config(toml).await;
    let _silent = connect(&daemon, "STOMP+WS").await;
    assert_eq!(read_to(&mut connect(&daemon, "STOMP+WS").await, "\n").await, "");
    daemon.wait_for_log("max_connections is reached").await;
    daemon.stop().await;
}

#[tokio::test]
async fn every_handshake_is_bounded_in_time() {
    let daemon = start_with_tls(
        "mqtt.tls_listen = '127.0.0.1:0'\nmqtt.ws_listen = '127.0.0.1:0'\namqp.proxies = '127.0.0.1'\n\
         broker.limits.login_timeout = '50ms'",
    )
    .await;
    for port in ["MQTT+TLS", "MQTT+WS", "AMQP"] {
        assert_eq!(read_to(&mut connect(&daemon, port).await, "\n").await, "");
    }
    crate::harness::until(async || daemon.log().matches("handshake took longer").count() == 3).await;
}
