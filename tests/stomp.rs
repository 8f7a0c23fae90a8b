//! STOMP through the daemon. The protocol's rules have their own tests in the adapter.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon};

const QUEUE: (&str, &str) = ("destination", "/queue/q");
const TOPIC: (&str, &str) = ("destination", "/topic/t");
const PERSISTENT: (&str, &str) = ("persistent", "true");

async fn subscriber(daemon: &Daemon, headers: &[(&str, &str)]) -> Stomp {
    let mut client = Stomp::connect_with(daemon, &[("accept-version", "1.2"), ("client-id", "c")]).await;
    client.send("SUBSCRIBE", &[&[("id", "s")], headers].concat(), b"").await.unwrap();
    client
}

#[tokio::test]
async fn pipelined_messages_and_receipts_keep_their_order() {
    let daemon = Daemon::start().await;
    let mut publisher = Stomp::connect(&daemon).await;
    let numbers = || (0..2000).map(|number| number.to_string());
    for (index, number) in numbers().enumerate() {
        let persistent = ("persistent", if index % 3 == 0 { "true" } else { "false" });
        publisher.send("SEND", &[QUEUE, persistent, ("receipt", &number)], number.as_bytes()).await.unwrap();
    }
    let mut consumer =
        subscriber(&daemon, &[QUEUE, ("ack", "client-individual"), ("prefetch-count", "10")]).await;
    for number in numbers() {
        assert_eq!(publisher.expect("RECEIPT").await.header("receipt-id"), Some(&*number));
        let message = consumer.expect("MESSAGE").await;
        assert_eq!(message.body, number.as_bytes());
        consumer.send("ACK", &[("id", message.header("ack").unwrap())], b"").await.unwrap();
    }
}

#[tokio::test]
async fn message_of_a_client_that_vanishes_is_redelivered() {
    let daemon = Daemon::start().await;
    Stomp::connect(&daemon).await.request("SEND", &[QUEUE], b"x").await;
    for redelivered in ["false", "true"] {
        let message = subscriber(&daemon, &[QUEUE, ("ack", "client")]).await.expect("MESSAGE").await;
        assert_eq!(message.header("redelivered"), Some(redelivered));
    }
}

#[tokio::test]
async fn what_was_sent_just_before_the_socket_closed_is_routed() {
    let daemon = Daemon::start().await;
    let mut socket = tokio::net::TcpStream::connect(daemon.address("STOMP")).await.unwrap();
    socket.write_all(b"CONNECT\n\n\0SEND\ndestination:/queue/q\n\nlast words\0").await.unwrap();
    socket.shutdown().await.unwrap();
    assert_eq!(subscriber(&daemon, &[QUEUE]).await.expect("MESSAGE").await.body, b"last words");
}

#[tokio::test]
async fn durable_subscription_and_what_was_receipted_survive_a_kill() {
    let mut daemon = Daemon::start().await;
    let durable = [TOPIC, ("activemq.subscriptionName", "n")];
    subscriber(&daemon, &durable).await.request("DISCONNECT", &[], b"").await;
    let mut publisher = Stomp::connect(&daemon).await;
    for (transaction, body) in [("committed", b"kept"), ("open", b"lost")] {
        publisher.request("BEGIN", &[("transaction", transaction)], b"").await;
        publisher.request("SEND", &[TOPIC, PERSISTENT, ("transaction", transaction)], body).await;
    }
    publisher.request("COMMIT", &[("transaction", "committed")], b"").await;
    daemon.kill().await;
    daemon.restart().await;
    Stomp::connect(&daemon).await.request("SEND", &[TOPIC], b"later").await;
    let mut consumer = subscriber(&daemon, &durable).await;
    assert_eq!(consumer.expect("MESSAGE").await.body, b"kept");
    assert_eq!(consumer.expect("MESSAGE").await.body, b"later");
}

#[tokio::test]
async fn heart_beats_arrive_and_a_silent_client_is_dropped() {
    let daemon = Daemon::start().await;
    let mut client =
        Stomp::connect_with(&daemon, &[("accept-version", "1.1"), ("heart-beat", "500,100")]).await;
    let mut rest = String::new();
    soon(client.stream.read_to_string(&mut rest)).await.unwrap();
    // The first line feed is the end of CONNECTED.
    assert!(rest.starts_with("\n\n") && rest.contains("ERROR\nmessage:no heart-beat"), "{rest:?}");
}

#[tokio::test]
async fn bad_frame_ends_its_own_connection_only() {
    let daemon = Daemon::with_config("[stomp]\nmax_headers = 3").await;
    let mut bystander = subscriber(&daemon, &[QUEUE]).await;
    for (frame, cause) in [
        (&b"HELLO\n\n\0"[..], "unknown command"),
        (b"SEND\ndestination:q\ncontent-length:16777217\n\n", "16777216 bytes"),
        (b"SEND\na:\nb:\nc:\nd:\n\n\0", "stomp.max_headers"),
    ] {
        let mut client = Stomp::connect(&daemon).await;
        client.stream.write_all(frame).await.unwrap();
        assert!(client.expect("ERROR").await.header("message").unwrap().contains(cause));
        assert!(client.next().await.is_none());
    }
    Stomp::connect(&daemon).await.request("SEND", &[QUEUE], b"").await;
    bystander.expect("MESSAGE").await;
}
