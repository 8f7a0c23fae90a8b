//! The limits on the HTTP port's connections and bodies.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Api;
use crate::harness::{Daemon, soon, until};

const AS_GUEST: &str = "HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n";
const MAX_CONNECTIONS: usize = 512;

async fn send(daemon: &Daemon, text: &str) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(daemon.address("HTTP")).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    BufReader::new(stream)
}

/// Empty if the connection is closed instead.
async fn status_line(stream: &mut BufReader<TcpStream>) -> String {
    let mut line = String::new();
    _ = soon(stream.read_line(&mut line)).await;
    line.trim().into()
}

#[tokio::test]
async fn connection_that_brings_no_request_is_closed_but_a_long_answer_goes_on() {
    let daemon = Daemon::with_config("broker.limits.login_timeout = '1s'").await;
    let mut tap = send(&daemon, &format!("GET /api/tap/%2F {AS_GUEST}\r\n")).await.lines();
    soon(tap.next_line()).await.unwrap();
    for text in ["", "GET /health HTTP/1.1\r\n", &format!("GET /health {AS_GUEST}\r\n")] {
        soon(send(&daemon, text).await.read_to_end(&mut Vec::new())).await.unwrap();
    }
    Api::new(&daemon).publish("amq.topic", "k", "still watching").await;
    while !soon(tap.next_line()).await.unwrap().unwrap().contains("still watching") {}
}

#[tokio::test]
async fn body_that_trickles_is_refused_but_a_large_one_earns_time() {
    const LARGE: usize = 1 << 20;
    let daemon = Daemon::with_config("broker.limits.login_timeout = '1s'").await;
    let head = format!("PUT /api/queues/%2F/q {AS_GUEST}Content-Length: {}\r\n\r\n", LARGE + 2);
    let mut large = send(&daemon, &format!("{head}{}", " ".repeat(LARGE))).await;
    let (answer, mut trickle) = send(&daemon, &head).await.into_inner().into_split();
    tokio::spawn(async move {
        while trickle.write_all(b" ").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
    let answer = soon(BufReader::new(answer).lines().next_line()).await.unwrap();
    assert_eq!(answer.unwrap(), "HTTP/1.1 408 Request Timeout");
    large.write_all(b"{}").await.unwrap();
    assert_eq!(status_line(&mut large).await, "HTTP/1.1 201 Created");
}

#[tokio::test]
async fn body_may_have_twice_the_largest_message_and_a_mebibyte() {
    const MOST: usize = 2 * 1000 + (1 << 20);
    let daemon = Daemon::with_config("broker.limits.message_bytes = 1000").await;
    for (length, status) in [(MOST + 1, 413), (MOST, 201)] {
        let body = " ".repeat(length - 2) + "{}";
        assert_eq!(Api::new(&daemon).open("PUT", "queues/%2F/q", &body).await.status, status);
    }
}

#[tokio::test]
async fn full_port_drops_strangers_for_newcomers_but_no_user() {
    let daemon = Daemon::with_config("broker.limits.login_timeout = '1h'").await;
    let whoami = format!("GET /api/whoami {AS_GUEST}\r\n");
    let log_in = async || {
        let mut stream = send(&daemon, &whoami).await;
        assert_eq!(status_line(&mut stream).await, "HTTP/1.1 200 OK");
        stream
    };
    let mut users = vec![log_in().await];
    let mut stranger = send(&daemon, "").await;
    while users.len() < MAX_CONNECTIONS {
        users.push(log_in().await);
    }
    assert_eq!(status_line(&mut stranger).await, "");
    assert_eq!(status_line(&mut send(&daemon, &whoami).await).await, "");
    daemon.wait_for_log("refusing HTTP connections").await;

    // The oldest is still served, and its leaving makes room.
    users[0].write_all(b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n").await.unwrap();
    let mut answers = String::new();
    soon(users[0].read_to_string(&mut answers)).await.unwrap();
    assert!(answers.ends_with("ok\n"), "{answers}");
    until(async || !status_line(&mut send(&daemon, &whoami).await).await.is_empty()).await;
}
