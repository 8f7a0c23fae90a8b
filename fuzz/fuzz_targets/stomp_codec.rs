//! STOMP's frames, headers and destinations.
#![no_main]

use crossmq_stomp::fuzzing;

/// The fuzzer is slow to find long words.
const WORDS: [&str; 24] = [
    "SEND\n",
    "ACK\n",
    "SUBSCRIBE\n",
    "CONNECT\n",
    "STOMP\n",
    "content-length:",
    "destination:",
    "reply-to:",
    "correlation-id:",
    "content-type:",
    "expires:",
    "expiration:",
    "persistent:",
    "retain:",
    "priority:",
    "timestamp:",
    "heart-beat:",
    "base64:",
    "true",
    "/topic/",
    "/exchange/",
    "/amq/queue/",
    "/queue/",
    "%2F",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::parse(input, |mut choices| {
    let (head_bytes, piece_bytes) = (choices.pick(&[1 << 20, 40]), 1 + choices.below(32));
    let mut bytes = Vec::new();
    for byte in choices.rest() {
        let word = WORDS.get(usize::from(byte.wrapping_sub(0xD0)));
        bytes.extend(word.map_or(std::slice::from_ref(byte), |word| word.as_bytes()));
    }
    fuzzing::frames(&bytes, head_bytes, piece_bytes);
    fuzzing::destination(&bytes);
}));
