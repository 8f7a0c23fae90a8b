//! Topics, exchanges and queues under each protocol's names.

use lapin::ExchangeKind;
use lapin::types::AMQPValue;

use super::party::{Letter, Party, Side, pairs};
use crate::harness::amqp::Amqp;
use crate::harness::{Daemon, soon};

#[tokio::test]
async fn topic_and_routing_key_differ_by_a_swap() {
    let daemon = Daemon::start().await;
    let mut parties = Party::all_on_topic(&daemon, "#").await;
    for (topic, key) in [
        ("sensors/hall/temp", "sensors.hall.temp"),
        ("spBv1.0/g/NDATA", "spBv1/0.g.NDATA"),
        ("a/*", "a.+"),
        ("/a", ".a"),
        ("a//b", "a..b"),
        ("é:1/ x", "é:1. x"),
    ] {
        let names = [format!("amq.topic/{key}"), topic.into(), format!("/topic/{key}")];
        for from in Side::ALL {
            parties[from as usize].send(&from.pick(names.clone()), &Letter::default()).await;
            for (party, name) in parties.iter_mut().zip(&names) {
                assert_eq!(&party.next().await.address, name, "from {from:?}");
            }
        }
    }
}

/// Sends each of `addresses` with itself as the body, and gives what arrives up to the last one.
async fn arrivals(sender: &mut Party, receiver: &mut Party, addresses: &[String]) -> Vec<String> {
    for address in addresses {
        sender.send(address, &Letter::of(address)).await;
    }
    let mut arrived = Vec::new();
    loop {
        let letter = receiver.next().await;
        arrived.push(letter.address);
        if letter.body == addresses.last().unwrap().as_bytes() {
            return arrived;
        }
    }
}

#[tokio::test]
async fn wildcards_match_alike_in_every_pair() {
    let daemon = Daemon::start().await;
    let keys = ["other.hall.temp", "sensors", "sensors.temp", "sensors.a.b.temp", "sensors.hall.temp"];
    for (from, to) in pairs() {
        let mut sender = Party::connect(&daemon, from).await;
        for (pattern, matched) in [("sensors.*.temp", &keys[4..]), ("sensors.#", &keys[1..])] {
            let mut receiver = Party::on(&daemon, to, &to.topic(pattern)).await;
            let arrived = arrivals(&mut sender, &mut receiver, &keys.map(|key| from.topic(key))).await;
            assert_eq!(
                arrived,
                matched.iter().map(|key| to.topic(key)).collect::<Vec<_>>(),
                "{from:?} to {to:?}"
            );
        }
    }
}

#[tokio::test]
async fn key_that_no_topic_may_hold_is_escaped_and_only_mqtt_wildcards_skip_some_keys() {
    let daemon = Daemon::start().await;
    let [mut amqp, mut mqtt, _] = Party::all_on_topic(&daemon, "#").await;
    let mut sender = Party::connect(&daemon, Side::Amqp).await;
    let addresses = ["", "$hidden.a", "a.*", "a.#", "a.\t\n"].map(|key| Side::Amqp.topic(key));
    assert_eq!(arrivals(&mut sender, &mut amqp, &addresses).await, addresses);
    for topic in ["a/%2A", "a/%23", "a/%09%0A"] {
        assert_eq!(mqtt.next().await.address, topic);
    }
}

#[tokio::test]
async fn long_key_is_routed_whole_and_reaches_amqp_in_a_header() {
    let daemon = Daemon::start().await;
    let key = format!("{}.end", "é".repeat(200));
    let [mut amqp, mut mqtt, mut stomp] = Party::all_on_topic(&daemon, "*.end").await;
    for from in [Side::Mqtt, Side::Stomp] {
        Party::connect(&daemon, from).await.send(&from.topic(&key), &Letter::default()).await;
        let letter = amqp.next().await;
        assert_eq!(letter.address, Side::Amqp.topic(&"é".repeat(127)));
        assert_eq!(letter.get("x-routing-key"), Some(&*key));
        assert_eq!(mqtt.next().await.address, Side::Mqtt.topic(&key));
        assert_eq!(stomp.next().await.address, Side::Stomp.topic(&key));
    }
}

#[tokio::test]
async fn every_pair_meets_on_any_exchange() {
    let daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    let (options, arguments) = Default::default();
    soon(amqp.channel.exchange_declare("my.events".into(), ExchangeKind::Topic, options, arguments))
        .await
        .unwrap();
    for (from, to) in pairs() {
        let mut sender = Party::connect(&daemon, from).await;
        for (exchange, pattern, keys) in [
            ("amq.direct", "a.b", &["a.c", "a.b"][..]),
            ("my.events", "a.*", &["b.b", "a.b"]),
            ("amq.fanout", "", &[""]),
        ] {
            let mut receiver = Party::on(&daemon, to, &to.exchange(exchange, pattern)).await;
            let addresses: Vec<_> = keys.iter().map(|key| from.exchange(exchange, key)).collect();
            let arrived = arrivals(&mut sender, &mut receiver, &addresses).await;
            assert_eq!(arrived, [to.exchange(exchange, keys.last().unwrap())], "{from:?} to {to:?}");
        }
    }
}

#[tokio::test]
async fn text_equals_the_number_it_spells_on_a_headers_exchange_except_between_amqp_clients() {
    let daemon = Daemon::start().await;
    for (from, to) in pairs() {
        let (mut sender, mut receiver) =
            (Party::connect(&daemon, from).await, Party::connect(&daemon, to).await);
        receiver.subscribe_with(&to.exchange("amq.headers", ""), &[("kind", "s"), ("status", "1")]).await;
        let address = from.exchange("amq.headers", "");
        sender.send(&address, &Letter::of("other").with("kind", "s").with("status", "0")).await;
        let mut number = Letter::of("number").with("kind", "s");
        number.table.insert("status".into(), AMQPValue::ShortInt(1));
        sender.send(&address, &number).await;
        sender.send(&address, &Letter::of("text").with("kind", "s").with("status", "1")).await;
        // Only an AMQP sender has the table.
        let first = if from == Side::Amqp && to != Side::Amqp { "number" } else { "text" };
        assert_eq!(receiver.next().await.body, first.as_bytes(), "{from:?} to {to:?}");
    }
}

#[tokio::test]
async fn consumers_of_all_protocols_compete_for_one_queue() {
    let daemon = Daemon::start().await;
    Amqp::connect(&daemon).await.declare("work.a/b").await;
    let address = |side: Side| side.queue(side.pick(["work.a/b", "work.a%2Fb", "work.a%2Fb"]));
    let mut parties = Vec::new();
    for side in Side::ALL {
        parties.push(Party::on(&daemon, side, &address(side)).await);
    }
    for from in Side::ALL {
        for number in 0..3 {
            parties[from as usize].send(&address(from), &Letter::of([number])).await;
        }
        let mut bodies = Vec::new();
        for party in &mut parties {
            let letter = party.next().await;
            assert_eq!(letter.address, address(party.side));
            bodies.extend(letter.body);
        }
        bodies.sort_unstable();
        assert_eq!(bodies, [0, 1, 2], "from {from:?}");
    }
}

#[tokio::test]
async fn message_for_a_missing_queue_is_acknowledged_and_the_connection_lives() {
    let daemon = Daemon::start().await;
    for side in Side::ALL {
        let mut party = Party::on(&daemon, side, &side.topic("t")).await;
        let addresses = [side.queue("missing"), side.topic("t")];
        party.send(&addresses[0], &Letter::of("lost")).await;
        party.send(&addresses[1], &Letter::of("alive")).await;
        assert_eq!(party.next().await.body, b"alive");
    }
}
