//! An MQTT 5 client on rumqttc's codec that sends only what the test says, acknowledgements included.

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{
    ConnAck, Connect, ConnectProperties, Filter, LastWill, Packet, Publish, Subscribe,
};
use rumqttc::v5::mqttbytes::{Error, QoS};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Daemon, soon};

pub(crate) struct BareMqtt {
    stream: TcpStream,
    input: BytesMut,
}

impl BareMqtt {
    /// Starts or resumes a session that never expires.
    pub(crate) async fn connect(daemon: &Daemon, client_id: &str, will: Option<LastWill>) -> (Self, ConnAck) {
        let stream = TcpStream::connect(daemon.address("MQTT")).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Self { stream, input: BytesMut::new() };
        let properties =
            Some(ConnectProperties { session_expiry_interval: Some(u32::MAX), ..Default::default() });
        let connect = Connect { keep_alive: 0, client_id: client_id.into(), clean_start: false, properties };
        client.send(Packet::Connect(connect, will, None)).await;
        let Some(Packet::ConnAck(connack)) = client.next().await else { panic!("no CONNACK") };
        (client, connack)
    }

    /// A connection that has ended shows in [`BareMqtt::next`].
    pub(crate) async fn send(&mut self, packet: Packet) {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, None).unwrap();
        let _ = soon(self.stream.write_all(&bytes)).await;
    }

    pub(crate) async fn subscribe(&mut self, filter: &str, qos: QoS) {
        self.send(Packet::Subscribe(Subscribe { pkid: 1, ..Subscribe::new(Filter::new(filter, qos), None) }))
            .await;
        assert!(matches!(self.next().await, Some(Packet::SubAck(_))));
    }

    /// Sends DISCONNECT, and waits until the daemon has closed the connection.
    pub(crate) async fn disconnect(mut self) {
        self.stream.write_all(&[0xE0, 0]).await.unwrap();
        assert_eq!(self.next().await, None);
    }

    /// The next packet, or `None` when the connection has ended.
    pub(crate) async fn next(&mut self) -> Option<Packet> {
        loop {
            match Packet::read(&mut self.input, None) {
                Err(Error::InsufficientBytes(_)) => {}
                packet => return Some(packet.unwrap()),
            }
            soon(self.stream.read_buf(&mut self.input)).await.ok().filter(|&count| count > 0)?;
        }
    }

    pub(crate) async fn expect_publish(&mut self) -> Publish {
        match self.next().await {
            Some(Packet::Publish(publish)) => publish,
            other => panic!("got {other:?} instead of a PUBLISH"),
        }
    }
}
