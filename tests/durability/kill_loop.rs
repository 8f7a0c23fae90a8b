//! SIGKILL again and again, under load in all three protocols. `KILL_ROUNDS` sets how often.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::StreamExt;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAck, PubComp, PubRec, PubRel, Publish};

use crate::harness::amqp::{self, Amqp, persistent};
use crate::harness::bare_mqtt::BareMqtt;
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon, until};

/// How many messages a publisher has under way.
const WINDOW: usize = 16;
const SOURCES: [&str; 4] = ["amqp", "stomp", "qos1", "qos2"];
const END: &[u8] = b"end 0 ";

/// For each source, the numbers of its messages.
type Numbers = BTreeMap<String, Vec<u64>>;

/// What the clients know. It outlives their connections.
#[derive(Default)]
struct Ledger {
    last_number: u64,
    confirmed: Numbers,
    /// The QoS 2 publisher's session: packet ids with the number and, until PUBREC, the body.
    qos2_sent: VecDeque<(u16, u64, Option<Vec<u8>>)>,
    /// The MQTT subscriber's session: packet ids between PUBLISH and PUBREL.
    qos2_received: BTreeSet<u16>,
    by_mqtt: Numbers,
    by_amqp: Numbers,
}

#[derive(Default)]
struct Clients(RefCell<Ledger>);

fn body(source: &str, number: u64) -> Vec<u8> {
    format!("{source} {number} {}", "x".repeat(number as usize % 7 * 300)).into_bytes()
}

fn note(numbers: &mut Numbers, received: &[u8]) {
    let mut words = str::from_utf8(received).unwrap().split(' ');
    let (source, number) = (words.next().unwrap(), words.next().unwrap().parse().unwrap());
    assert!(received == body(source, number), "message {number} has changed");
    numbers.entry(source.into()).or_default().push(number);
}

/// Numbers under way are too close together to share an id.
fn packet_id(number: u64) -> u16 {
    (number % 65_535) as u16 + 1
}

/// Each client runs until its connection ends.
impl Clients {
    fn next_message(&self, source: &str) -> (u64, Vec<u8>) {
        let mut ledger = self.0.borrow_mut();
        ledger.last_number += 1;
        (ledger.last_number, body(source, ledger.last_number))
    }

    fn confirm(&self, source: &str, number: u64) {
        self.0.borrow_mut().confirmed.entry(source.into()).or_default().push(number);
    }

    fn confirmed(&self) -> [usize; 4] {
        SOURCES.map(|source| self.0.borrow().confirmed.get(source).map_or(0, Vec::len))
    }

    async fn publish_amqp(&self, amqp: Amqp) -> Option<()> {
        let mut sent = VecDeque::new();
        loop {
            while sent.len() < WINDOW {
                let (number, body) = self.next_message("amqp");
                let (exchange, key) = ("amq.topic".into(), "load".into());
                let confirm =
                    amqp.channel.basic_publish(exchange, key, Default::default(), &body, persistent());
                sent.push_back((number, confirm.await.ok()?));
            }
            let (number, confirm) = sent.pop_front()?;
            assert!(confirm.await.ok()?.is_ack());
            self.confirm("amqp", number);
        }
    }

    async fn publish_stomp(&self, mut stomp: Stomp) -> Option<()> {
        for sent in 1.. {
            let (number, body) = self.next_message("stomp");
            let headers =
                [("destination", "/topic/load"), ("persistent", "true"), ("receipt", &number.to_string())];
            stomp.send("SEND", &headers, &body).await.ok()?;
            if sent >= WINDOW {
                let receipt = stomp.next().await?;
                assert_eq!(receipt.command, "RECEIPT");
                self.confirm("stomp", receipt.header("receipt-id").unwrap().parse().unwrap());
            }
        }
        None
    }

    async fn publish_qos1(&self, mut mqtt: BareMqtt) -> Option<()> {
        let mut sent = VecDeque::new();
        loop {
            while sent.len() < WINDOW {
                let (number, body) = self.next_message("qos1");
                let publish = Publish::new("load", QoS::AtLeastOnce, body, None);
                mqtt.send(Packet::Publish(Publish { pkid: packet_id(number), ..publish })).await;
                sent.push_back(number);
            }
            let number = sent.pop_front()?;
            assert_eq!(mqtt.next().await?, Packet::PubAck(PubAck::new(packet_id(number), None)));
            self.confirm("qos1", number);
        }
    }

    /// Takes up what the last connection left unfinished, and keeps `window` messages under way.
    async fn publish_qos2(&self, mut mqtt: BareMqtt, window: usize) -> Option<()> {
        let publish = |pkid, dup, body| {
            Packet::Publish(Publish { pkid, dup, ..Publish::new("load", QoS::ExactlyOnce, body, None) })
        };
        let release = |pkid| Packet::PubRel(PubRel::new(pkid, None));
        let unfinished = self.0.borrow().qos2_sent.clone();
        for (id, _, body) in unfinished {
            mqtt.send(body.map_or(release(id), |body| publish(id, true, body))).await;
        }
        loop {
            while self.0.borrow().qos2_sent.len() < window {
                let (number, body) = self.next_message("qos2");
                self.0.borrow_mut().qos2_sent.push_back((packet_id(number), number, Some(body.clone())));
                mqtt.send(publish(packet_id(number), false, body)).await;
            }
            self.0.borrow().qos2_sent.front()?;
            match mqtt.next().await? {
                Packet::PubRec(PubRec { pkid, .. }) => {
                    let index = self.0.borrow().qos2_sent.iter().position(|sent| sent.0 == pkid).unwrap();
                    let number = self.0.borrow().qos2_sent[index].1;
                    self.0.borrow_mut().qos2_sent[index].2 = None;
                    self.confirm("qos2", number);
                    mqtt.send(release(pkid)).await;
                }
                Packet::PubComp(PubComp { pkid, .. }) => {
                    self.0.borrow_mut().qos2_sent.retain(|sent| sent.0 != pkid)
                }
                other => panic!("{other:?}"),
            }
        }
    }

