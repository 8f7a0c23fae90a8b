//! CrossMQ's message model, exchanges and queues.
