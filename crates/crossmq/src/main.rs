//! One message broker for AMQP 0-9-1, MQTT and STOMP.
fn main() {}