    async fn consume_mqtt(&self, mut mqtt: BareMqtt) -> Option<()> {
        while !self.0.borrow().by_mqtt.contains_key("end") {
            let packet = mqtt.next().await?;
            mqtt.send(self.answer(packet)).await;
        }
        None
    }

    fn answer(&self, packet: Packet) -> Packet {
        let ledger = &mut *self.0.borrow_mut();
        match packet {
            Packet::Publish(Publish { qos: QoS::AtLeastOnce, pkid, payload, .. }) => {
                note(&mut ledger.by_mqtt, &payload);
                Packet::PubAck(PubAck::new(pkid, None))
            }
            Packet::Publish(Publish { qos: QoS::ExactlyOnce, pkid, payload, .. }) => {
                if ledger.qos2_received.insert(pkid) {
                    note(&mut ledger.by_mqtt, &payload);
                }
                Packet::PubRec(PubRec::new(pkid, None))
            }
            Packet::PubRel(PubRel { pkid, .. }) => {
                ledger.qos2_received.remove(&pkid);
                Packet::PubComp(PubComp::new(pkid, None))
            }
            other => panic!("{other:?}"),
        }
    }

    async fn consume_amqp(&self, amqp: Amqp) -> Option<()> {
        amqp.channel.basic_qos(200, Default::default()).await.ok()?;
        let (options, arguments) = Default::default();
        let mut consumer =
            amqp.channel.basic_consume("worked".into(), "".into(), options, arguments).await.ok()?;
        while !self.0.borrow().by_amqp.contains_key("end") {
            let delivery = consumer.next().await?.ok()?;
            note(&mut self.0.borrow_mut().by_amqp, &delivery.data);
            delivery.ack(Default::default()).await.ok()?;
        }
        None
    }

    /// Loads the daemon until every source has `more` further confirms, and kills it in mid-flow.
    async fn load_and_kill(&self, daemon: &mut Daemon, more: usize) {
        let mqtt = async |client_id| BareMqtt::connect(daemon, client_id, None).await.0;
        let (qos1, qos2, subscriber) = (mqtt("qos1").await, mqtt("qos2").await, mqtt("subscriber").await);
        let (publisher, consumer) = (Amqp::connect(daemon).await, Amqp::connect(daemon).await);
        let stomp = Stomp::connect(daemon).await;
        let load = async {
            tokio::join!(
                self.publish_amqp(publisher),
                self.publish_stomp(stomp),
                self.publish_qos1(qos1),
                self.publish_qos2(qos2, WINDOW),
                self.consume_mqtt(subscriber),
                self.consume_amqp(consumer),
            );
            std::future::pending().await
        };
        let before = self.confirmed();
        let kill = async {
            until(async || {
                self.confirmed().into_iter().zip(before).all(|(now, before)| now >= before + more)
            })
            .await;
            daemon.kill().await;
        };
        tokio::select! { () = load => {}, () = kill => {} }
    }
}

/// The numbers in the order of their first arrival.
fn without_repeats(numbers: &[u64]) -> Vec<u64> {
    let mut seen = BTreeSet::new();
    numbers.iter().copied().filter(|&number| seen.insert(number)).collect()
}

fn assert_complete(what: &str, received: &[u64], confirmed: &[u64]) {
    let disorder = received.windows(2).find(|pair| pair[0] >= pair[1]);
    assert_eq!(disorder, None, "{what}: doubled or out of order");
    let lost = confirmed.iter().find(|number| received.binary_search(number).is_err());
    assert_eq!(lost, None, "{what}: lost");
}

#[tokio::test]
async fn sigkill_under_load_loses_nothing_confirmed_and_doubles_no_qos2() {
    let rounds: usize = std::env::var("KILL_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let mut daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    for queue in ["worked", "untouched"] {
        amqp.declare(queue).await;
        amqp.bind(queue, "amq.topic", "load").await;
    }
    BareMqtt::connect(&daemon, "subscriber", None).await.0.subscribe("load", QoS::ExactlyOnce).await;

    let clients = Clients::default();
    for round in 0..rounds {
        clients.load_and_kill(&mut daemon, 1 + round * 37 % 100).await;
        daemon.restart().await;
    }

    clients.publish_qos2(BareMqtt::connect(&daemon, "qos2", None).await.0, 0).await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.publish("amq.topic", "load", END).await;
    clients.consume_mqtt(BareMqtt::connect(&daemon, "subscriber", None).await.0).await;
    soon(clients.consume_amqp(Amqp::connect(&daemon).await)).await;
    let (mut untouched, mut consumer) = (Numbers::new(), amqp.consume("untouched").await);
    while !untouched.contains_key("end") {
        note(&mut untouched, &amqp::next(&mut consumer).await.data);
    }

    println!("{rounds} kills; confirmed by {SOURCES:?}: {:?}", clients.confirmed());
    let Ledger { confirmed, by_mqtt, by_amqp, .. } = clients.0.into_inner();
    for source in SOURCES {
        let confirmed = &confirmed[source];
        assert_complete(&format!("{source} to a queue"), &untouched[source], confirmed);
        assert_complete(&format!("{source} to AMQP"), &without_repeats(&by_amqp[source]), confirmed);
        assert_complete(&format!("{source} to MQTT"), &without_repeats(&by_mqtt[source]), confirmed);
    }
    assert_complete("QoS 2 from end to end", &by_mqtt["qos2"], &confirmed["qos2"]);
}
