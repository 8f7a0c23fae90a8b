//! CrossMQ's AMQP 0-9-1 adapter.
