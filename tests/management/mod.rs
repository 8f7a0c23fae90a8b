//! The management API, over HTTP.

mod access;
mod clients;
mod definitions;
mod policies;
mod port;
mod topology;
mod watch;

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::harness::{Daemon, soon};

/// Speaks HTTP/1.0, so that a body is simply all that follows the head.
#[derive(Clone)]
struct Api {
    address: SocketAddr,
    login: String,
    headers: String,
}

struct Reply {
    status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

impl Api {
    fn new(daemon: &Daemon) -> Self {
        Self { address: daemon.address("HTTP"), login: "guest:guest".into(), headers: String::new() }
    }

    /// Makes a user whose three permissions in `/` are `pattern`, and logs in as it.
    async fn user(&self, name: &str, tags: &str, pattern: Option<&str>) -> Self {
        self.put(&format!("users/{name}"), json!({"password": "secret", "tags": tags})).await;
        if let Some(pattern) = pattern {
            let permissions = json!({"configure": pattern, "write": pattern, "read": pattern});
            self.put(&format!("permissions/%2F/{name}"), permissions).await;
        }
        Self { login: format!("{name}:secret"), ..self.clone() }
    }

    fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self.clone() }
    }

    async fn open(&self, method: &str, path: &str, body: &str) -> Reply {
        let (login, headers, length) = (BASE64_STANDARD.encode(&self.login), &self.headers, body.len());
        let request = format!(
            "{method} /api/{path} HTTP/1.0\r\nAuthorization: Basic {login}\r\n{headers}\
             Content-Length: {length}\r\n\r\n{body}"
        );
        let mut stream = BufReader::new(TcpStream::connect(self.address).await.unwrap());
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while soon(stream.read_line(&mut head)).await.unwrap() > 2 {}
        Reply { status: head[9..12].parse().unwrap(), head, body: stream }
    }

    async fn call(&self, method: &str, path: &str, body: Json) -> (u16, Json) {
        let mut reply =
            self.open(method, path, &if body.is_null() { String::new() } else { body.to_string() }).await;
        let mut text = String::new();
        soon(reply.body.read_to_string(&mut text)).await.unwrap();
        (reply.status, if text.is_empty() { Json::Null } else { serde_json::from_str(&text).unwrap() })
    }

    async fn status(&self, method: &str, path: &str, body: Json) -> u16 {
        self.call(method, path, body).await.0
    }

    async fn succeed(&self, method: &str, path: &str, body: Json) -> Json {
        let (status, answer) = self.call(method, path, body).await;
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }

    async fn get(&self, path: &str) -> Json {
        self.succeed("GET", path, Json::Null).await
    }

    async fn put(&self, path: &str, body: Json) {
        self.succeed("PUT", path, body).await;
    }

    async fn post(&self, path: &str, body: Json) -> Json {
        self.succeed("POST", path, body).await
    }

    async fn delete(&self, path: &str) {
        self.succeed("DELETE", path, Json::Null).await;
    }

    /// A persistent message in `/`. Tells whether it was routed.
    async fn publish(&self, exchange: &str, key: &str, payload: &str) -> bool {
        let message = json!({"routing_key": key, "payload": payload, "properties": {"delivery_mode": 2}});
        self.post(&format!("exchanges/%2F/{exchange}/publish"), message).await["routed"] == true
    }

    async fn messages(&self, queue: &str) -> Json {
        self.get(&format!("queues/%2F/{queue}")).await["messages"].take()
    }
}

/// One field of each item.
fn column(list: &Json, field: &str) -> Json {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Checks the fields that `expected` has.
#[track_caller]
fn assert_has(object: &Json, expected: Json) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(object[field], *value, "{field} of {object}");
    }
}
