//! End-to-end tests: the real binary, real sockets and real client crates. They are one test binary, to
//! keep linking short.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
mod harness;

mod amqp;
mod amqp_queues;
mod bridge;
mod cli;
mod configs;
mod daemon;
mod durability;
mod login;
mod management;
mod monitoring;
mod mqtt;
mod permissions;
mod stomp;
mod tokens;
mod transports;
