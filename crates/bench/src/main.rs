//! A load generator for AMQP, MQTT and STOMP brokers.
fn main() {}
