//! The core's rules, checked through its public interface on a made-up clock.

#![allow(clippy::unwrap_used)]

mod acceptance;
mod access;
mod consumers;
mod exchanges;
mod fixture;
mod paging;
mod queue_rules;
mod restart;
mod subscriptions;
