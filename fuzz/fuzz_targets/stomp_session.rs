//! STOMP sessions, on one broker with clients of the other protocols.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::play(input, crossmq_core::Protocol::Stomp));
