//! CrossMQ's AMQP 0-9-1 adapter.
#![allow(dead_code)]

mod exception;
mod mapping;
#[cfg(test)]
mod testing;
mod wire;
