//! Request and reply, with a responder that knows only its own protocol's habit.

use super::party::{Letter, Party, Side, pairs};
use crate::harness::Daemon;
use crate::harness::amqp::Amqp;

/// Answers one request, and gives it back.
pub(super) async fn respond(responder: &mut Party) -> Letter {
    let (side, request) = (responder.side, responder.next().await);
    let reply = Letter::of("reply").with(side.correlation(), request.bytes(side.correlation()).unwrap());
    // An AMQP responder publishes to the default exchange.
    let address = side.pick(["/", "", ""]).to_owned() + request.get(side.reply_to()).unwrap();
    responder.send(&address, &reply).await;
    request
}

/// What the requester subscribes to, what it gives as its address, and what each kind of responder
/// sees. A `…` stands for a name that the broker makes up.
type Way = (Option<&'static str>, &'static str, [&'static str; 3]);

const QUEUE: [&str; 3] = ["Q", "$queue/Q", "/reply-queue/Q"];
const PRIVATE: [&str; 3] = ["amq.…", "$queue/amq.…", "/reply-queue/amq.…"];
const TOPIC: [&str; 3] = ["amq.topic/a.b", "a/b", "/topic/a.b"];

const WAYS: [&[Way]; 3] = [
    &[
        (Some("/Q"), "Q", QUEUE),
        (Some("/amq.rabbitmq.reply-to"), "amq.rabbitmq.reply-to", PRIVATE),
        (Some("amq.topic/a.b"), "amq.topic/a.b", TOPIC),
    ],
    &[(Some("$queue/Q"), "$queue/Q", QUEUE), (Some("a/b"), "a/b", TOPIC)],
    &[
        (Some("/queue/Q"), "/queue/Q", ["Q", "$queue/Q", "/queue/Q"]),
        (Some("/amq/queue/Q"), "/amq/queue/Q", ["Q", "$queue/Q", "/amq/queue/Q"]),
        (Some("Q"), "Q", ["Q", "$queue/Q", "Q"]),
        (None, "/temp-queue/t", PRIVATE),
        (Some("/topic/a.b"), "/topic/a.b", TOPIC),
    ],
];

#[tokio::test]
async fn reply_finds_its_requester_in_every_direction_with_every_kind_of_address() {
    let daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    let mut round = 0;
    for (from, to) in pairs() {
        for (listens_on, address, seen) in from.pick(WAYS) {
            // A fresh queue, so that no consumer of an earlier round takes the reply.
            round += 1;
            let (queue, service) = (format!("Q{round}"), format!("service.{round}"));
            let named = |text: &str| text.replace('Q', &queue);
            amqp.declare(&queue).await;
            let mut responder = Party::on(&daemon, to, &to.topic(&service)).await;
            let mut requester = Party::connect(&daemon, from).await;
            if let Some(address) = listens_on {
                requester.subscribe_with(&named(address), &[]).await;
            }
            let request =
                Letter::of("ask").with(from.reply_to(), named(address)).with(from.correlation(), "c:1");
            requester.send(&from.topic(&service), &request).await;

            let request = respond(&mut responder).await;
            let (actual, expected) = (request.get(to.reply_to()).unwrap(), named(to.pick(*seen)));
            let as_expected =
                expected.strip_suffix('…').map_or(actual == expected, |start| actual.starts_with(start));
            assert!(as_expected, "{from:?} gave {address}, and {to:?} saw {actual}");
            let reply = requester.next().await;
            assert_eq!((&reply.body[..], reply.get(from.correlation())), (&b"reply"[..], Some("c:1")));
        }
    }
}

#[tokio::test]
async fn programs_written_for_rabbitmq_find_a_topic_address_in_a_header() {
    let daemon = Daemon::start().await;
    let mut device = Party::on(&daemon, Side::Mqtt, "down").await;
    for side in [Side::Amqp, Side::Stomp] {
        let mut program = Party::on(&daemon, side, &side.topic("up")).await;
        device.send("up", &Letter::default().with("Response Topic", "a/b")).await;
        assert_eq!(program.next().await.get("x-reply-to-topic"), Some("a.b"));
        program.send(&side.topic("down"), &Letter::default().with("x-reply-to-topic", "c.d")).await;
        assert_eq!(device.next().await.get("Response Topic"), Some("c/d"));
    }
}
