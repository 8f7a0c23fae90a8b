//! CrossMQ's listeners and connection driver.
