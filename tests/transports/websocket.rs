//! The upgrade, messages and origins.

use super::*;

const PORTS: &str = "mqtt.ws_listen = '127.0.0.1:0'\nstomp.ws_listen = '127.0.0.1:0'\n";
const TEXT: u8 = 0x81;
const BINARY: u8 = 0x82;
const CLOSE: u8 = 0x88;
const PING: u8 = 0x89;
const PONG: u8 = 0x8A;

/// Gives the response. The key is the example of RFC 6455.
async fn upgrade(client: &mut Client, headers: &str) -> String {
    let request = "GET /any/path?a=b HTTP/1.1\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n\
                   Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";
    send(client, format!("{request}{headers}\r\n")).await;
    read_to(client, "\r\n\r\n").await
}

async fn open(daemon: &Daemon, port: &str, headers: &str) -> Client {
    let mut client = connect(daemon, port).await;
    assert!(upgrade(&mut client, headers).await.starts_with("HTTP/1.1 101"));
    client
}

async fn send_message(client: &mut Client, kind: u8, payload: &[u8]) {
    assert!(payload.len() < 126);
    let head = [kind, 0x80 | payload.len() as u8, 7, 7, 7, 7];
    send(client, head.into_iter().chain(payload.iter().map(|byte| byte ^ 7)).collect::<Vec<_>>()).await;
}

async fn next_message(client: &mut Client) -> (u8, Vec<u8>) {
    let [kind, length] = soon(client.read_u16()).await.unwrap().to_be_bytes();
    let length = if length == 126 { soon(client.read_u16()).await.unwrap() } else { length.into() };
    let mut payload = vec![0; length.into()];
    soon(client.read_exact(&mut payload)).await.unwrap();
    (kind, payload)
}

async fn logs_in(client: &mut Client, frame: &str) -> bool {
    send_message(client, TEXT, frame.as_bytes()).await;
    next_message(client).await.1.starts_with(b"CONNECTED")
}

#[tokio::test]
async fn best_offered_subprotocol_is_chosen() {
    let daemon = Daemon::with_config(PORTS).await;
    for (port, offered, answer) in [
        ("MQTT+WS", "mqtt", "Protocol: mqtt\r"),
        ("MQTT+WS", "chat, mqttv3.1", "Protocol: mqttv3.1\r"),
        ("MQTT+WS", "mqttV3.1", "Protocol: mqttV3.1\r"),
        ("STOMP+WS", "v10.stomp,v11.stomp, v12.stomp", "Protocol: v12.stomp\r"),
        ("STOMP+WS", "v10.stomp", "Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r"),
        ("STOMP+WS", "mqtt", "400 Bad Request"),
    ] {
        let headers = format!("Sec-WebSocket-Protocol: {offered}\r\n");
        let response = upgrade(&mut connect(&daemon, port).await, &headers).await;
        assert!(response.contains(answer), "{offered}: {response}");
    }
}

#[tokio::test]
async fn client_without_websocket_is_told_so() {
    let daemon = Daemon::with_config(PORTS).await;
    for greeting in [ANONYMOUS, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"] {
        let mut client = connect(&daemon, "STOMP+WS").await;
        send(&mut client, greeting).await;
        assert!(read_to(&mut client, "\0").await.contains("this port speaks WebSocket"));
    }
}

#[tokio::test]
async fn mqtt_packets_may_be_split_or_packed_but_not_text() {
    let daemon = Daemon::with_config(PORTS).await;
    let mut client = open(&daemon, "MQTT+WS", "").await;
    for byte in b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01a" {
        send_message(&mut client, BINARY, &[*byte]).await;
    }
    assert_eq!(next_message(&mut client).await, (BINARY, b"\x20\x02\0\0".into()));
    send_message(&mut client, BINARY, b"\xc0\0\xc0\0").await;
    assert_eq!(next_message(&mut client).await, (BINARY, b"\xd0\0\xd0\0".into()));
    send_message(&mut client, PING, b"there?").await;
    assert_eq!(next_message(&mut client).await, (PONG, b"there?".into()));
    send_message(&mut client, TEXT, b"a").await;
    assert_eq!(next_message(&mut client).await, (CLOSE, b"\x03\xebmessages must be binary".into()));
}

#[tokio::test]
async fn each_stomp_frame_is_a_message_and_text_if_it_can_be() {
    let daemon = start_with_tls("stomp.wss_listen = '127.0.0.1:0'").await;
    let mut client = secure(&daemon, connect(&daemon, "STOMP+WSS").await, None).await;
    upgrade(&mut client, "").await;
    assert!(logs_in(&mut client, ANONYMOUS).await);
    send_message(&mut client, TEXT, b"SUBSCRIBE\nid:1\ndestination:/topic/a\n\n\0").await;
    let bodies: [(u8, &[u8]); 3] = [(TEXT, b"\0\n\n\0"), (BINARY, b"\xff\0\n\xfe"), (TEXT, "éé".as_bytes())];
    let frames =
        bodies.map(|(_, body)| [b"SEND\ndestination:/topic/a\ncontent-length:4\n\n", body, b"\0"].concat());
    for piece in frames.concat().chunks(125) {
        send_message(&mut client, BINARY, piece).await;
    }
    for (kind, body) in bodies {
        let message = next_message(&mut client).await;
        assert_eq!(message.0, kind);
        assert!(
            message.1.starts_with(b"MESSAGE\n") && message.1.ends_with(&[b"\n\n", body, b"\0\n"].concat())
        );
    }
    send_message(&mut client, CLOSE, b"\x03\xe8").await;
    assert_eq!(next_message(&mut client).await, (CLOSE, b"\x03\xe8".into()));
}

#[tokio::test]
async fn foreign_page_is_neither_guest_nor_anonymous() {
    let daemon = Daemon::with_config(&format!("allowed_origins = ['https://app.example']\n{PORTS}")).await;
    for (headers, is_trusted) in [
        ("Host: broker.example\r\n", true),
        ("Host: localhost:1\r\nOrigin: http://localhost:1\r\n", true),
        ("Host: localhost:1\r\nOrigin: https://app.example\r\n", true),
        ("Host: localhost:1\r\nOrigin: https://other.example\r\n", false),
        ("Host: rebound.example:1\r\nOrigin: http://rebound.example:1\r\n", false),
    ] {
        for frame in [ANONYMOUS, "CONNECT\nlogin:guest\npasscode:guest\n\n\0"] {
            let mut client = open(&daemon, "STOMP+WS", headers).await;
            assert_eq!(logs_in(&mut client, frame).await, is_trusted, "{headers}{frame}");
        }
    }
}
