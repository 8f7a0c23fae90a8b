//! MQTT through rumqttc's clients for 3.1.1 and 5.

/// rumqttc has the same interface twice, in types that share no trait.
macro_rules! client {
    () => {
        use tokio::sync::mpsc;

        use crate::harness::{Daemon, soon};

        /// A client whose event loop runs in the background until the connection ends. It never reconnects.
        pub(crate) struct Mqtt {
            pub(crate) client: AsyncClient,
            pub(crate) connack: ConnAck,
            incoming: mpsc::UnboundedReceiver<Packet>,
            /// Packets that arrived while the test was waiting for another kind.
            passed_over: Vec<Packet>,
        }

        impl Mqtt {
            pub(crate) async fn connect(daemon: &Daemon, client_id: &str) -> Self {
                Self::with_options(options(daemon, client_id)).await
            }

            pub(crate) async fn with_options(options: MqttOptions) -> Self {
                let (client, mut events) = AsyncClient::new(options, 1000);
                let Event::Incoming(Packet::ConnAck(connack)) = soon(events.poll()).await.unwrap() else {
                    panic!("the first packet is no CONNACK");
                };
                let (sender, incoming) = mpsc::unbounded_channel();
                tokio::spawn(async move {
                    // Dropping the client drops the socket, without a DISCONNECT.
                    while let Ok(event) =
                        tokio::select! { event = events.poll() => event, () = sender.closed() => return }
                    {
                        if let Event::Incoming(packet) = event {
                            let _ = sender.send(packet);
                        }
                    }
                });
                Self { client, connack, incoming, passed_over: Vec::new() }
            }

            /// Takes the oldest packet that is `wanted`. `None` if the connection ends first.
            pub(crate) async fn take(&mut self, wanted: impl Fn(&Packet) -> bool) -> Option<Packet> {
                if let Some(index) = self.passed_over.iter().position(&wanted) {
                    return Some(self.passed_over.remove(index));
                }
                loop {
                    match soon(self.incoming.recv()).await? {
                        packet if wanted(&packet) => return Some(packet),
                        packet => self.passed_over.push(packet),
                    }
                }
            }

            /// Subscribes, and waits for the SUBACK.
            pub(crate) async fn subscribe(&mut self, filter: &str, qos: QoS) {
                self.client.subscribe(filter, qos).await.unwrap();
                self.take(|packet| matches!(packet, Packet::SubAck(_))).await.unwrap();
            }

            /// Publishes, and waits for the last acknowledgement that `qos` has.
            pub(crate) async fn publish(&mut self, topic: &str, qos: QoS, body: &[u8]) {
                self.client.publish(topic, qos, false, body.to_vec()).await.unwrap();
                if qos != QoS::AtMostOnce {
                    self.take(|packet| matches!(packet, Packet::PubAck(_) | Packet::PubComp(_)))
                        .await
                        .unwrap();
                }
            }

            /// The next message.
            pub(crate) async fn next(&mut self) -> Publish {
                match self.take(|packet| matches!(packet, Packet::Publish(_))).await {
                    Some(Packet::Publish(publish)) => publish,
                    _ => panic!("the connection ended"),
                }
            }
        }
    };
}

const MAX_PACKET_BYTES: u32 = 64 << 20;

pub(crate) mod v4 {
    use rumqttc::{AsyncClient, ConnAck, Event, MqttOptions, Packet, Publish, QoS};

    client!();

    pub(crate) fn options(daemon: &Daemon, client_id: &str) -> MqttOptions {
        let mut options = MqttOptions::new(client_id, "127.0.0.1", daemon.address("MQTT").port());
        options.set_max_packet_size(super::MAX_PACKET_BYTES as usize, super::MAX_PACKET_BYTES as usize);
        options
    }
}

pub(crate) mod v5 {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::mqttbytes::v5::{ConnAck, LastWill, LastWillProperties, Packet, Publish};
    use rumqttc::v5::{AsyncClient, Event, MqttOptions};

    client!();

    pub(crate) fn options(daemon: &Daemon, client_id: &str) -> MqttOptions {
        let mut options = MqttOptions::new(client_id, "127.0.0.1", daemon.address("MQTT").port());
        options.set_max_packet_size(Some(super::MAX_PACKET_BYTES));
        options
    }

    /// It is retained, so a test may subscribe after it was published.
    pub(crate) fn delayed_will(topic: &str, body: &str, delay_seconds: u32) -> LastWill {
        let properties = LastWillProperties {
            delay_interval: Some(delay_seconds),
            payload_format_indicator: None,
            message_expiry_interval: None,
            content_type: None,
            response_topic: None,
            correlation_data: None,
            user_properties: Vec::new(),
        };
        LastWill::new(topic, body, QoS::AtLeastOnce, true, Some(properties))
    }
}
